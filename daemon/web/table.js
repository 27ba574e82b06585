// A table whose rows open. The daemon sorts it, so that a sort sees all rows and not only those shown.
import { button, byId, fill, make } from "./dom.js";
import * as format from "./format.js";
import { asOneStop } from "./keyboard.js";
import * as state from "./state.js";

const CALLERS_SHOWN = 8, MOST_ROWS = 3200;

export const withError = (text, error) => [text, error && make("small.quiet", ` ${error}`)];

export function badge(name) {
  return name && make("span.badge", { style: `background: ${format.CLASS_COLORS[name] ?? "#d5d9df"}` }, name);
}

// In a narrow cell the rest is cut first, then the name; the place stays whole.
export const threeParts = (name, place, rest) =>
  [make("b.code", name), place && make("span.code.place", place), rest && make("span.code.quiet.rest", rest)];

export function stackCell(row) {
  const [site = {}, ...callers] = row.frames.slice(row.site);
  const last = callers.findIndex((frame) => frame.function === "main") + 1 || CALLERS_SHOWN;
  const wrapper = row.site > 0 ? `via ${row.frames[row.site - 1].label}` : "";
  return threeParts(format.siteName(row), site.file && site.line && format.printable(`${site.file.split("/").pop()}:${site.line}`),
    wrapper + callers.slice(0, Math.min(last, CALLERS_SHOWN)).map(({ label }) => ` ‹ ${label}`).join(""));
}

function head(column, usualSort) {
  const isSorted = column.sort && column.sort === (state.get("sort") ?? usualSort), isReversed = Boolean(state.get("reverse"));
  const choose = () => state.set({ sort: column.sort, reverse: isSorted && !isReversed ? "true" : null });
  return make(`th.${column.style ?? ""}`,
    { scope: "col", "aria-sort": isSorted ? (isReversed === Boolean(column.isText) ? "descending" : "ascending") : null },
    column.sort ? button(`sort ${column.sort}`, choose, column.title) : column.title);
}

// A column has a `title`, makes a row's `cell`, and may name the daemon's column to `sort` by.
// `opening` gives the change of state that a row stands for, or null. A column may have its own.
export function table(columns, rows, opening, usualSort) {
  const shown = columns.filter(Boolean);
  function line(row) {
    const changes = opening(row);
    const cell = (column, index) => {
      const own = column.opening?.(row) ?? (!index && changes);
      const onclick = (event) => {
        event.stopPropagation();
        state.set(own);
      };
      return make(`td.${column.style ?? ""}`, own ? button(`row ${JSON.stringify(own)}`, onclick, column.cell(row)) : column.cell(row));
    };
    return make(changes ? "tr.opens" : "tr", changes ? { onclick: ({ currentTarget }) => {
      currentTarget.querySelector("button").focus();
      state.set(changes);
    } } : {}, shown.map(cell));
  }
  return make("table", make("thead", make("tr", shown.map((column) => head(column, usualSort)))), asOneStop(make("tbody", rows.map(line))));
}

export const rowCount = ({ rows, row_count: count }) => count > rows.length && `The first ${format.whole(rows.length)} of ${format.whole(count)}`;

export function showRowCount(part) {
  const text = rowCount(part);
  fill(byId("row-count"), text);
  byId("more").hidden = !text || state.limit() >= MOST_ROWS;
}

byId("more").onclick = () => state.set({ limit: 2 * state.limit() });
