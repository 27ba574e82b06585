// The table under the flame graph: of a query, or of a diff.
import { buildTitle } from "./choices.js";
import { serviceChosen } from "./controls.js";
import { fill, make } from "./dom.js";
import * as format from "./format.js";
import * as state from "./state.js";
import { badge, stackCell, table, threeParts, withError } from "./table.js";

const TITLES = { stack: "Site", line: "Line", function: "Function", module: "Module", service: "Service", host: "Host", build: "Build" };

function keyCell(group, row) {
  const name = format.siteName(row), [, directory, place] = (group === "line" && name.match(/^(.*\/)?([^/]*:\d+)$/)) || [];
  if (place) return [make("b.code.place", place), make("span.code.quiet.rest", directory)];
  return threeParts(group === "build" && row.key ? buildTitle(row.key) : name, null, row.caller && `‹ ${format.printable(row.caller)}`);
}

const nameColumn = ({ group }) => ({
  title: TITLES[group] ?? group, sort: "site", isText: true, style: "wide", cell: (row) => (row.frames ? stackCell(row) : keyCell(group, row)),
});

// A row of series narrows the view to them. Other rows open the panel.
function opening({ group, diff }, row) {
  const stacks = { group: null, ...state.without([...state.TABLE, ...state.PANEL]) }, key = row.key && state.exactly(row.key);
  if (group === "stack" && !diff) return { context: row.id, row: null, side: null };
  if (group === "stack" || group === "line" || group === "function" || group === "module") {
    return { row: `${group}:${row.id ?? row.key}`, context: null, side: null };
  }
  if (!key) return null;
  if (group === "service") return { ...serviceChosen(key), ...stacks };
  const narrowed = group.startsWith("label:") ? { label: [...state.getAll("label"), `${group.slice("label:".length)}=${key}`] } : { [group]: key };
  // What only the base has would leave the target empty.
  return { ...narrowed, ...stacks, ...diff && !row.diff.value && state.without([...state.BASE, "normalize"]) };
}

function shareColumn({ by, total }) {
  const { key } = format.METRICS[by];
  return total[key] > 0 && {
    title: "Share",
    style: "left",
    cell: (row) => row[key] != null && [make("span.share", make("span", { style: `width: ${format.percent(row[key], total[key])}` })),
      format.percent(row[key], total[key])],
  };
}

export function metricColumn(name, by) {
  const { title, key, format: shown } = format.METRICS[name];
  return { title, cell: (row) => withError(shown(row[key]), name === by && format.error(row.standard_error[key], row[key])) };
}

// The chosen metric comes first, so that a narrow window never hides it.
function queryColumns(answer) {
  const isKnown = (key) => answer.rows.some((row) => row[key] != null);
  const others = Object.keys(format.METRICS).filter((name) => name !== answer.by && isKnown(format.METRICS[name].key));
  const [chosen, ...rest] = [answer.by, ...others].map((name) => ({ ...metricColumn(name, answer.by), sort: name }));
  return [nameColumn(answer), shareColumn(answer), chosen, ...rest,
    isKnown("class") && { title: "Class", sort: "class", isText: true, cell: (row) => badge(row.class) }];
}

export function changeText(diff, shown) {
  const tone = diff.within_error || !diff.change ? "quiet" : diff.change > 0 ? "more" : "less";
  return make(`span.${tone}`, { title: diff.within_error ? "Within the sampling error" : null },
    diff.within_error && "~ ", format.signed(diff.change, shown));
}

function diffColumns(answer) {
  const shown = format.comparedFormat(answer);
  const amount = (title, key) => ({ title, sort: title.toLowerCase(), cell: ({ diff }) => shown(diff[key]) });
  return [nameColumn(answer),
    { title: "Change", sort: "change", cell: ({ diff }) => changeText(diff, shown) },
    { title: "By", sort: "ratio", cell: ({ diff }) => format.ratio(diff) },
    answer.rows.some(({ diff }) => diff.standard_error) && amount("Error", "standard_error"),
    amount("Base", "base"), amount("Target", "value")];
}

export function drawProfile(element, answer) {
  fill(element, table(answer.diff ? diffColumns(answer) : queryColumns(answer), answer.rows,
    (row) => opening(answer, row), answer.diff ? null : answer.by));
}
