// The sortable tables: of a query, of a diff and of growth.
import { byId, fill, make, message } from "./dom.js";
import * as format from "./format.js";
import * as state from "./state.js";

const CALLERS_SHOWN = 8;

function siteOf(row) {
  if (!row.frames?.length) return make("span.code", format.printable(format.siteName(row)));
  const [site, ...callers] = row.frames.slice(row.site);
  const last = callers.findIndex((frame) => frame.function === "main") + 1 || CALLERS_SHOWN;
  const names = callers.slice(0, Math.min(last, CALLERS_SHOWN)).map((each) => ` ‹ ${format.brief(format.frameName(each))}`);
  const source = site.file && site.line ? ` ${format.printable(site.file.split("/").pop())}:${site.line}` : "";
  const wrapper = row.site > 0 && ` via ${format.brief(format.frameName(row.frames[row.site - 1]))}`;
  return [make("b.code", format.brief(format.siteName(row))), make("span.code.quiet", source, wrapper, names)];
}

export function badge(name) {
  return name && make("span.badge", { style: `background: ${format.CLASS_COLORS[name]}` }, name);
}

const withError = (text, error) => [text, error && make("small.quiet", ` ${error}`)];
const site = { name: "site", title: "Site", style: "wide", value: format.siteName, cell: siteOf };

// A column has a name for the URL, a title, a value to sort by, and makes a row's cell.
function table(columns, rows, usualSort) {
  const sorted = columns.find(({ name }) => name === (state.get("sort") ?? usualSort));
  const isAscending = state.get("order") === "ascending";
  const compare = (a, b) => (isAscending ? d3.ascending : d3.descending)(sorted.value(a) ?? -Infinity, sorted.value(b) ?? -Infinity);
  const head = (column) => make(`th.${column.style ?? ""}`,
    { "aria-sort": column === sorted ? (isAscending ? "ascending" : "descending") : null },
    column.value ? make("button", {
      type: "button",
      onclick: () => state.set({
        sort: column.name, order: (column === sorted ? !isAscending : column === site) ? "ascending" : null,
      }),
    }, column.title) : column.title);
  const line = (row) => {
    const open = () => state.set({ context: row.id });
    return make("tr", row.id ? { tabindex: 0, onclick: open, onkeyup: ({ key }) => key === "Enter" && open() } : {},
      columns.map((column) => make(`td.${column.style ?? ""}`, column.cell(row))));
  };
  return make("table", make("thead", make("tr", columns.map(head))),
    make("tbody", (sorted ? [...rows].sort(compare) : rows).map(line)));
}

function shareColumn({ by, total }) {
  const { key } = format.METRICS[by];
  return total[key] > 0 && {
    title: "Share",
    style: "left",
    cell: (row) => [make("span.share", make("span", { style: `width: ${format.percent(row[key], total[key])}` })),
      format.percent(row[key], total[key])],
  };
}

function queryColumns(answer) {
  const isKnown = (key) => answer.rows.some((row) => row[key] != null);
  const metrics = Object.entries(format.METRICS).filter(([, { key }]) => isKnown(key)).map(([name, metric]) => ({
    name,
    title: metric.title,
    value: (row) => row[metric.key],
    cell: (row) => withError(metric.format(row[metric.key]),
      name === answer.by && format.error(row.standard_error[metric.key], row[metric.key])),
  }));
  return [site, shareColumn(answer), ...metrics,
    isKnown("class") && { name: "class", title: "Class", value: (row) => row.class ?? "", cell: (row) => badge(row.class) },
  ].filter(Boolean);
}

export function changeText(diff, metric) {
  const tone = diff.within_error || !diff.change ? "quiet" : diff.change > 0 ? "more" : "less";
  return make(`span.${tone}`, { title: diff.within_error ? "Within the sampling error" : null },
    diff.within_error && "~ ", format.signed(diff.change, metric.format));
}

function diffColumns({ by, rows }) {
  const metric = format.METRICS[by];
  const amount = (name, title) => ({ name, title, value: ({ diff }) => diff[name], cell: ({ diff }) => metric.format(diff[name]) });
  return [site,
    { ...amount("change", "Change"), cell: ({ diff }) => changeText(diff, metric) },
    { name: "ratio", title: "By", value: ({ diff }) => diff.value / diff.base || 0, cell: ({ diff }) => format.ratio(diff) },
    rows.some(({ diff }) => diff.standard_error) && amount("standard_error", "Error"),
    amount("base", "Base"), amount("value", "Target"),
  ].filter(Boolean);
}

export function showRowCount(answer) {
  fill(byId("row-count"), answer?.row_count > answer?.rows.length
    && `The first ${answer.rows.length} of ${format.whole(answer.row_count)}`);
}

export function drawTable(element, answer) {
  fill(element, answer.diff ? table(diffColumns(answer), answer.rows) : table(queryColumns(answer), answer.rows, answer.by));
}

function sparkline(levels) {
  const x = d3.scaleLinear([0, levels.length - 1], [0, 120]), y = d3.scaleLinear(d3.extent(levels), [25, 1]);
  const points = levels.map((level, index) => [x(index), y(level)]);
  const svg = d3.create("svg").attr("class", "sparkline").attr("viewBox", "0 0 120 26");
  svg.append("path").attr("stroke", "none").attr("d", d3.area().y0(26).y1(([, top]) => top)(points));
  svg.append("path").attr("fill", "none").attr("d", d3.line()(points));
  return svg.node();
}

const GROWTH_COLUMNS = [
  site,
  { title: "Trend", style: "left", cell: ({ growth }) => sparkline(growth.steepest.levels) },
  {
    name: "rate",
    title: "Rate",
    value: ({ growth }) => growth.bytes_per_second,
    cell: ({ growth }) => withError(make("span.more", `+${format.bytes(growth.bytes_per_second * 3600)}/h`),
      format.error(growth.standard_error, growth.bytes_per_second)),
  },
  { name: "reached", title: "Reached", value: ({ growth }) => growth.steepest.last_bytes, cell: ({ growth }) => format.bytes(growth.steepest.last_bytes) },
  { name: "processes", title: "Processes", value: ({ growth }) => growth.processes, cell: ({ growth }) => format.whole(growth.processes) },
  { title: "Steepest", style: "left", cell: ({ growth: { steepest } }) => format.printable(`${steepest.service} ${steepest.pid ?? ""} on ${steepest.host}`) },
];

export function drawGrowth(element, { rows, processes, resident_rising: resident = [] }) {
  if (rows.length) {
    fill(element, table(GROWTH_COLUMNS, rows, "rate"));
  } else if (resident.length) {
    const [{ service, pid, bytes_per_second: rate }] = resident;
    fill(element, message("RSS rises, although no stack does", format.printable(
      `fastest in ${service} ${pid ?? ""}, by ${format.bytes(rate * 3600)}/h; 'memprofctl stats' shows its parts`)));
  } else if (processes.examined) {
    fill(element, message("nothing keeps rising", "to catch a leak that began lately, choose a shorter range"));
  } else {
    fill(element, message("too little history for a trend",
      `a process needs over ${format.duration(processes.least_time)} of reports; wait, or widen the range`));
  }
}
