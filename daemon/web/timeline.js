// A metric over time, drawn by uPlot.
import { fill, hideTooltip, make, message, showTooltip } from "./dom.js";
import { METRICS, duration, error, time } from "./format.js";

const HEIGHT = 134;
const BINARY_STEPS = Array.from({ length: 62 }, (_, power) => 2 ** power);
const charts = new WeakMap();

function axesFor({ by }, color) {
  const shared = { stroke: color("quiet"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const clock = (options) => (seconds) =>
    new Date(seconds * 1000).toLocaleString(undefined, { hourCycle: "h23", ...options });
  const [day, minute] = [{ month: "short", day: "numeric" }, { hour: "2-digit", minute: "2-digit" }];
  const label = (step) => clock(step >= 86400 ? day : step >= 21600 ? { ...day, ...minute }
    : { ...minute, second: step < 60 ? "2-digit" : undefined, fractionalSecondDigits: step < 1 ? 1 : undefined });
  return [
    { ...shared, size: 24, space: 100, grid: { show: false }, values: (chart, ticks, axis, space, step) => ticks.map(label(step)) },
    {
      ...shared, size: 66, space: 26, grid: { stroke: color("line"), width: 1 },
      incrs: METRICS[by].unit === "bytes" ? BINARY_STEPS : undefined,
      values: (chart, ticks) => ticks.map(METRICS[by].format),
    },
  ];
}

function describePoint(chart, answer, starts) {
  const { left, top } = chart.cursor;
  const at = chart.posToVal(left, "x");
  const row = left >= 0 && answer.rows.findLast((_, index) => starts[index] <= at);
  if (!row) return hideTooltip();
  const box = chart.over.getBoundingClientRect();
  return showTooltip(box.left + left, box.top + top,
    make("b", `${METRICS[answer.by].format(row.value)} ${error(row.standard_error, row.value)}`),
    `${duration(answer.step)} from ${time(row.time)}`);
}

// `onRange` gets the two ends of a range that was dragged out, in RFC 3339.
export function drawTimeline(element, answer, onRange) {
  charts.get(element)?.destroy();
  charts.delete(element);
  if (answer.rows.every(({ value }) => value == null)) {
    fill(element, message(`no ${METRICS[answer.by].title.toLowerCase()} to show over time`, "choose another metric"));
    return;
  }
  const style = getComputedStyle(element);
  const color = (name) => style.getPropertyValue(`--${name}`);
  const { isLevel, isMean, isPeak } = METRICS[answer.by];
  const starts = answer.rows.map((row) => Date.parse(row.time) / 1000);
  const values = answer.rows.map((row) => row.value);
  const end = (Math.floor(starts.at(-1) * 1000 / answer.step) + 1) * answer.step / 1000;

  function select(chart) {
    const { left, width } = chart.select;
    const at = (x) => new Date(Math.round(chart.posToVal(x, "x") * 1000)).toISOString();
    if (width > 3) onRange(at(left), at(left + width));
  }

  const what = isLevel ? "At the end of each" : isPeak ? "Highest in each"
    : isMean ? "Mean of the blocks freed in each" : "In each";
  const holder = make("div");
  fill(element, holder, make("div.caption", `${what} ${duration(answer.step)}${onRange ? " · drag to choose a range" : ""}`));
  charts.set(element, new uPlot({
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 26, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: Boolean(onRange), setScale: false } },
    scales: { y: { range: (chart, least, most) => [0, most * 1.08 || 1] } },
    axes: axesFor(answer, color),
    series: [{}, {
      stroke: color("accent"), fill: color("tint"), width: 1.5, points: { show: false },
      paths: uPlot.paths.stepped({ align: 1 }),
    }],
    hooks: { setSelect: onRange ? [select] : [], setCursor: [(chart) => describePoint(chart, answer, starts)] },
  }, [[...starts, end], [...values, values.at(-1)]], holder));
}
