// Draws the topology once, and then keeps its figures up to date.
import { byId, html, svg, withCode } from "./dom.js";
import { place } from "./layout.js";
import { count, perSecond } from "./numbers.js";

const MARGIN = 30;
const LONGEST_NAME = 30;
// Below this the graph scrolls, since its text could not be read.
const SMALLEST_SCALE = 0.7;
const FAMILIES = { table: "state", view: "state", window: "state", aggregation: "state", trigger: "source" };

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

const shortened = (name) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name);

function stageMode(stage) {
  if (stage.mode === "keyed") return `split by ${shortened(stage.key ?? "key")}`;
  return stage.mode === "single" ? "one task" : "needs no key";
}

function linePath({ points, from, to }) {
  if (!points) {
    const [x1, y1, x2, y2] = [from.x + from.width / 2, from.y + from.height / 2, to.x + to.width / 2, to.y + to.height / 2];
    const low = Math.max(y1, y2) + 30;
    return `M${x1},${y1} C${x1},${low} ${x2},${low} ${x2},${y2}`;
  }
  const curves = points.slice(1).map(([x, y], i) => {
    const [lastX, lastY] = points[i];
    return `C${(lastX + x) / 2},${lastY} ${(lastX + x) / 2},${y} ${x},${y}`;
  });
  return `M${points[0]} ${curves.join(" ")}`;
}

function explains(element, title, text) {
  const tell = () => byId("detail").replaceChildren(html("b", {}, title), " ", ...withCode(text));
  element.setAttribute("tabindex", 0);
  element.addEventListener("mouseenter", tell);
  element.addEventListener("focus", tell);
  return tell;
}

function drawStage(stage) {
  const top = stage.y - stage.height / 2;
  const heading = [svg("tspan", { class: "name" }, shortened(stage.name)), svg("tspan", { dx: 10 }, stageMode(stage))];
  const element = svg(
    "g",
    { class: "stage" },
    svg("rect", { x: stage.x, y: top, width: stage.width, height: stage.height, rx: 14 }),
    svg("text", { x: stage.x + 18, y: top + 27 }, "Stage", ...heading),
  );
  heading[0].setAttribute("dx", 5);
  const growth = stage.unbounded.map(({ name, cause }) => ` ${name} grows without bound: ${cause}.`).join("");
  stage.tell = explains(element, `Stage ${stage.name}`, `${stageMode(stage)}: ${stage.reason.replace(/\.$/, "")}.${growth}`);
  return element;
}

const shuffleWidth = (shuffle) => textWidth(shortened(shuffle), "500 11px") + 18;

function drawShuffle({ label, shuffle }) {
  const width = shuffleWidth(shuffle);
  return svg(
    "g",
    { class: "shuffle", transform: `translate(${label.x - width / 2},${label.y - 10})` },
    svg("rect", { width, height: 20, rx: 10 }),
    svg("text", { x: width / 2, y: 14 }, shortened(shuffle)),
  );
}

function drawBox(box, about) {
  box.figure = svg("text", { class: "figure", x: 26, y: 42 }, box.kind);
  const element = svg(
    "g",
    { class: `vertex ${FAMILIES[box.kind] ?? box.kind}`, transform: `translate(${box.x},${box.y - box.height / 2})` },
    svg("rect", { width: box.width, height: box.height, rx: 10 }),
    svg("circle", { cx: 14, cy: 19.5, r: 4 }),
    svg("text", { class: "name", x: 26, y: 24 }, shortened(box.name)),
    box.figure,
  );
  explains(element, box.name, about);
  return element;
}

function describe(box, stages) {
  const query = stages.flatMap((stage) => stage.queries).find((query) => query.name === box.name);
  if (query && box.stage) return `${query.line ? `Line ${query.line}. ` : ""}Emits ${query.emits}.`;
  const ends = stages.flatMap((stage) => [...stage.inputs, ...stage.outputs]).filter((end) => end.stream === box.name);
  const topics = [...new Set(ends.flatMap((end) => end.topics))];
  return topics.length ? `Topic ${topics.join(", ")}.` : `${box.kind}${box.partition ? ` in ${box.partition}` : ""}.`;
}

// What a box gives out each second, and its caption. Only sources, sinks and queries are counted.
function measure(box, history) {
  const rate = (counter) => history.rate(counter, box.name) ?? 0;
  if (box.kind === "source") {
    return [rate("events_in"), `${perSecond(rate("events_in"))} · lag ${count(history.lag(box.name))}`];
  }
  if (box.kind === "sink") return [rate("events_out"), perSecond(rate("events_out"))];
  if (box.kind !== "query") return [null, box.kind];
  return [rate("query_rows_out"), `${perSecond(rate("query_rows_in"))} → ${perSecond(rate("query_rows_out"))}`];
}

// Returns the function that takes each new poll.
export function drawGraph({ vertices, edges, stages }) {
  for (const box of vertices) {
    const least = { source: 150, query: 140 }[box.kind] ?? 96;
    Object.assign(box, { height: 56, width: Math.max(least, textWidth(shortened(box.name), "600 14px") + 42) });
  }
  for (const stage of stages) {
    stage.width = textWidth(`Stage ${shortened(stage.name)} ${stageMode(stage)}`, "600 12px") + 50;
  }
  for (const edge of edges) edge.labelWidth = edge.shuffle ? shuffleWidth(edge.shuffle) : 0;
  const size = place(vertices, edges, stages);
  const [width, height] = [size.width + 2 * MARGIN, size.height + 2 * MARGIN];

  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  const lines = edges.map((edge) => svg("path", { class: `edge ${edge.kind}`, d: linePath(edge) }));
  const currents = edges.map((edge) => svg("path", { class: "current", d: linePath(edge) }));
  const drawing = svg(
    "svg",
    { viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}`, "aria-label": "The topology" },
    svg("marker", arrow, svg("path", { d: "M0,0 L8,4 L0,8 z" })),
    ...stages.map(drawStage),
    ...lines,
    ...currents,
    ...edges.filter((edge) => edge.shuffle && edge.label).map(drawShuffle),
    ...vertices.map((box) => drawBox(box, describe(box, stages))),
  );
  Object.assign(drawing.style, { maxWidth: `${width * 1.15}px`, minWidth: `${width * SMALLEST_SCALE}px` });
  byId("canvas").replaceChildren(drawing);
  stages[0]?.tell();

  return (history) => {
    for (const box of vertices) [box.rate, box.figure.textContent] = measure(box, history);
    edges.forEach(({ kind, from, to }, i) => {
      const rate = from.rate ?? history.rate("query_rows_in", to.name);
      currents[i].classList.toggle("flowing", kind === "rows" && rate > 0);
    });
  };
}
