// The flame graph, drawn by d3-flame-graph from the nodes that the daemon has pruned.
import { byId, fill, hideTooltip, make, message, showTooltip } from "./dom.js";
import { CLASS_COLORS, METRICS, brief, error, percent, printable, ratio, signed } from "./format.js";
import * as state from "./state.js";

const NEUTRAL = "#d5d9df", FOUND = "#c9a2f5", MORE = "#f0705f", LESS = "#4fc29b";
const NARROWEST_PIXELS = 2;

let shown = null;

const isCompared = (row) => "base" in row;
const widthOf = (row) => row.value + (row.base ?? 0);
const classesOf = (row) => Object.keys(CLASS_COLORS).filter((name) => row[name]);
const searched = () => (state.get("search") ?? "").toLowerCase();
const isFound = (row, text) => text && row.depth && row.label.toLowerCase().includes(text);

// Each row comes after its parent, which is the last one of the depth before.
function treeOf(rows) {
  const path = [];
  for (const row of rows) {
    path[row.depth] = { name: row.label || " ", value: widthOf(row), children: [], row };
    path[row.depth - 1]?.children.push(path[row.depth]);
  }
  return path[0];
}

function colorOfChange(row) {
  if (row.within_error || row.value === row.base) return NEUTRAL;
  const change = Math.abs(row.value - row.base) / Math.max(row.value, row.base);
  return d3.interpolateRgb(NEUTRAL, row.value > row.base ? MORE : LESS)(0.15 + 0.85 * change ** 0.7);
}

function colorOfClass(row) {
  const most = d3.greatest(classesOf(row), (name) => row[name]);
  const unknown = row.value - d3.sum(classesOf(row), (name) => row[name]);
  return most && row[most] >= unknown ? CLASS_COLORS[most] : NEUTRAL;
}

function colorOfName({ name }) {
  const hash = [...name].reduce((sum, each) => (sum * 31 + each.codePointAt(0)) % 65521, 7);
  return d3.hsl(16 + hash % 28, 0.86, 0.7 + hash % 11 / 100).formatHex();
}

function describe(row, { by, rows: [root] }) {
  const { format, isMean } = METRICS[by];
  const name = make("div.code", printable(row.name));
  const unit = isMean ? ", all blocks together" : "";
  if (isCompared(row)) {
    return [name, make("b", `${signed(row.value - row.base, format)} ${ratio(row)}`),
      `${format(row.base)} → ${format(row.value)}${unit}`, row.within_error && "Within the sampling error"];
  }
  return [name, make("b", `${format(row.value)} ${error(row.standard_error, row.value)}${unit}`),
    [`${percent(row.value, root.value)} of the graph`,
      ...classesOf(row).map((each) => `${percent(row[each], row.value)} ${each}`)].join(" · ")];
}

function showLegend(entries) {
  fill(byId("legend"), Object.entries(entries).map(([title, color]) =>
    make("span", make("span.swatch", { style: `background: ${color}` }), title)));
}

// A frame below one that matches is already counted.
function showMatches(rows) {
  const text = searched();
  let width = 0, within = Infinity;
  for (const row of rows) {
    if (row.depth > within) continue;
    within = isFound(row, text) ? row.depth : Infinity;
    width += isFound(row, text) ? widthOf(row) : 0;
  }
  fill(byId("matches"), text && (width ? `${percent(width, widthOf(rows[0]))} of the graph` : "No frame in the graph matches"));
  byId("focus").hidden = byId("skip").hidden = !text;
}

export function showSearch() {
  const text = state.get("search") ?? "";
  if (byId("search").value !== text) byId("search").value = text;
  showMatches(shown?.rows ?? []);
  if (shown && shown.text !== searched()) {
    shown.text = searched();
    d3.select("#flame").selectAll("g.frame").select("rect").attr("fill", shown.color);
  }
}

export function clearFlame(answer) {
  shown = null;
  showLegend({});
  showMatches([]);
  byId("unzoom").hidden = !answer?.zoom;
}

export function drawFlame(element, answer) {
  const { rows, by } = answer;
  if (!rows.length) {
    fill(element, message(`no ${by.replace("-", " ")} here`, METRICS[by].missingHint));
    return;
  }
  const [colorOf, legend] = isCompared(rows[0]) ? [colorOfChange, { more: MORE, less: LESS, "no clear change": NEUTRAL }]
    : classesOf(rows[0]).length ? [colorOfClass, CLASS_COLORS] : [colorOfName, {}];
  const zoomDepth = rows.find(({ id }) => id === answer.zoom)?.depth ?? 1;
  const color = ({ data: { row } }) => {
    if (isFound(row, shown.text)) return FOUND;
    return row.depth < zoomDepth || shown.text ? d3.interpolateRgb(colorOf(row), "#eceef2")(0.65) : colorOf(row);
  };
  const tooltip = Object.assign(() => {}, {
    show: (event, { data }) => showTooltip(event.clientX, event.clientY, ...describe(data.row, answer)),
    hide: hideTooltip,
  });
  const chart = flamegraph.default().width(element.clientWidth).cellHeight(20).inverted(true)
    .minFrameSize(NARROWEST_PIXELS).transitionDuration(0).tooltip(tooltip).color(color)
    .onClick(({ data: { row } }) => state.set({ zoom: row.depth ? row.id : null }));
  for (const row of rows) row.label = brief(row.name);
  shown = { rows, color, text: searched() };
  showLegend(legend);
  showMatches(rows);
  d3.select(fill(element).appendChild(make("div"))).datum(treeOf(rows)).call(chart);
  // The library would grow each new frame from nothing, whatever its transitionDuration.
  for (const frame of element.querySelectorAll("g.frame")) {
    d3.select(frame.firstChild).interrupt().attr("width", frame.getAttribute("width"));
    d3.select(frame.lastChild.firstChild).interrupt().text(frame.getAttribute("name"));
    // Most frames are too thin for a label, and each one is costly to lay out.
    if (frame.lastChild.firstChild.style.display === "none") frame.lastChild.remove();
  }
}

// The search tells no cases apart. Globs do, and without brackets they see no arguments.
function narrowTo(name) {
  const typed = state.get("search").replace(/<>|\(\)?/g, "");
  const differsInCase = shown?.rows.some((row) => isFound(row, searched()) && !row.label.includes(state.get("search")));
  const anyCase = (letter) => (differsInCase ? `[${letter.toLowerCase()}${letter.toUpperCase()}]` : letter);
  state.set({ [name]: [...state.getAll(name), `*${state.exactly(typed).replace(/[a-z]/gi, anyCase)}*`], search: null });
}

byId("search").oninput = ({ target }) => state.set({ search: target.value || null }, { quietly: true });
byId("unzoom").onclick = () => state.set({ zoom: null });
byId("focus").onclick = () => narrowTo("focus");
byId("skip").onclick = () => narrowTo("skip");
