// The panel at the side: one context, or the contexts behind one row.
import { mibOf, sourceOf, stackOf } from "./context.js";
import { button, byId, drawPart, fill, make, message } from "./dom.js";
import * as format from "./format.js";
import { keepingFocus } from "./keyboard.js";
import { metricColumn } from "./profile.js";
import * as state from "./state.js";
import { badge, rowCount, stackCell, table } from "./table.js";
import { drawTimeline } from "./timeline.js";
import { changeOf, totalsOf } from "./totals.js";
import { askedIn, pinned } from "./view.js";

const history = make("div.panel", { id: "history" });

function contextContent(view) {
  const row = view.context;
  const back = state.get("row") && button("back", () => state.set({ context: null, side: null }), "← All contexts of the row");
  if (row.error) return [message(row.error, row.hint), back];
  return [make("h2", format.siteName(row)),
    make("div.quiet", `Context ${row.id}${state.get("side") === "base" ? " of the base" : ""} · ${format.whole(row.samples)} samples `, badge(row.class)),
    back, make("dl.totals", totalsOf(row)), make("h3", "History"), history,
    sourceOf(row, [...pinned(view), ["by", view.by], ...askedIn(view, "context", "side")]), mibOf(row), stackOf(row)];
}

function contextList(title, part, side) {
  const columns = [{ title: "Context", style: "wide", cell: stackCell }, metricColumn(part.by, part.by)];
  return part.rows.length > 0 && [make("h3", `${title} (${rowCount(part) || part.rows.length})`),
    table(columns, part.rows, (row) => ({ context: row.id, side }))];
}

// A row that one side lacks has no diff of its own, since that side is empty. The table has it.
function changeInRow({ table: all, change }, group, key) {
  const row = all.group === group && all.rows.find((each) => (each.id ?? each.key) === key);
  return changeOf(row ? { ...all, diff: row.diff } : change);
}

function rowContent(view) {
  const { contexts, base_contexts: base } = view, [, group, key] = state.get("row").match(/^(\w+):(.*)$/s);
  const first = contexts.rows[0] ?? base?.rows[0];
  if (!first) return message(contexts.error ?? contexts.empty.reason, contexts.hint ?? contexts.empty?.hint);
  return [make("h2", group === "stack" || group === "function" ? format.siteName(first) : format.printable(key)),
    make("dl.totals", contexts.rows.length > 0 && totalsOf(contexts), base && changeInRow(view, group, key)),
    contexts.rows.length > 0 && [make("h3", "History"), history],
    contextList(base ? "Contexts of the target" : "Contexts", contexts, null), base && contextList("Contexts of the base", base, "base"),
    group === "stack" && stackOf(first)];
}

export function drawHistory(view) {
  if (view?.history && history.isConnected) drawPart(history, view.history, (element, part) => drawTimeline(element, [part]));
}

export function drawPanel(view) {
  byId("drawer").hidden = !view?.history;
  fill(byId("context"), view?.context ? contextContent(view) : view?.contexts && rowContent(view));
  drawHistory(view);
}

byId("close").onclick = () => {
  keepingFocus(() => drawPanel(null));
  state.set(state.without(state.PANEL));
};
addEventListener("keydown", ({ key }) => key === "Escape" && !byId("drawer").hidden && byId("close").click());
