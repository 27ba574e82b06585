// The daemon words its messages for the command line. Here they name the page's controls instead.
import metrics from "./metrics.js";

const metricTitle = (name) => `“${metrics[name].title}”`;
const METRIC_NAME = new RegExp(`\\b(${Object.keys(metrics).filter((name) => name.includes("-")).join("|")})\\b`, "g");

const PHRASES = [
  [/'memprofctl query --by ([\w-]+)'/g, (_, name) => metricTitle(name)],
  [/'memprofctl query'/g, "“Profile”"],
  [/'memprofctl processes'/g, "“Processes”"],
  [/with --sample all\b/g, "under 'memprofctl run --sample all'"],
  [/ without --idle\b/g, " without 'memprofctl run --idle'"],
  [/, --idle and /g, ", 'memprofctl run --idle' and "],
  [/--idle-for/g, "the idle time"],
  [/matches --(service|host|build|label|uid|pid|focus) /g, "matches the $1 "],
  [/the range that --\w+ selects/g, "this range"],
  [/give a later --since/g, "choose a later range"],
  [/with --service or --since/g, "to a service or a shorter range"],
  [/choose one with --build/g, "choose one build"],
  [/leave --kind out/g, "choose “Heap”"],
  [/leave --pid out/g, "remove the pid"],
  [/leave --normalize out/g, "switch “Per process” off"],
  [/--normalize/g, "“Per process”"],
  [/give --from-idle/g, "choose “Idle” first"],
  [/--pid (shows|gives)/g, "a row of “Processes” $1"],
  [/, and --until an earlier time/g, ", as does an earlier range"],
  [/another (metric with )?--by(, or --format [\w ]+)?/g, "another metric"],
  [/--(m\w\w)-lifetime/g, "the $1 lifetime"],
  [/\bgive --by /g, "choose "],
  [/--by /g, ""],
  [METRIC_NAME, metricTitle],
];

export const inPageWords = (text) => PHRASES.reduce((result, [phrase, words]) => result.replace(phrase, words), text);
