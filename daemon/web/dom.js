// Makes elements. Strings only ever become text, never markup.
import { printable } from "./format.js";
import { inPageWords } from "./hints.js";

export const byId = (id) => document.getElementById(id);

// `what` is a tag and classes, as in "td.left.code". A first plain object gives attributes.
export function make(what, ...children) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element[name] = value;
      else if (value != null) element.setAttribute(name, value);
    }
  }
  return fill(element, ...children);
}

// Children that are null, false or "" are left out.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

// A message of the daemon, which quotes commands, as in: see 'memprofctl status'.
export function sentence(text) {
  const words = printable(inPageWords(text ?? ""));
  return (words.charAt(0).toUpperCase() + words.slice(1)).split(/'(memprof[^']*)'/)
    .map((part, index) => (index % 2 ? make("code", part) : part));
}

export function message(title, hint, ...actions) {
  return make("div.message", make("h2", sentence(title)), make("p", sentence(hint)), actions);
}

// `key` lets the keyboard's focus find the button again once it has been drawn anew.
export const button = (key, onclick, ...children) => make("button", { type: "button", "data-key": key, onclick }, children);

// Draws one part of the view, or says why it has nothing.
export function drawPart(element, part, draw) {
  if (part.error) fill(element, message(part.error, part.hint));
  else if (part.empty) fill(element, message(part.empty.reason, part.empty.hint));
  else draw(element, part);
}

// Buttons of which one is pressed. `choices` maps values to titles.
export function fillChoices(element, choices, chosen, choose, isOffered = () => true) {
  if (!element.children.length) {
    fill(element, Object.entries(choices).map(([value, title]) =>
      make("button", { type: "button", value, onclick: () => choose(value) }, title)));
  }
  for (const each of element.children) {
    each.ariaPressed = each.value === chosen;
    each.hidden = !isOffered(each.value);
  }
}

export function showTooltip(x, y, ...lines) {
  const tooltip = fill(byId("tooltip"), lines.filter(Boolean).map((line) => make("div", line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(Math.min(x + 14, innerWidth - width - 20), 0)}px`;
  tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : y - height - 10}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
