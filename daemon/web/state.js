// The page's state, which is its URL's query. Where the API has a parameter, the name is the same.

const SERIES = ["service", "host", "build", "label", "uid"];
const NARROWING = ["kind", "pid", "focus", "skip", "keep-wrappers", "min-lifetime", "max-lifetime"];
export const BASE = ["service", "host", "build", "label", "since", "until"].map((n) => `base-${n}`);

const current = () => new URLSearchParams(location.search);
let listener = () => {};

export const get = (name) => current().get(name);
export const getAll = (name) => current().getAll(name);
export const pick = (...names) => [...current()].filter(([name]) => names.includes(name));

export const filter = () => pick(...SERIES, "since", "until", ...NARROWING);
export const isComparing = () => pick(...BASE).length > 0;
export const comparison = () => (isComparing() ? pick(...BASE, "normalize") : []);
export const metric = () => get("by") ?? (get("pid") ? "live-bytes" : "alloc-bytes");

export const flameParameters = () => [...filter(), ["by", metric()], ...comparison(), ...pick("zoom")];

// A null removes a name, and an array repeats it. `quietly` adds no step to the history.
export function set(changes, { quietly = false } = {}) {
  const next = current();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values ?? []].flat()) next.append(name, value);
  }
  history[quietly ? "replaceState" : "pushState"](null, "", `?${next}`);
  listener();
}

export const without = (names) => Object.fromEntries(names.map((name) => [name, null]));

export function onChange(action) {
  listener = action;
  addEventListener("popstate", action);
}

// The glob that matches only this name.
export const exactly = (name) => name.replace(/[*?[\\]/g, "\\$&");
