// Keeps the keyboard's place while the page is drawn anew.
import { byId } from "./dom.js";

let opener = null;

const isShown = (element) => element?.checkVisibility();
const keyOf = (element) => element?.dataset.key;
const byKey = (key) => key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);

// Runs `draw`. The focus stays where it was, follows the panel in and out, or else goes to the view.
export function keepingFocus(draw) {
  const before = document.activeElement, wasOpen = !byId("drawer").hidden;
  const wasInTable = before.closest("#table tbody");
  draw();
  const isOpen = !byId("drawer").hidden;
  if (isOpen && (!wasOpen || wasInTable)) {
    opener = keyOf(before);
    byId("drawer").focus();
  } else if (before !== document.body && !isShown(before)) {
    const candidates = [byKey(keyOf(before)), isOpen ? byId("drawer") : wasOpen && byKey(opener),
      document.querySelector("#blank button"), byId("flame"), document.querySelector("#views [aria-pressed='true']")];
    candidates.find((each) => each && isShown(each))?.focus({ preventScroll: !wasOpen });
  }
}

// Makes a table's body one stop for Tab. The arrow keys move between its rows.
export function asOneStop(body) {
  const buttonsOf = (row) => [...row?.querySelectorAll("button") ?? []];
  function stopAt(row) {
    for (const each of buttonsOf(body)) each.tabIndex = row.contains(each) ? 0 : -1;
  }
  stopAt(body.rows[0] ?? body);
  body.addEventListener("focusin", ({ target }) => stopAt(target.closest("tr")));
  body.onkeydown = (event) => {
    const row = event.target.closest("tr");
    const next = {
      ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling, Home: body.firstElementChild, End: body.lastElementChild,
    }[event.key];
    if (!next) return;
    event.preventDefault();
    (buttonsOf(next)[buttonsOf(row).indexOf(event.target)] ?? buttonsOf(next)[0])?.focus();
  };
  return body;
}
