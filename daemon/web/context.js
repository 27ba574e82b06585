// One context: its MIB, source lines and stack.
import { ask } from "./api.js";
import { fill, make, sentence } from "./dom.js";
import * as format from "./format.js";

function spreads(mib) {
  const line = (title, field, shown) => mib[`Total${field}`] != null && make("tr", make("td.left", title),
    [mib[`Min${field}`], mib[`Total${field}`] / mib.AllocCount, mib[`Max${field}`]].map((each) => make("td", shown(each))));
  return make("table", make("thead", make("tr", make("td"), ["Least", "Mean", "Most"].map((title) => make("th", title)))),
    make("tbody", line("Size", "Size", format.bytes), line("Lifetime", "Lifetime", format.duration),
      line("Accesses", "AccessCount", format.count)));
}

function histogram(buckets) {
  const most = Math.max(...buckets, 1);
  return [make("h3", "Accesses by offset"),
    make("div.histogram", buckets.map((accesses, index) => make("span", {
      style: `height: ${100 * accesses / most}%; ${buckets.length > 128 ? "border: 0" : ""}`,
      title: `Bytes ${8 * index} to ${8 * index + 7}: ${format.whole(accesses)}`,
    }))),
    make("div.caption.ends", make("span", "0"), make("span", format.bytes(8 * buckets.length)))];
}

function fields(mib) {
  return make("details", make("summary", "All fields of the MIB"), make("table", make("tbody",
    Object.entries(mib).filter(([name]) => name !== "AccessHistogram").map(([name, value]) =>
      make("tr", make("td.left.code", name), make("td", format.whole(value)))))));
}

export const mibOf = ({ mib }) => mib && [make("h3", "Each block"), spreads(mib), mib.AccessHistogram && histogram(mib.AccessHistogram), fields(mib)];

function frame(each) {
  const source = each.file && `${each.file}${each.line ? `:${each.line}` : ""}`;
  const module = each.function ? each.module : each.module && `${each.module}+${each.address}`;
  return make("li", make("div.code", { title: each.function }, each.label),
    make("div.quiet", format.printable([source, module, each.inlined && "inlined"].filter(Boolean).join(" · "))));
}

export const stackOf = (row) => [make("h3", "Stack"), make("ol.stack", { start: 0 }, row.frames.map(frame)),
  row.cut && make("p.quiet", "The stack was cut short: its outer frames are not known.")];

function sourceTable({ by, file, line: site, lines }) {
  const figure = (value) => make("td", value != null && format.METRICS[by].format(value));
  return [make("div.quiet", format.printable(file)), make("div.source", { tabindex: 0, role: "group", "aria-label": "Source lines" }, make("table",
    make("thead", make("tr", ["This stack", "All stacks", "Line"].map((title) => make("th", title)), make("td"))),
    make("tbody", lines.map((each) => make(each.line === site ? "tr.site" : "tr", figure(each.value), figure(each.all_stacks),
      make("td.quiet", String(each.line)), make("td.left.code", format.printable(each.text.replaceAll("\t", "    "))))))))];
}

// memprofctl reads the file, not the daemon, so this is a request of its own.
export function sourceOf(row, parameters) {
  if (!row.frames[row.site]?.line) return null;
  const holder = make("div.panel", { id: "source", "aria-busy": true });
  ask("source", parameters).then(sourceTable, ({ message, hint }) => make("p.quiet", sentence([message, hint].filter(Boolean).join("; "))))
    .then((content) => Object.assign(fill(holder, content), { ariaBusy: false }));
  return [make("h3", "Source"), holder];
}
