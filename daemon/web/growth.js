// What keeps rising, what has levelled off, and whose RSS rises although no stack does.
import { fill, make, message } from "./dom.js";
import * as format from "./format.js";
import * as state from "./state.js";
import { badge, stackCell, table, withError } from "./table.js";

function sparkline(levels) {
  const x = d3.scaleLinear([0, levels.length - 1], [0, 120]), y = d3.scaleLinear(d3.extent(levels), [25, 1]);
  const points = levels.map((level, index) => [x(index), y(level)]);
  const svg = d3.create("svg").attr("class", "sparkline").attr("viewBox", "0 0 120 26").attr("aria-hidden", true);
  svg.append("path").attr("stroke", "none").attr("d", d3.area().y0(26).y1(([, top]) => top)(points));
  svg.append("path").attr("fill", "none").attr("d", d3.line()(points));
  return svg.node();
}

const processName = ({ service, pid, host }) => format.printable(`${service} ${pid ?? ""} on ${host}`);
const site = { title: "Site", style: "wide", cell: (row) => [row.kind === "mmap" && badge("mmap"), stackCell(row)] };
const rateCell = (rise) => withError(make("span.more", format.rate(rise.bytes_per_second)), format.error(rise.standard_error, rise.bytes_per_second));
const openContext = (row) => ({ context: row.id, ...row.kind === "mmap" && { kind: "mmap" } });

const RISING = [
  { ...site, sort: "site", isText: true },
  { title: "Rate", sort: "rate", cell: ({ growth }) => rateCell(growth) },
  { title: "Trend", style: "left", cell: ({ growth }) => sparkline(growth.steepest.levels) },
  { title: "Reached", sort: "reached", cell: ({ growth }) => format.bytes(growth.steepest.last_bytes) },
  { title: "Processes", sort: "processes", cell: ({ growth }) => format.whole(growth.processes) },
  { title: "Steepest", style: "left", cell: ({ growth }) => processName(growth.steepest) },
];

const LEVELLED = [
  site,
  { title: "Rose by", cell: (row) => withError(format.bytes(row.risen_bytes), format.error(row.standard_error, row.risen_bytes)) },
  { title: "Trend", style: "left", cell: ({ levels }) => sparkline(levels) },
  { title: "Level since", cell: (row) => format.time(row.level_since) },
  { title: "Most in", style: "left", cell: processName },
];

const RESIDENT = [{ title: "Process", style: "wide", cell: processName }, { title: "Rate", cell: rateCell }];

export function drawGrowth(element, { rows, processes }) {
  if (rows.length) {
    fill(element, table(RISING, rows, openContext, "rate"));
  } else if (processes.examined) {
    fill(element, message("no stack keeps rising", "to catch a leak that began lately, choose a shorter range"));
  } else {
    fill(element, message("too little history for a trend",
      `a process needs over ${format.duration(processes.least_time)} of reports; wait, or widen the range`));
  }
}

export function drawOtherRises(element, { levelled_off: levelled = [], levelled_off_count: count, resident_rising: resident = [] }) {
  const openProcess = ({ pid, host }) => pid && { view: "processes", pid, host: state.exactly(host) };
  fill(element,
    resident.length && make("section.card", make("h2", "RSS rises, although no stack explains it"), table(RESIDENT, resident, openProcess)),
    levelled.length && make("section.card",
      make("h2", "Rose, and has levelled off", count > levelled.length && ` (the first ${levelled.length} of ${format.whole(count)})`),
      table(LEVELLED, levelled, openContext)));
}
