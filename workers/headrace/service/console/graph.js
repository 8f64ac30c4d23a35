// The topology: draws it, keeps its figures up to date, and lets a node be found and picked.
import { arrange, boxWidth, drawBox, drawEdge, drawStage, showFigures, textWidth } from "./boxes.js";
import { byId, html, styled, svg } from "./dom.js";
import { BOX_HEIGHT, place } from "./layout.js";
import { setUpArrows, setUpSearch } from "./navigation.js";
import { Viewport } from "./viewport.js";

// Below these scales there is no room for stages' headings, for a second line in a box, or for shuffles' labels.
const LOW_SCALE = 0.78;
const THIN_SCALE = 0.46;
const NARROW_SCALE = 0.8;
// Above this one, a narrow box has the height for a name on two lines.
const WRAPPING_SCALE = 0.6;
const [FONT_PX, SMALL_FONT_PX] = [13, 11];
const WIDEST_LABEL = 140;
const ARROW = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 4.5, markerHeight: 4.5, orient: "auto" };
// On a phone, rows flow down.
const phone = matchMedia("(width < 700px)");

// `onPick` is called with a node, a stage or null.
export function drawGraph(nodes, edges, stages, onPick) {
  const [canvas, sheet] = [byId("canvas"), html("div", { class: "sheet" })];
  let [picked, known] = [null, null];

  function layOut() {
    for (const node of nodes) node.width = boxWidth(node, phone.matches);
    for (const edge of edges) edge.labelWidth = edge.shuffle ? Math.min(WIDEST_LABEL, textWidth(edge.shuffle, "11px") + 16) : 0;
    return place(nodes, edges, stages, phone.matches);
  }

  const size = layOut();
  const frames = stages.map((stage) => [stage, drawStage(stage)]);
  for (const node of nodes) node.element = drawBox(node);
  edges.forEach(drawEdge);
  const lines = [svg("marker", ARROW, svg("path", { d: "M0,0 L8,4 L0,8 z" })), ...edges.flatMap((edge) => [edge.line, edge.current])];
  sheet.append(...frames.map(([, frame]) => frame), svg("svg", { "aria-hidden": true }, ...lines));
  sheet.append(...edges.map((edge) => edge.tag).filter(Boolean), ...nodes.map((node) => node.element));
  canvas.replaceChildren(sheet);

  const viewport = new Viewport(canvas, sheet, (scaleX, scaleY) => {
    const [isLow, isThin] = [scaleY < LOW_SCALE, scaleY < THIN_SCALE];
    sheet.classList.toggle("downward", phone.matches);
    sheet.classList.toggle("low", isLow);
    sheet.classList.toggle("thin", isThin);
    sheet.classList.toggle("narrow", scaleX < NARROW_SCALE);
    sheet.classList.toggle("wraps", scaleX < NARROW_SCALE && scaleY > WRAPPING_SCALE);
    const roomPx = Math.min(Math.max(SMALL_FONT_PX, FONT_PX * Math.min(scaleX, scaleY)), BOX_HEIGHT * scaleY);
    styled(sheet, { "font-size": `${roomPx}px`, "--scale-x": scaleX });
    arrange({ nodes, frames, edges }, [scaleX, scaleY], isLow, phone.matches);
    if (known) update(known);
  });
  viewport.resize(size);
  new ResizeObserver(() => {
    viewport.resize();
    picked?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }).observe(canvas, { box: "border-box" });
  phone.addEventListener("change", () => viewport.resize(layOut()));

  function pick(item) {
    picked = item;
    for (const each of [...nodes, ...stages]) each.element.setAttribute("aria-pressed", each === item);
    for (const edge of edges) edge.line.classList.toggle("near", edge.from === item || edge.to === item);
    onPick(item);
  }

  function unpick() {
    picked?.element.focus();
    pick(null);
  }

  function update(latest) {
    known = latest;
    const figures = known.figures.nodes;
    for (const node of nodes) showFigures(node, figures[node.id], known.letters, sheet.matches(".thin, .narrow, .downward"));
    for (const { kind, from, current } of edges) current.classList.toggle("flowing", kind === "rows" && figures[from.id].out_per_s > 0);
  }

  for (const item of [...nodes, ...stages]) item.element.addEventListener("click", () => pick(item));
  const zooms = { "zoom-in": () => viewport.zoomBy(1), "zoom-out": () => viewport.zoomBy(-1), fit: () => viewport.fit() };
  for (const [id, zoom] of Object.entries(zooms)) byId(id).addEventListener("click", zoom);
  const keys = { "+": zooms["zoom-in"], "=": zooms["zoom-in"], "-": zooms["zoom-out"], 0: zooms.fit, "/": () => byId("search").focus() };
  addEventListener("keydown", (event) => {
    if (byId("topology-panel").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") return unpick();
    if (event.target.matches("input") || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });
  setUpArrows(canvas, [...nodes, ...stages].map((item) => item.element));
  setUpSearch(nodes, sheet, (node) => {
    pick(node);
    viewport.zoomToRead();
    node.element.scrollIntoView({ block: "center", inline: "center" });
  });
  return { update, unpick };
}
