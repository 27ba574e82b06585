// The flame graph, drawn by d3-flame-graph from the nodes that the daemon has pruned.
import { byId, fill, hideTooltip, make, message, showTooltip } from "./dom.js";
import { CLASS_COLORS, METRICS, comparedFormat, error, percent, printable, ratio, signed } from "./format.js";
import * as state from "./state.js";

const NEUTRAL = "#d5d9df", FOUND = "#c9a2f5", FOUND_BENEATH = "#e5d5fa", MORE = "#f0705f", LESS = "#4fc29b";
const NARROWEST_PIXELS = 2;

let nodes = [], describeNode = null, markedId = null;

const isCompared = (row) => "base" in row;
const widthOf = (row) => row.value + (row.base ?? 0);
const classesOf = (row) => Object.keys(CLASS_COLORS).filter((name) => row[name]);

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

// A frame above the zoomed one is drawn as wide as that, but tells its own size.
function describe(row, answer) {
  const { isMean } = METRICS[answer.by], format = comparedFormat(answer);
  const own = row.whole ?? row, [root] = answer.rows;
  const name = make("div.code", printable(row.name));
  const unit = (isMean ? ", all blocks together" : "") + (answer.per ? " per process" : "");
  if (isCompared(row)) {
    return [name, make("b", `${signed(own.value - own.base, format)} ${ratio(own)}`),
      `${format(own.base)} → ${format(own.value)}${unit}`, own.within_error && "Within the sampling error"];
  }
  return [name, make("b", `${format(own.value)} ${error(own.standard_error, own.value)}${unit}`),
    [`${percent(own.value, (root.whole ?? root).value)} of all`,
      ...classesOf(own).map((each) => `${percent(own[each], own.value)} ${each}`)].join(" · ")];
}

function showLegend(entries) {
  fill(byId("legend"), Object.entries(entries).map(([title, color]) =>
    make("span", make("span.swatch", { style: `background: ${color}` }), title)));
}

// The daemon searches all stacks, so the share includes frames that are too narrow to draw.
export function showSearch(answer) {
  const text = state.get("search") ?? "", root = answer?.rows[0];
  if (byId("search").value !== text) byId("search").value = text;
  fill(byId("matches"), text && root && (root.found ? `${percent(root.found, widthOf(root))} of the graph` : "No function matches"));
  byId("focus").hidden = !root?.found;
  byId("skip").hidden = !root?.found_at_site;
  byId("unzoom").hidden = !state.get("zoom");
}

// Marks the frames that match, and those beneath which a match is too narrow to draw.
function markFound(node, leastWidth, isBelowMatch) {
  const { row } = node, drawn = node.children.filter(({ value }) => value >= leastWidth);
  node.hidesMatch = !isBelowMatch && !row.matches && row.found > d3.sum(drawn, (child) => child.row.found) * (1 + 1e-6);
  for (const child of drawn) markFound(child, leastWidth, isBelowMatch || row.matches);
}

const zoomTo = (row) => state.set({ zoom: row.depth ? row.id : null });

export function clearFlame() {
  nodes = [];
  showLegend({});
}

export function drawFlame(element, answer) {
  const { rows, by } = answer;
  if (!rows.length) {
    fill(element, message("no stacks to draw", answer.peak ? answer.warnings.at(-1) : METRICS[by].missingHint));
    return;
  }
  const [colorOf, legend] = isCompared(rows[0]) ? [colorOfChange, { more: MORE, less: LESS, "no clear change": NEUTRAL }]
    : classesOf(rows[0]).length ? [colorOfClass, CLASS_COLORS] : [colorOfName, {}];
  const color = ({ data: { row, hidesMatch } }) => {
    if (row.matches || hidesMatch) return row.matches ? FOUND : FOUND_BENEATH;
    return row.whole || rows[0].found ? d3.interpolateRgb(colorOf({ ...row, ...row.whole }), "#eceef2")(0.65) : colorOf(row);
  };
  describeNode = (row) => describe(row, answer);
  const tooltip = Object.assign(() => {}, {
    show: (event, { data }) => showTooltip(event.clientX, event.clientY, ...describeNode(data.row)),
    hide: hideTooltip,
  });
  const chart = flamegraph.default().width(element.clientWidth).cellHeight(20).inverted(true)
    .minFrameSize(NARROWEST_PIXELS).transitionDuration(0).tooltip(tooltip).color(color).onClick(({ data }) => zoomTo(data.row));
  const tree = treeOf(rows);
  if (rows[0].found) markFound(tree, tree.value * NARROWEST_PIXELS / element.clientWidth, false);
  showLegend(rows[0].found ? { found: FOUND, "found in narrow frames beneath": FOUND_BENEATH } : legend);
  d3.select(fill(element).appendChild(make("div", { "aria-hidden": true }))).datum(tree).call(chart);
  nodes = [...element.querySelectorAll("g.frame")];
  // The library would grow each new frame from nothing, whatever its transitionDuration.
  for (const frame of nodes) {
    d3.select(frame.firstChild).interrupt().attr("width", frame.getAttribute("width"));
    d3.select(frame.lastChild.firstChild).interrupt().text(frame.getAttribute("name"));
    // Most frames are too thin for a label, and each one is costly to lay out.
    if (frame.lastChild.firstChild.style.display === "none") frame.lastChild.remove();
  }
  if (element.matches(":focus-visible")) mark(marked());
}

const placeOf = (frame) => d3.select(frame).datum();
const rowOf = (frame) => placeOf(frame).data.row;
const marked = () => nodes.find((frame) => rowOf(frame).id === markedId) ?? nodes[0];

function mark(frame) {
  if (!frame) return;
  byId("flame").querySelector(".marked")?.classList.remove("marked");
  frame.classList.add("marked");
  frame.scrollIntoView({ block: "nearest" });
  markedId = rowOf(frame).id;
  const { left, top } = frame.getBoundingClientRect();
  showTooltip(left, top + 6, ...describeNode(rowOf(frame)));
}

function neighbour(frame, key) {
  const at = placeOf(frame), level = nodes.filter((each) => placeOf(each).depth === at.depth);
  return {
    ArrowUp: () => nodes.find((each) => placeOf(each) === at.parent),
    ArrowDown: () => d3.greatest(nodes.filter((each) => placeOf(each).parent === at), (each) => placeOf(each).value),
    ArrowLeft: () => d3.greatest(level.filter((each) => placeOf(each).x0 < at.x0), (each) => placeOf(each).x0),
    ArrowRight: () => d3.least(level.filter((each) => placeOf(each).x0 > at.x0), (each) => placeOf(each).x0),
  }[key]?.();
}

byId("flame").onkeydown = (event) => {
  if (!nodes.length || !/^(Arrow|Enter)/.test(event.key) || event.altKey) return;
  event.preventDefault();
  if (event.key === "Enter") zoomTo(rowOf(marked()));
  else mark(neighbour(marked(), event.key));
};
byId("flame").onfocus = ({ target }) => target.matches(":focus-visible") && mark(marked());
byId("flame").onblur = hideTooltip;

// The daemon applies the text exactly as it searched for it.
function narrowTo(name, others = {}) {
  state.set({ [name]: [...state.getAll(name), state.get("search")], search: null, ...others });
}

byId("search").oninput = ({ target }) => state.set({ search: target.value || null }, { quietly: true });
byId("unzoom").onclick = () => state.set({ zoom: null });
byId("focus").onclick = () => narrowTo("containing");
byId("skip").onclick = () => narrowTo("skip-containing", state.without(["zoom", ...state.PANEL]));
