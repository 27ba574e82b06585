// A metric over time, drawn by uPlot.
import { fill, hideTooltip, make, message, showTooltip } from "./dom.js";
import { METRICS, duration, error, time } from "./format.js";

const HEIGHT = 134;
const STROKES = ["accent", "second"];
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

function describePoint(chart, answers, starts) {
  const { left, top } = chart.cursor;
  const at = chart.posToVal(left, "x");
  const index = left >= 0 ? starts.findLastIndex((start) => start <= at) : -1;
  if (index < 0) return hideTooltip();
  const box = chart.over.getBoundingClientRect(), [{ by, step, rows }] = answers;
  return showTooltip(box.left + left, box.top + top, ...answers.map(({ rows: { [index]: row }, title }) =>
    make("b", title && `${title} `, `${METRICS[by].format(row.value)} ${error(row.standard_error, row.value)}`)),
  `${duration(step)} from ${time(rows[index].time)}`);
}

// The answers have the same steps and unit, and a `title` each if there are several.
// `onRange` gets the two ends of a range that was dragged out, in RFC 3339.
export function drawTimeline(element, answers, onRange) {
  const [answer] = answers;
  charts.get(element)?.destroy();
  charts.delete(element);
  if (answers.every(({ rows }) => rows.every(({ value }) => value == null))) {
    fill(element, message(`no ${METRICS[answer.by].title.toLowerCase()} to show over time`, answer.warnings[0] ?? "choose another metric"));
    return;
  }
  const style = getComputedStyle(element);
  const color = (name) => style.getPropertyValue(`--${name}`);
  const { isLevel, isMean, isPeak } = METRICS[answer.by];
  const starts = answer.rows.map((row) => Date.parse(row.time) / 1000);
  const end = (Math.floor(starts.at(-1) * 1000 / answer.step) + 1) * answer.step / 1000;

  function select(chart) {
    const { left, width } = chart.select;
    const at = (x) => new Date(Math.round(chart.posToVal(x, "x") * 1000)).toISOString();
    if (width > 3) onRange(at(left), at(left + width));
  }

  const what = isLevel ? "at the end of each" : isPeak ? "highest in each"
    : isMean ? "mean of the blocks freed in each" : "in each";
  const caption = `${answer.title ? "" : `${METRICS[answer.by].title} · `}${what} ${duration(answer.step)}`;
  const holder = make("div", { role: "img", "aria-label": caption });
  fill(element, holder, make("div.caption", answers.map(({ title }, index) =>
    title && make("span.key", make("span.swatch", { style: `background: ${color(STROKES[index])}` }), title)),
  caption, onRange && " · drag to choose a range"));
  charts.set(element, new uPlot({
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 26, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: Boolean(onRange), setScale: false } },
    scales: { y: { range: (chart, least, most) => [0, most * 1.08 || 1] } },
    axes: axesFor(answer, color),
    series: [{}, ...answers.map((_, index) => ({
      stroke: color(STROKES[index]), fill: index ? undefined : color("tint"), width: 1.5, points: { show: false },
      paths: uPlot.paths.stepped({ align: 1 }),
    }))],
    hooks: { setSelect: onRange ? [select] : [], setCursor: [(chart) => describePoint(chart, answers, starts)] },
  }, [[...starts, end], ...answers.map(({ rows }) => [...rows, rows.at(-1)].map(({ value }) => value))], holder));
}
