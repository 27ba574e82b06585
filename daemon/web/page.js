// Puts the page together: whenever the state changes, each part shows what it now asks for.
import { download } from "./api.js";
import { drawContext, history, totalsOf } from "./context.js";
import { loadChoices, setRange, showControls } from "./controls.js";
import { byId, capitalized, fill, fillChoices, make, message } from "./dom.js";
import { clearFlame, drawFlame, showSearch } from "./flame.js";
import { METRICS, printable, ratio } from "./format.js";
import { Panel } from "./panel.js";
import * as state from "./state.js";
import { changeText, drawGrowth, drawTable, showRowCount } from "./table.js";
import { drawTimeline } from "./timeline.js";

const ROWS = 100, POINTS = 200;
const VIEWS = { profile: "Profile", growth: "Growth" };
const GROUPS = { stack: "Stacks", line: "Lines", function: "Functions", module: "Modules", service: "Services", host: "Hosts", build: "Builds" };
const EXPORTS = [["pprof", "pprof", "pb.gz"], ["SVG", "svg", "svg"], ["Folded", "folded", "folded"], ["CSV", null, "csv"], ["For clang", "memprof", "memprof"]];

const isGrowth = () => state.get("view") === "growth";
const chooseRange = (since, until) => state.set({ since, until });

const timeline = new Panel(byId("timeline"), (element, answer) => drawTimeline(element, answer, chooseRange), (answer) => {
  setRange(answer?.range);
  showTotals();
  showBlank();
});
const flame = new Panel(byId("flame"), drawFlame, (answer) => {
  clearFlame(answer);
  showWarnings("flame-warnings", answer);
  showBlank();
});
const table = new Panel(byId("table"), drawTable, (answer) => {
  showRowCount(answer);
  showTotals();
});
const growth = new Panel(byId("growth"), drawGrowth, (answer) => {
  showWarnings("growth-warnings", answer);
  showBlank();
});
const context = new Panel(byId("context"), drawContext);
const contextHistory = new Panel(history, drawTimeline);
const panels = [timeline, flame, table, growth, context, contextHistory];

function showWarnings(id, answer) {
  fill(byId(id), answer?.warnings.map((text) => make("span", printable(capitalized(text)))));
}

function showFailure(problem) {
  fill(byId("failure"), problem
    && make("p.notice", printable(capitalized([problem.message, problem.hint].filter(Boolean).join("; ")))));
}

function showTotals() {
  const { diff, by, per } = (!isGrowth() && table.answer) || {};
  fill(byId("totals"), timeline.answer && totalsOf(timeline.answer), diff && make("div",
    make("dt", `Change${per ? ` per ${per}` : ""}`),
    make("dd", changeText(diff, METRICS[by]), " ", make("small", ratio(diff)))));
}

// When nothing matches, or every request fails, one message says so in place of all the parts.
function showBlank() {
  const main = isGrowth() ? growth : flame;
  const problem = main.problem && timeline.problem;
  const { reason, hint } = problem ? { reason: problem.message, hint: problem.hint } : timeline.answer?.empty ?? {};
  const wasBlank = byId("content").hidden;
  byId("content").hidden = Boolean(reason);
  byId("blank").hidden = !reason;
  if (reason) {
    fill(byId("blank"), message(reason, hint, location.search.length > 1 && make("a", { href: "./" }, "Show everything")));
  } else if (wasBlank) {
    redrawCharts();
  }
}

// Sorting by a metric asks for the top rows by it, which may be others than those shown.
function tableRequest() {
  const by = !state.isComparing() && Object.hasOwn(METRICS, state.get("sort")) ? state.get("sort") : state.metric();
  return [state.isComparing() ? "diff" : "query", [...state.filter(), ...state.comparison(), ["by", by], ...state.pick("group")]];
}

function exportRequest(format) {
  if (!format) {
    const [route, parameters] = isGrowth() ? ["growth", state.filter()] : tableRequest();
    return [route, [...parameters, ["limit", 10000], ["csv", true]]];
  }
  const parameters = format === "memprof" ? state.filter().filter(([name]) => name !== "skip")
    : [...state.filter(), ["by", state.metric()]];
  return ["export", [...parameters, ["format", format]]];
}

function exportButton([title, format, extension]) {
  const onclick = () => download(...exportRequest(format), `${state.get("service") ?? "profile"}.${extension}`)
    .then(showFailure, showFailure);
  return make("button", { type: "button", onclick }, title);
}

function showChoices() {
  const titles = Object.fromEntries(Object.entries(METRICS).map(([name, { title }]) => [name, title]));
  showControls();
  fillChoices(byId("metrics"), titles, state.metric(), (by) => state.set({ by, sort: null, order: null }));
  fillChoices(byId("views"), VIEWS, isGrowth() ? "growth" : "profile",
    (view) => state.set({ view, sort: null, order: null, ...(view === "growth" && { by: "live-bytes" }) }));
  fillChoices(byId("groups"), GROUPS, state.get("group") ?? "stack", (group) => state.set({ group }));
  byId("profile-view").hidden = byId("comparing").hidden = isGrowth();
  byId("growth-view").hidden = !isGrowth();
  byId("drawer").hidden = !state.get("context");
  document.title = [state.get("service"), "memprofd"].filter(Boolean).join(" · ");
}

let shownOrder = "";

// The flame graph goes first, so that the other requests do not slow it down.
function show() {
  const over = [...state.filter(), ["by", state.metric()]];
  const order = String(state.pick("sort", "order", "view"));
  showChoices();
  showSearch();
  const first = isGrowth() ? growth.show("growth", [...state.filter(), ["limit", ROWS]])
    : flame.show("flame", state.flameParameters());
  timeline.show("timeline", [...over, ["points", POINTS]], first);
  if (!isGrowth()) {
    const [route, parameters] = tableRequest();
    table.show(route, [...parameters, ["limit", ROWS]], first);
  }
  if (shownOrder !== order) {
    shownOrder = order;
    for (const panel of isGrowth() ? [growth] : [table, flame]) panel.redraw();
  }
  if (state.get("context")) {
    const shown = context.show("show", [...state.filter(), ...state.pick("context"), ["by", state.metric()]]);
    contextHistory.show("timeline", [...over, ...state.pick("context"), ["points", POINTS / 2]], shown);
  }
  showFailure(null);
  showTotals();
  return first;
}

function refresh() {
  for (const panel of panels) panel.forget();
  show().then(loadChoices);
}

function redrawCharts() {
  for (const panel of [timeline, flame, contextHistory]) if (panel.element.clientWidth) panel.redraw();
}

let width = document.body.clientWidth;
new ResizeObserver(() => {
  if (width !== document.body.clientWidth) requestAnimationFrame(redrawCharts);
  width = document.body.clientWidth;
}).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").onchange = redrawCharts;
fill(byId("exports"), make("span.quiet", "Export"), EXPORTS.map(exportButton));
byId("refresh").onclick = refresh;
byId("close").onclick = () => state.set({ context: null });
addEventListener("keydown", ({ key }) => key === "Escape" && state.get("context") && byId("close").click());
state.onChange(show);
refresh();
