// Figures and names for people. What is unknown becomes a dash.
import metrics from "./metrics.js"; // the daemon makes this from its table of metrics

const UNKNOWN = "–";
const digits = (value) => String(Number(value.toPrecision(3)));
const orUnknown = (format) => (value) => (value == null ? UNKNOWN : format(value));

function inSteps(value, step, units) {
  let index = 0;
  for (; value >= 999.5 && index < units.length - 1; index++) value /= step;
  return digits(value) + units[index];
}

export const bytes = orUnknown((value) =>
  inSteps(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"]));

export const whole = orUnknown((value) => Math.round(value).toLocaleString("en-US"));

export const count = orUnknown((value) =>
  (value >= 100 && value < 1e5 ? whole(value) : inSteps(value, 1000, ["", ..."kMGTPE"])));

export const duration = orUnknown((ms) => {
  const units = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]];
  const [size, unit] = units.find(([each]) => ms >= each) ?? [1, "ms"];
  return `${count(ms / size)} ${unit}`;
});

export const percent = (part, all) => `${(100 * part / all || 0).toFixed(1)}%`;

export function error(standardError, value) {
  if (!standardError || !value) return "";
  const share = 100 * standardError / value;
  return `±${share < 0.95 ? Math.max(share, 0.1).toFixed(1) : share.toFixed(0)}%`;
}

export function signed(value, format) {
  return value == null ? UNKNOWN : ["−", "", "+"][Math.sign(value) + 1] + format(Math.abs(value));
}

export function ratio({ base, value }) {
  if (base == null || value == null || base === value) return "";
  if (!base || !value) return base ? "gone" : "new";
  return value >= 10 * base ? `×${count(Math.round(value / base))}`
    : signed(100 * (value / base - 1), (share) => `${share.toFixed(share < 10 ? 1 : 0)}%`);
}

const CLOCK = new Intl.DateTimeFormat(undefined,
  { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const isDate = (text) => /^\d{4}-/.test(text) && Date.parse(text) >= 0;

// What is not in RFC 3339, such as "5m", stays as it is.
export const time = (when) => (isDate(when) ? CLOCK.format(new Date(when)) : when);

export function period({ since, until }) {
  if (!since) return `Up to ${time(until)}`;
  const [start, end] = [time(since), time(until)];
  const isOneDay = isDate(since) && isDate(until) && new Date(since).toDateString() === new Date(until).toDateString();
  return `${start} – ${isOneDay ? new Date(until).toTimeString().slice(0, 8) : end}`;
}

const FORMATS = { bytes, blocks: count, accesses: count, ms: duration };

export const METRICS = Object.fromEntries(Object.entries(metrics)
  .map(([name, metric]) => [name, { ...metric, format: FORMATS[metric.unit] }]));

export const CLASS_COLORS = { cold: "#8ec1ee", notcold: "#f2cf7e", hot: "#f08c78" };

// Control characters are spelt out, as memprofctl does.
export const printable = (text) => text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (each) => {
  const code = each.codePointAt(0);
  return (code < 128 ? "\\x" : "\\u") + code.toString(16).padStart(code < 128 ? 2 : 4, "0");
});

export function siteName(row) {
  if (!row.frames) return printable(row.label ?? row.key ?? "(none)");
  return row.frames[row.site]?.label ?? (row.cut ? "[overflow]" : "[unknown]");
}

export const rate = orUnknown((bytesPerSecond) => `${signed(bytesPerSecond * 3600, bytes)}/h`);

// How to write the figures of a comparison, which may be per process or per second of one.
export function comparedFormat({ by, per }) {
  const { format } = METRICS[by];
  return per === "process-second" ? orUnknown((value) => `${format(value)}/s`) : format;
}

export const labels = (all) => printable(Object.entries(all).map(([key, value]) => `${key}=${value}`).join(" "));
