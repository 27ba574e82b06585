// How each service is doing. Each figure leads to the view that explains it.
import { serviceChosen } from "./controls.js";
import { fill, make } from "./dom.js";
import * as format from "./format.js";
import { metricColumn } from "./profile.js";
import * as state from "./state.js";
import { table, withError } from "./table.js";

const open = (view, by) => (row) => ({ ...serviceChosen(state.exactly(row.service)), ...narrowing(), view, by, group: null, kind: null });

// The overview's other filters still hold for the service.
const narrowing = () => Object.fromEntries(state.SERIES.filter((name) => name !== "service").map((name) => [name, state.getAll(name)]));

function openWorst(row) {
  if (row.leak_bytes_per_second > 0) return open("growth", null)(row);
  if (row.peak_bytes && (row.killed || !row.live_bytes)) return open("profile", "peak-bytes")(row);
  return open("profile", row.live_bytes ? "live-bytes" : null)(row);
}

function leakCell({ leak_bytes_per_second: leak, standard_error: errors }) {
  return leak > 0 ? withError(make("span.more", format.rate(leak)), format.error(errors.leak_bytes_per_second, leak))
    : leak === 0 ? "none" : format.rate(null);
}

const COLUMNS = [
  { title: "Service", style: "left", cell: (row) => make("b", format.printable(row.service)) },
  { title: "Running", cell: (row) => format.whole(row.running), opening: open("processes", null) },
  { title: "Killed", cell: ({ killed }) => make(killed ? "b.more" : "span", format.whole(killed)), opening: open("processes", null) },
  { title: "Leak", cell: leakCell, opening: open("growth", null) },
  { title: "RSS", cell: (row) => format.bytes(row.resident_bytes), opening: open("processes", null) },
  { ...metricColumn("live-bytes", "live-bytes"), title: "Heap", opening: open("profile", "live-bytes") },
  { ...metricColumn("peak-bytes", "peak-bytes"), opening: open("profile", "peak-bytes") },
];

export const drawOverview = (element, { rows }) => fill(element, table(COLUMNS, rows, openWorst));
