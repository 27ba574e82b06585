// The page's state, which is its URL's query. Where the API has a parameter, the name is the same.

export const SERIES = ["service", "host", "build", "label", "uid", "pid"];
export const RANGE = ["since", "until"];
export const BASE_SERIES = ["service", "host", "build", "label"].map((name) => `base-${name}`);
export const BASE = [...BASE_SERIES, "base-since", "base-until", "base-previous"];
export const STACKS = ["focus", "containing", "skip", "skip-containing", "zoom", "min-lifetime", "max-lifetime"];
export const MEASURE = ["kind", "keep-wrappers", "idle-for"];
export const TABLE = ["sort", "reverse", "limit"];
export const PANEL = ["context", "row", "side"];

const ROWS = 100, POINTS = 200;

const current = () => new URLSearchParams(location.search);
let listener = () => {};

export const get = (name) => current().get(name);
export const getAll = (name) => current().getAll(name);
export const pick = (...names) => [...current()].filter(([name]) => names.includes(name));
export const isComparing = () => pick(...BASE).length > 0;
export const limit = () => Number(get("limit") ?? ROWS);

// What a view has no control for stays in the address, for the way back, but does not act on it.
export function namesInView(view = get("view")) {
  const everywhere = ["view", ...SERIES, ...RANGE];
  if (view === "overview" || view === "processes") return everywhere;
  const ofStacks = [...everywhere, ...STACKS, ...MEASURE, "sort", "reverse", "context"];
  if (view === "growth") return ofStacks;
  return [...ofStacks, "by", "group", "inverted", "search", "row", ...BASE, ...isComparing() ? ["normalize", "side"] : []];
}

export const viewParameters = () => [...pick(...namesInView()), ["limit", limit()], ["points", POINTS]];

// A null removes a name, and an array repeats it. `quietly` is for typing: it adds no step to the history.
export function set(changes, { quietly = false } = {}) {
  const next = current();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values ?? []].flat()) next.append(name, value);
  }
  history[quietly ? "replaceState" : "pushState"](null, "", `?${next}`);
  listener({ isTyping: quietly });
}

export const without = (names) => Object.fromEntries(names.map((name) => [name, null]));

export function onChange(action) {
  listener = action;
  addEventListener("popstate", () => action({}));
}

// The glob that matches only this name.
export const exactly = (name) => name.replace(/[*?[\\]/g, "\\$&");
