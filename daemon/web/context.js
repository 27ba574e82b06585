// One context: its totals, history, MIB and stack.
import { fill, make } from "./dom.js";
import * as format from "./format.js";
import { badge } from "./table.js";

// The drawer keeps this element, which a panel of its own fills.
export const history = make("div.panel", { id: "history" });

export function totalsOf({ total, standard_error: errors, peak }) {
  return Object.values(format.METRICS).filter(({ key }) => total[key] != null).map((metric) =>
    make("div", make("dt", metric.title), make("dd", metric.format(total[metric.key]), " ",
      make("small", format.error(errors[metric.key], total[metric.key]),
        metric.isPeak && peak && format.printable(` in pid ${peak.pid ?? "?"} on ${peak.host}`)))));
}

function spreads(mib) {
  const line = (title, field, shown) => mib[`Total${field}`] != null && make("tr", make("td.left", title),
    [mib[`Min${field}`], mib[`Total${field}`] / mib.AllocCount, mib[`Max${field}`]].map((each) => make("td", shown(each))));
  return make("table", make("thead", make("tr", ["", "Least", "Mean", "Most"].map((title) => make("th", title)))),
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

function frame(each) {
  const source = each.file && `${each.file}${each.line ? `:${each.line}` : ""}`;
  return make("li", make("div.code", { title: format.frameName(each) }, format.brief(format.frameName(each))),
    make("div.quiet", format.printable([source, each.module, each.inlined && "inlined"].filter(Boolean).join(" · "))));
}

export function drawContext(element, row) {
  fill(element,
    make("h2", format.brief(format.siteName(row))),
    make("div.quiet", `Context ${row.id} · ${format.whole(row.samples)} samples `, badge(row.class)),
    make("dl.totals", totalsOf(row)),
    make("h3", "History"), history,
    row.mib && [make("h3", "Each block"), spreads(row.mib),
      row.mib.AccessHistogram && histogram(row.mib.AccessHistogram), fields(row.mib)],
    make("h3", "Stack"), make("ol.stack", { start: 0 }, row.frames.map(frame)),
    row.cut && make("p.quiet", "The stack was cut short: its outer frames are not known."));
}
