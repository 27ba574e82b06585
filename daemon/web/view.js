// The one answer from which every part of the page is drawn.
import { ask } from "./api.js";
import * as state from "./state.js";

const TYPING_PAUSE_MS = 200, PATIENCE_MS = 4000;

let controller = null;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const librariesLoaded = new Promise((resolve) => {
  if (document.readyState === "complete") resolve();
  else addEventListener("load", resolve);
});

// Gives the answer, with the parameters that asked for it; or a Problem; or null if a later call has taken over.
export async function loadView({ isTyping, onSlow }) {
  controller?.abort();
  const { signal } = controller = new AbortController();
  const asked = state.viewParameters();
  const timer = setTimeout(() => signal.aborted || onSlow(), PATIENCE_MS);
  if (isTyping) await pause(TYPING_PAUSE_MS);
  const outcome = await ask("v1/view", asked, signal).then((answer) => ({ ...answer, asked }), (problem) => problem);
  clearTimeout(timer);
  await librariesLoaded;
  return signal.aborted ? null : outcome;
}

export const askedIn = (view, ...names) => view.asked.filter(([name]) => names.includes(name));

// The view's stacks and times for a later request. Times such as "1h" would have moved on by then.
export function pinned(view) {
  const times = (prefix, range) => Object.entries(range).filter(([, time]) => time).map(([name, time]) => [prefix + name, time]);
  const comparesTimes = askedIn(view, "base-since", "base-until", "base-previous").length > 0;
  return [...askedIn(view, ...state.SERIES, ...state.STACKS, ...state.MEASURE, ...state.BASE_SERIES),
    ...times("", view.range), ...comparesTimes ? times("base-", view.base_range) : []];
}

// Why a comparison would be meaningless, or null.
export function emptyBaseOf({ table, by }) {
  if (table.empty?.reason.startsWith("on the base side")) return table.empty;
  if (!table.diff || table.empty || table.diff.base) return null;
  return { reason: `the base has no ${by.replace("-", " ")}`, hint: "choose another metric, or another base" };
}
