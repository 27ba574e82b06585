// The export buttons. A file holds the view that the page shows.
import { download } from "./api.js";
import { button, byId, fill, make, sentence } from "./dom.js";
import { whole } from "./format.js";
import { askedIn, pinned } from "./view.js";

const CSV_ROWS = 10_000;
const FORMATS = [["pprof", "pprof", "pb.gz"], ["SVG", "svg", "svg"], ["Folded", "folded", "folded"], ["CSV", "csv", "csv"], ["For clang", "memprof", "memprof"]];

function tableRequest(view) {
  const route = view.view !== "profile" ? view.view : view.base_range ? "diff" : "query";
  const own = view.view === "profile" ? [["by", view.by], ...askedIn(view, "group", "normalize")] : [];
  return [`v1/${route}`, [...pinned(view), ...own, ...askedIn(view, "sort", "reverse"), ["limit", CSV_ROWS], ["csv", true]]];
}

// Clang needs whole stacks and all metrics.
function forClang(view, parameters) {
  const selects = askedIn(view, "zoom", "containing").length > 0;
  return [...parameters.filter(([name]) => selects || !name.startsWith("skip")), ...view.by === "idle-bytes" ? [["from-idle", true]] : []];
}

function profileRequest(view, format) {
  const parameters = [...pinned(view), ["format", format], ...view.view === "growth" ? [["rising", true]] : []];
  return ["v1/export", format === "memprof" ? forClang(view, parameters) : [...parameters, ["by", view.by],
    ...askedIn(view, "keep-wrappers").length ? [] : [["skip-wrappers", true]], ...format === "svg" ? askedIn(view, "inverted") : []]];
}

const warningsIn = ({ left_out: leftOut = [], warnings = [] }) =>
  [...leftOut.map(({ contexts, reason }) => `left out ${whole(contexts)} of the contexts: ${reason}`), ...warnings];

async function save(view, [title, format, extension]) {
  const name = `${new Map(view.asked).get("service") ?? view.view}.${extension}`;
  const cut = format === "csv" && view.table.row_count > CSV_ROWS ? [`it has only the first ${CSV_ROWS} rows`] : [];
  const notes = await download(...format === "csv" ? tableRequest(view) : profileRequest(view, format), name)
    .then((summary) => [...cut, ...warningsIn(summary)], ({ message, hint }) => [[message, hint].filter(Boolean).join("; ")]);
  fill(byId("notices"), notes.map((text) => make("p.notice", make("b", `${title}: `), sentence(text))));
}

export function showExports(view) {
  const hasStacks = view.view === "profile" || view.view === "growth";
  fill(byId("exports"), make("span.quiet", "Export"), FORMATS.filter(([, format]) => hasStacks || format === "csv")
    .map((each) => button(`export ${each[1]}`, () => save(view, each), each[0])));
}
