// A part of the page that shows the answer to one request, or why there is none.
import { ask } from "./api.js";
import { fill, hideTooltip, message } from "./dom.js";

const librariesLoaded = new Promise((resolve) => {
  if (document.readyState === "complete") resolve();
  else addEventListener("load", resolve);
});

export class Panel {
  #key;
  #controller;
  #loading;

  // `draw` gets the element and an answer that is not empty; `onAnswer` gets every outcome.
  constructor(element, draw, onAnswer = () => {}) {
    Object.assign(this, { element, draw, onAnswer });
  }

  // Asks only if the request differs from the last. `after` is a promise to wait for first.
  show(route, parameters, after) {
    const key = JSON.stringify([route, parameters]);
    if (key !== this.#key) {
      this.#key = key;
      this.#controller?.abort();
      this.#controller = new AbortController();
      this.#loading = this.#load(route, parameters, after, this.#controller.signal);
    }
    return this.#loading;
  }

  forget() {
    this.#key = undefined;
  }

  redraw() {
    const { answer, element } = this;
    if (!answer) return;
    hideTooltip();
    if (answer.empty) fill(element, message(answer.empty.reason, answer.empty.hint));
    else this.draw(element, answer);
  }

  async #load(route, parameters, after, signal) {
    this.element.ariaBusy = true;
    await after;
    const outcome = await ask(route, parameters, signal).catch((problem) => problem);
    await librariesLoaded;
    if (signal.aborted) return;
    this.problem = outcome instanceof Error ? outcome : null;
    this.answer = this.problem ? null : outcome;
    if (this.problem) fill(this.element, message(outcome.message, outcome.hint));
    this.element.ariaBusy = false;
    this.onAnswer(this.answer);
    this.redraw();
  }
}
