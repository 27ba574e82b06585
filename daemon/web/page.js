// Puts the page together: whenever the state changes, it asks for that view and draws all parts from it.
import { loadChoices } from "./choices.js";
import { chooseRange, removeFilter, showControls, stopComparing } from "./controls.js";
import { button, byId, drawPart, fill, hideTooltip, make, message, sentence } from "./dom.js";
import { showExports } from "./exports.js";
import { clearFlame, drawFlame, showSearch } from "./flame.js";
import * as format from "./format.js";
import { drawGrowth, drawOtherRises } from "./growth.js";
import { keepingFocus } from "./keyboard.js";
import { drawOverview } from "./overview.js";
import { drawHistory, drawPanel } from "./panel.js";
import { drawProcesses } from "./processes.js";
import { drawProfile } from "./profile.js";
import * as state from "./state.js";
import { showRowCount } from "./table.js";
import { drawTimeline } from "./timeline.js";
import { changeOf, figure, totalsOf } from "./totals.js";
import { emptyBaseOf, loadView } from "./view.js";

const TABLES = { overview: drawOverview, profile: drawProfile, growth: drawGrowth, processes: drawProcesses };

let view = null;

const hasResident = () => view.resident?.rows.length > 0 && view.resident.rows.length === view.timeline.rows.length;
const residentTitle = () => (view.resident.basis === "pss" ? "PSS" : "RSS");

// Without a start, the range begins with the first data.
function showCovered() {
  const period = (range) => format.period({ ...range, since: range.since ?? view.timeline?.range?.since });
  const hasOwnBase = view.base_range && view.base_range.since !== view.range.since;
  fill(byId("covered"), period(view.range), hasOwnBase && `, against ${format.period(view.base_range)}`,
    view.by_the_hour && " · in whole hours, as hosts are kept");
}

function showTotals() {
  const totalled = view.view === "profile" ? view.table : view.timeline ?? {};
  const lastResident = hasResident() && view.resident.rows.at(-1).value;
  fill(byId("totals"), totalsOf(totalled), !emptyBaseOf(view) && totalled.diff && changeOf(totalled),
    lastResident && figure(residentTitle(), format.bytes(lastResident)));
}

function showWarnings() {
  const first = (view.flame ?? view.table).warnings ?? [];
  fill(byId("warnings"), [...new Set([...first, ...view.resident?.warnings ?? []])].map((text) => make("span", sentence(text))));
}

function drawCharts() {
  hideTooltip();
  if (!view || byId("content").hidden) return;
  if (view.flame) {
    const emptyBase = emptyBaseOf(view);
    clearFlame();
    if (emptyBase) fill(byId("flame"), message(emptyBase.reason, emptyBase.hint, button("stop", stopComparing, "Stop comparing")));
    else drawPart(byId("flame"), view.flame, drawFlame);
  }
  if (view.timeline) {
    const answers = hasResident() ? [{ ...view.timeline, title: "Heap" }, { ...view.resident, title: residentTitle() }] : [view.timeline];
    drawPart(byId("timeline"), view.timeline, (element) => drawTimeline(element, answers, chooseRange));
  }
}

function drawTable() {
  byId("table-card").hidden = Boolean(emptyBaseOf(view));
  drawPart(byId("table"), view.table, TABLES[view.view]);
  showRowCount(view.table);
  drawOtherRises(byId("other-rises"), view.table);
}

// When nothing matches, or the request fails, one message says so in place of all the parts.
function showBlank(problem) {
  const empty = view && !emptyBaseOf(view) && (view.timeline?.empty || !view.timeline) && view.table.empty;
  const { reason, hint, filter } = problem ? { reason: problem.message, hint: problem.hint } : empty || {};
  byId("content").hidden = Boolean(reason);
  byId("blank").hidden = !reason;
  fill(byId("blank"), reason && message(reason, hint,
    problem && button("again", refresh, "Try again"),
    filter && button("remove", () => removeFilter(filter), "Remove this filter"),
    location.search.length > 1 && make("a", { href: "./" }, "Show everything")));
}

function draw(problem) {
  fill(byId("notices"));
  showControls(view);
  showBlank(problem);
  showSearch(view?.flame);
  for (const element of document.querySelectorAll("[data-views]")) element.hidden = !element.dataset.views.includes(view?.view);
  document.title = [state.get("service"), "memprofd"].filter(Boolean).join(" · ");
  drawPanel(view);
  if (!view) return;
  showCovered();
  showTotals();
  showWarnings();
  showExports(view);
  drawCharts();
  drawTable();
}

function sayIsSlow() {
  fill(byId("notices"), make("p.notice", sentence("the daemon has not answered yet. A large view can take half a minute; "
    + "if it takes longer, the daemon may be hung: see 'memprofctl status'")));
}

async function show({ isTyping }) {
  byId("main").ariaBusy = true;
  const outcome = await loadView({ isTyping, onSlow: sayIsSlow });
  if (!outcome) return;
  const problem = outcome instanceof Error ? outcome : null;
  view = problem ? null : outcome;
  keepingFocus(() => draw(problem));
  byId("main").ariaBusy = false;
}

// The choices come second, so that they do not slow the view down.
async function refresh() {
  byId("pickers").ariaBusy = true;
  await show({});
  await loadChoices();
  keepingFocus(() => {
    showControls(view);
    if (view) drawTable();
  });
  byId("pickers").ariaBusy = false;
}

function redrawCharts() {
  drawCharts();
  drawHistory(view);
}

let width = document.body.clientWidth;
new ResizeObserver(() => {
  if (width !== document.body.clientWidth) requestAnimationFrame(redrawCharts);
  width = document.body.clientWidth;
}).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").onchange = redrawCharts;
byId("refresh").onclick = refresh;
state.onChange(show);
showControls(null);
refresh();
