// Makes elements. Strings only ever become text, never markup.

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

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// The daemon quotes commands, as in: see 'memprofctl status'.
export function message(title, hint, ...actions) {
  const parts = capitalized(hint ?? "").split(/'(memprof[^']*)'/);
  return make("div.message", make("h2", capitalized(title)),
    make("p", parts.map((part, i) => (i % 2 ? make("code", part) : part))), actions);
}

// Buttons of which one is pressed. `choices` maps values to titles.
export function fillChoices(element, choices, chosen, choose) {
  if (!element.children.length) {
    fill(element, Object.entries(choices).map(([value, title]) =>
      make("button", { type: "button", value, onclick: () => choose(value) }, title)));
  }
  for (const button of element.children) button.ariaPressed = button.value === chosen;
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
