// The pickers: what to look at, and what to compare it with.
import { buildTitle, choicesInService } from "./choices.js";
import { button, byId, fill, fillChoices, make } from "./dom.js";
import { METRICS, period, printable } from "./format.js";
import { IDLE_STEPS } from "./metrics.js";
import * as state from "./state.js";

const VIEWS = { overview: "Overview", profile: "Profile", growth: "Growth", processes: "Processes" };
const GROUPS = { stack: "Stacks", line: "Lines", function: "Functions", module: "Modules", service: "Services", host: "Hosts", build: "Builds" };
const RANGES = { "15m": "15 minutes", "1h": "hour", "6h": "6 hours", "1d": "day", "7d": "7 days", "30d": "30 days" };
const CHIPS = {
  label: "", uid: "uid ", pid: "pid ", focus: "only ", containing: "only ", skip: "skip ", "skip-containing": "skip ",
  "min-lifetime": "lives at least ", "max-lifetime": "lives at most ", zoom: "zoomed",
};
// A frame's id and an open row hold only for the stacks as they are now.
const RESHAPED = state.without(["zoom", ...state.PANEL]);
const NEW_TABLE = state.without([...state.TABLE, ...state.PANEL]);

export const serviceChosen = (service) => ({
  ...state.without([...state.SERIES, ...state.BASE, ...state.STACKS, "search"]), ...NEW_TABLE, service,
});

export const metricChosen = (by) => ({ by, sort: null, reverse: null });

export function chooseRange(since, until) {
  state.set({ since, until, ...state.without(["base-since", "base-until"]), ...!since && { "base-previous": null } });
}

export function removeFilter(name, value) {
  const rest = state.getAll(name).filter((each) => value !== undefined && each !== value);
  if (state.RANGE.includes(name)) chooseRange(null, null);
  else state.set({ [name]: rest, ...name.startsWith("skip") && RESHAPED });
}

export const stopComparing = () => state.set({ ...state.without([...state.BASE, "normalize"]), ...NEW_TABLE });

const option = ([value, title]) => make("option", { value }, printable(title));

// A value that the URL has is shown even if it is not among the choices.
function fillSelect(id, options, chosen, choose, chosenTitle = chosen) {
  const select = fill(byId(id), options);
  if (![...select.options].some(({ value }) => value === chosen)) select.append(option([chosen, chosenTitle]));
  select.value = chosen;
  select.onchange = () => choose(select.value);
}

function fillFilter(name, all, choices, changes = (value) => ({ [name]: value, ...RESHAPED })) {
  const chosen = state.get(name) ?? "";
  fillSelect(name, [["", all], ...choices].map(option), chosen, (value) => state.set(changes(value || null)),
    name === "build" ? buildTitle(chosen) : chosen);
}

function showLabels(choices) {
  const keyOf = (label) => label.split("=")[0];
  fillSelect("label", [["", "Add a label"], ...choices].map(option), "", (label) => state.set({
    label: [...state.getAll("label").filter((each) => keyOf(each) !== keyOf(label)), label], ...RESHAPED,
  }));
  byId("label").hidden = !choices.length;
}

function showChips(labels, names) {
  const title = (name, value) => CHIPS[name] + (name === "zoom" ? "" : name === "label" ? new Map(labels).get(value) ?? value : value);
  fill(byId("chips"), state.pick(...names.filter((name) => name in CHIPS)).map(([name, value]) =>
    Object.assign(button(`chip ${name} ${value}`, () => removeFilter(name, value), printable(title(name, value))),
      { className: "chip", title: "Remove" })));
}

function showRange(view) {
  const [since, until] = [state.get("since"), state.get("until")];
  const choices = Object.entries(RANGES).map(([value, title]) => [value, `Last ${title}`]);
  fillSelect("range", [["", "All time"], ...choices].map(option), until ? "range" : since ?? "",
    (value) => chooseRange(value || null, null), view ? period(view.range) : "A range");
}

function showSwitch(id, name, others = {}) {
  byId(id).checked = state.get(name) === "true";
  byId(id).onchange = ({ target }) => state.set({ [name]: target.checked ? "true" : null, ...others });
}

// An option's value is the query string of its base.
function showCompare(choices, metric) {
  const query = (base) => String(new URLSearchParams(base));
  const group = (name, label) => {
    const others = choices[name].filter(([value]) => !state.getAll(name).includes(value));
    return choices[name].length > 1 && make("optgroup", { label },
      others.map(([value, title]) => option([query({ [`base-${name}`]: value }), `Against ${title}`])));
  };
  const base = state.pick(...state.BASE);
  fillSelect("compare", [
    option(["", base.length ? "Stop comparing" : "Compare with…"]),
    state.get("since") && option([query({ "base-previous": true }), "Against the period before"]),
    group("build", "Build"), group("label", "Label"), group("host", "Host"), group("service", "Service"),
  ], query(base), (value) => (value
    ? state.set({ ...state.without(state.BASE), ...NEW_TABLE, ...Object.fromEntries(new URLSearchParams(value)) })
    : stopComparing()), `Against ${base.map(([, value]) => value).join(" – ")}`);
  byId("normalizing").hidden = !base.length || metric.isMean || metric.isPeak;
  fill(byId("normal-unit"), metric.adds ? "Per process and second" : "Per process");
  showSwitch("normalize", "normalize");
}

function showMetrics(view) {
  const isOffered = (name) => !(METRICS[name].isOnlyForHeap && state.get("kind") === "mmap")
    && !(METRICS[name].isOnlyForMany && state.get("pid"));
  const titles = Object.fromEntries(Object.entries(METRICS).map(([name, { title }]) => [name, title]));
  fillChoices(byId("metrics"), titles, view.by, (by) => state.set(metricChosen(by)), isOffered);
  fillSelect("idle-for", IDLE_STEPS.map(([ms, title]) => option([`${ms}ms`, `Untouched for ${title}`])),
    `${view.table.idle_for ?? 120_000}ms`, (value) => state.set({ "idle-for": value }));
  byId("idle-for").hidden = view.by !== "idle-bytes";
}

// `view` is null until there is an answer, and after a failure.
export function showControls(view) {
  const choices = choicesInService(), name = view?.view ?? state.get("view"), names = state.namesInView(name);
  fillFilter("service", "All services", choices.service, serviceChosen);
  fillFilter("host", "All hosts", choices.host);
  fillFilter("build", "All builds", choices.build);
  fillFilter("kind", name === "growth" ? "Heap and mappings" : "Heap", [["mmap", "Mappings"]],
    (kind) => ({ kind, ...RESHAPED, ...kind && METRICS[state.get("by")]?.isOnlyForHeap && metricChosen("live-bytes") }));
  byId("kind").hidden = !names.includes("kind");
  showLabels(choices.label);
  showChips(choices.label, names);
  showRange(view);
  fillChoices(byId("views"), VIEWS, name, (chosen) => state.set({ view: chosen, ...NEW_TABLE }));
  if (name !== "profile" || !view) return;
  showMetrics(view);
  showCompare(choices, METRICS[view.by]);
  showSwitch("wrappers", "keep-wrappers", RESHAPED);
  showSwitch("inverted", "inverted", { zoom: null });
  fillChoices(byId("groups"), GROUPS, state.get("group") ?? "stack", (group) => state.set({ group, ...NEW_TABLE }));
}
