// The totals of an answer, and the change in a comparison.
import { make } from "./dom.js";
import * as format from "./format.js";
import { changeText } from "./profile.js";

export const figure = (title, ...content) => make("div", make("dt", title), make("dd", content));

export function totalsOf({ total = {}, standard_error: errors, peak }) {
  const whose = peak && format.printable(` in pid ${peak.pid ?? "?"} on ${peak.host}, ${format.time(peak.time)}`);
  return [Object.values(format.METRICS).filter(({ key }) => total[key] != null).map((metric) =>
    figure(metric.title, metric.format(total[metric.key]), " ", make("small", format.error(errors[metric.key], total[metric.key]), metric.isPeak && whose))),
  total.inherited_bytes && figure("Inherited", format.bytes(total.inherited_bytes))];
}

export function changeOf(answer) {
  const { diff, per } = answer, shown = format.comparedFormat(answer);
  const unit = per ? " per process" : "";
  return diff && [figure(`Base${unit}`, shown(diff.base)), per && figure(`Target${unit}`, shown(diff.value)),
    figure(`Change${unit}`, changeText(diff, shown), " ", make("small", format.ratio(diff)))];
}
