// The processes, and how each ended. A row leads to what that process holds.
import { buildTitle } from "./choices.js";
import { fill, make } from "./dom.js";
import * as format from "./format.js";
import { metricColumn } from "./profile.js";
import * as state from "./state.js";
import { table, threeParts } from "./table.js";

function stateCell(row) {
  if (row.clean_exit === false) return make("b.more", "killed");
  return row.state + (row.exit_status == null ? "" : ` (${row.exit_status})`) + (row.watched_since ? ", attached late" : "");
}

const nameCell = (row) => threeParts(format.printable(row.title ?? row.program.split("/").pop()), String(row.pid ?? ""),
  [format.printable(`${row.service} on ${row.host}`), format.labels(row.labels)].filter(Boolean).join(" · "));

const text = (title, cell) => ({ title, style: "left", cell });

export function drawProcesses(element, { rows }) {
  const size = (title, key) => rows.some((row) => row[key] != null) && { title, cell: (row) => format.bytes(row[key]) };
  const opening = (row) => row.pid != null && {
    view: "profile", pid: row.pid, host: state.exactly(row.host), service: state.exactly(row.service),
    by: row.ended && row.peak_bytes ? "peak-bytes" : "live-bytes", ...state.without([...state.BASE, ...state.TABLE, "zoom"]),
    // A pid can have been used again since, and then stands for the later process.
    ...rows.find((each) => each.pid === row.pid && each.host === row.host && each.service === row.service) !== row && { until: row.reported },
  };
  fill(element, table([
    { title: "Process", style: "wide", cell: nameCell },
    text("State", stateCell),
    { ...metricColumn("live-bytes", "live-bytes"), title: "Last heap" },
    size("Inherited", "inherited_bytes"), metricColumn("peak-bytes", "peak-bytes"), size("RSS", "resident_bytes"), size("Peak RSS", "peak_resident_bytes"),
    text("Watched since", (row) => format.time(row.started)), text("Last report", (row) => format.time(row.reported)),
    text("Build", (row) => row.build_id && buildTitle(row.build_id)),
    rows.some(({ gaps }) => gaps.length) && text("Gaps", (row) => row.gaps.join(" ")),
  ], rows, opening));
}
