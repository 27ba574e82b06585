// The pickers: what to look at, and what to compare it with.
import { ask } from "./api.js";
import { byId, fill, make } from "./dom.js";
import { period, printable, time } from "./format.js";
import * as state from "./state.js";

const RANGES = { "15m": "15 minutes", "1h": "hour", "6h": "6 hours", "1d": "day", "7d": "7 days", "30d": "30 days" };
const CHIPS = ["label", "uid", "pid", "focus", "skip", "min-lifetime", "max-lifetime"];

let known = { services: [], labels: [] };
let range = null;

export async function loadChoices() {
  const answers = await Promise.all([ask("services", []), ask("labels", [])]).catch(() => null);
  if (answers) known = { services: answers[0].rows, labels: answers[1].rows };
  showControls();
}

// What the timeline covers, for the period before it.
export function setRange(covered) {
  range = covered;
  showCompare(choicesInService());
}

const option = ([value, title]) => make("option", { value }, printable(title));
const named = (names) => names.map((name) => [state.exactly(name), name]);

// A value that the URL has is shown even if it is not among the choices.
function fillSelect(id, options, chosen, choose, chosenTitle = chosen) {
  const select = fill(byId(id), options);
  if (![...select.options].some(({ value }) => value === chosen)) select.append(option([chosen, chosenTitle]));
  select.value = chosen;
  select.onchange = () => choose(select.value);
}

function fillFilter(name, all, choices, others = {}) {
  fillSelect(name, [["", all], ...choices].map(option), state.get(name) ?? "",
    (value) => state.set({ ...others, [name]: value || null, zoom: null }));
}

function choicesInService() {
  const chosen = known.services.filter(({ service }) => state.exactly(service) === state.get("service"));
  const services = chosen.length ? chosen : known.services;
  const union = (key) => [...new Set(services.flatMap((row) => row[key]))];
  return {
    service: named(known.services.map(({ service }) => service)),
    host: named(union("hosts").sort()),
    build: union("builds").map((id) => [id, id.slice(0, 12)]),
    label: known.labels.filter((row) => services.some(({ service }) => row.services.includes(service)))
      .map(({ key, value }) => [`${key}=${state.exactly(value)}`, `${key}=${value}`]),
  };
}

function showLabels(choices) {
  const keyOf = (label) => label.split("=")[0];
  fillSelect("label", [["", "Add a label"], ...choices].map(option), "", (label) => state.set({
    label: [...state.getAll("label").filter((each) => keyOf(each) !== keyOf(label)), label],
  }));
  byId("label").hidden = !choices.length;
  fill(byId("chips"), state.pick(...CHIPS).map(([name, value]) => make("button.chip", {
    type: "button",
    title: "Remove",
    onclick: () => state.set({ [name]: state.getAll(name).filter((each) => each !== value) }),
  }, printable(name === "label" ? new Map(choices).get(value) ?? value : `${name} ${value}`))));
}

function showRange() {
  const [since, until] = [state.get("since"), state.get("until")];
  const choices = Object.entries(RANGES).map(([value, title]) => [value, `Last ${title}`]);
  fillSelect("range", [["", "All time"], ...choices].map(option), until ? "range" : since ?? "",
    (value) => state.set({ since: value || null, until: null }),
    period(since ?? "the start", until ?? "now"));
}

function showSwitch(id, name) {
  byId(id).checked = state.get(name) === "true";
  byId(id).onchange = ({ target }) => state.set({ [name]: target.checked ? "true" : null });
}

function periodBefore() {
  const [since, until] = [Date.parse(range.since), Date.parse(range.until)];
  return { "base-since": new Date(Math.max(2 * since - until, 0)).toISOString(), "base-until": range.since };
}

// An option's value is the query string of its base.
function showCompare(choices) {
  const query = (base) => String(new URLSearchParams(base));
  const group = (name, label) => {
    const others = choices[name].filter(([value]) => !state.getAll(name).includes(value));
    return choices[name].length > 1 && make("optgroup", { label },
      others.map(([value, title]) => option([query({ [`base-${name}`]: value }), `Against ${title}`])));
  };
  const base = state.pick(...state.BASE);
  fillSelect("compare", [
    option(["", base.length ? "Stop comparing" : "Compare with…"]),
    state.get("since") && range?.since && option([query(periodBefore()), "Against the period before"]),
    group("build", "Build"), group("label", "Label"), group("host", "Host"), group("service", "Service"),
  ], query(base), (value) => state.set({
    ...state.without([...state.BASE, "sort", "order"]), ...Object.fromEntries(new URLSearchParams(value)),
  }), `Against ${base.map(([, value]) => time(value)).join(" – ")}`);
  byId("normalizing").hidden = !base.length;
  showSwitch("normalize", "normalize");
}

export function showControls() {
  const choices = choicesInService();
  fillFilter("service", "All services", choices.service,
    state.without(["host", "build", "label", "pid", "context", ...state.BASE]));
  fillFilter("host", "All hosts", choices.host);
  fillFilter("build", "All builds", choices.build);
  fillFilter("kind", "Heap", [["mmap", "Mappings"]], state.without(["context"]));
  showLabels(choices.label);
  showRange();
  showCompare(choices);
  showSwitch("wrappers", "keep-wrappers");
}
