// The elements of the graph: boxes, stages' frames and lines, and where they stand at a scale.
import { counted, html, setText, styled, svg } from "./dom.js";
import { BOX_HEIGHT, FRAME_PADDING, HEADING } from "./layout.js";
import { count, rate } from "./numbers.js";

const [NARROWEST_BOX, NARROWEST_BRIEF_BOX, WIDEST_BOX] = [120, 80, 240];
const FAMILIES = { table: "state", view: "state", window: "state", aggregation: "state", trigger: "source" };

const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

export const familyOf = (node) => FAMILIES[node.kind] ?? node.kind;

export function stageMode(stage) {
  if (stage.mode === "keyed") return `split by ${stage.key ?? "key"}`;
  return stage.mode === "single" ? "one task" : "needs no key";
}

// A brief box has only the rate of the rows that leave it.
export function boxWidth(node, isBrief) {
  const figures = { source: "9,999/s · lag 999", query: "9,999/s → 9,999/s", view: "9,999/s → 9,999/s" }[node.kind];
  const widest = Math.max(textWidth(node.name, "600 13px"), textWidth((!isBrief && figures) || "9,999/s", "11px"));
  return Math.min(WIDEST_BOX, Math.max(isBrief ? NARROWEST_BRIEF_BOX : NARROWEST_BOX, widest + 26));
}

export function drawBox(node) {
  [node.figure, node.badge] = [html("span", { class: "figure" }, "–"), html("span", { class: "badge" })];
  const attributes = { class: `vertex ${familyOf(node)}`, tabindex: -1, title: `${node.name}: ${node.about}` };
  // A name that must wrap does so between its words.
  const words = node.name.split(/(?<=[a-z])(?=[A-Z])|(?<=[_.])/).flatMap((word) => [word, html("wbr")]);
  return html("button", attributes, html("span", { class: "name" }, ...words), node.figure, node.badge);
}

export function drawStage(stage) {
  const heading = [html("b", {}, stageMode(stage)), ` · stage ${stage.name}`];
  stage.element = html("button", { class: "heading", tabindex: -1, title: `Stage ${stage.name}` }, ...heading);
  return html("div", { class: "stage" }, stage.element);
}

export function drawEdge(edge) {
  edge.line = svg("path", { class: `edge ${edge.kind}${edge.isBack ? " back" : ""}` });
  edge.current = svg("path", { class: "current" });
  const about = `Shuffled ${edge.shuffle}`;
  edge.tag = edge.shuffle && edge.labelAt != null ? html("span", { class: "shuffle", title: about }, edge.shuffle) : null;
}

export function showFigures(node, figures, letters, isBrief) {
  const given = rate(figures.out_per_s);
  const taken = figures.in_per_s == null || isBrief ? "" : `${rate(figures.in_per_s)} → `;
  const lag = node.kind === "source" && !isBrief ? ` · lag ${count(figures.lag_records)}` : "";
  setText(node.figure, figures.failing ? "failing" : `${taken}${given}${lag}`);
  const rejected = counted(letters?.nodes ?? {}, node.name);
  setText(node.badge, figures.held ? "waits" : rejected ? count(rejected) : "");
  node.badge.title = figures.held ? figures.waits.join(" ") : "Dead letters";
  node.element.classList.toggle("failing", figures.failing);
  node.element.classList.toggle("held", Boolean(figures.held));
  node.element.classList.toggle("idle", !figures.out_per_s);
}

const inPixels = (box) => Object.fromEntries(Object.entries(box).map(([side, length]) => [side, `${length}px`]));

// Where there is little height, a box takes the room of its stage's heading too.
export function arrange({ nodes, frames, edges }, [scaleX, scaleY], isLow, isDownward) {
  const above = isLow ? FRAME_PADDING : HEADING;
  const scaled = ([x, y]) => [x * scaleX, (y + above / 2) * scaleY];
  for (const node of nodes) {
    const height = (BOX_HEIGHT + HEADING - above) * scaleY;
    node.box = { left: node.left * scaleX, top: (node.top + above) * scaleY, width: node.width * scaleX, height };
    styled(node.element, inPixels(node.box));
  }
  for (const [{ left, top, width, height }, frame] of frames) {
    frame.hidden = !width;
    styled(frame, inPixels({ left: left * scaleX, top: top * scaleY, width: width * scaleX, height: height * scaleY }));
  }
  const axis = Number(isDownward);
  for (const edge of edges) {
    const points = [side(edge.from.box, !edge.isBack, axis), ...edge.between.map(scaled), side(edge.to.box, edge.isBack, axis)];
    for (const element of [edge.line, edge.current]) element.setAttribute("d", linePath(points, axis));
    if (!edge.tag) continue;
    const next = Math.max(1, points.findIndex((point) => point[axis] > edge.labelAt * [scaleX, scaleY][axis]));
    const [left, top] = points[next].map((value, i) => (value + points[next - 1][i]) / 2);
    styled(edge.tag, inPixels({ left, top }));
  }
}

// The middle of the side by which rows enter a box, or of the far one.
const side = ({ left, top, width, height }, isFar, axis) =>
  axis ? [left + width / 2, top + isFar * height] : [left + isFar * width, top + height / 2];

function linePath(points, axis) {
  const curves = points.slice(1).map((point, i) => {
    const middle = (points[i][axis] + point[axis]) / 2;
    return `C${points[i].with(axis, middle)} ${point.with(axis, middle)} ${point}`;
  });
  return `M${points[0]} ${curves.join(" ")}`;
}
