// Places a topology with dagre. Each stage is a cluster, so its frame covers only what is its own.

// Dagre leaves no room for a cluster's heading, so each box has this much above it.
export const HEADING = 22;
export const BOX_HEIGHT = 48;
export const FRAME_PADDING = 8;
// With more boxes than this, room is scarce.
const FEW_BOXES = 20;

// Stages and boxes may have any name, and dagre keeps its nodes in plain objects.
const keyed = (items, kind, name) => new Map(items.map((item, i) => [item[name], { key: `${kind}${i}`, item }]));

// Marks as `isBack` the edges that close a cycle. Searches are tried last, so that rows keep the one direction.
function markCycles(edges) {
  const onward = new Map();
  const reaches = (id, goal, seen = new Set()) =>
    id === goal || (!seen.has(id) && seen.add(id) && (onward.get(id) ?? []).some((next) => reaches(next, goal, seen)));
  for (const edge of edges.toSorted((a, b) => (a.kind === "search") - (b.kind === "search"))) {
    edge.isBack = reaches(edge.end, edge.start);
    if (!edge.isBack) onward.set(edge.start, [...(onward.get(edge.start) ?? []), edge.end]);
  }
}

// Tighter than dagre's own, which spans every line that passes.
function frameAround(boxes) {
  if (!boxes.length) return null;
  const left = Math.min(...boxes.map((box) => box.left)) - FRAME_PADDING;
  const top = Math.min(...boxes.map((box) => box.top));
  const width = Math.max(...boxes.map((box) => box.left + box.width)) + FRAME_PADDING - left;
  return { left, top, width, height: Math.max(...boxes.map((box) => box.top + box.height)) + FRAME_PADDING - top };
}

// `boxes` are {id, stage, width}, `stages` are {name}, and `edges` are {start, end, kind, labelWidth}.
// A box or stage is given its `left`, `top` and size. An edge gets `from`, `to`, the points that it passes `between`
// them, and how far along the flow its label is. Returns the size of the whole.
export function place(boxes, edges, stages, isDownward) {
  const spacing = isDownward ? { rankdir: "TB", ranksep: 12, nodesep: 12 } : { rankdir: "LR", ...(boxes.length > FEW_BOXES ? { ranksep: 20, nodesep: 2 } : { ranksep: 32, nodesep: 20 }) };
  const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true }).setGraph({ ...spacing, edgesep: 10 });
  const [frames, nodes] = [keyed(stages, "stage", "name"), keyed(boxes, "box", "id")];
  for (const { key } of frames.values()) graph.setNode(key, { width: 100, height: BOX_HEIGHT });
  for (const { key, item: box } of nodes.values()) {
    graph.setNode(key, { width: box.width, height: BOX_HEIGHT + HEADING });
    if (frames.has(box.stage)) graph.setParent(key, frames.get(box.stage).key);
  }
  markCycles(edges);
  const links = edges.map((edge, i) => {
    const link = { width: edge.labelWidth, height: edge.labelWidth && 20, labelpos: "c" };
    const ends = [nodes.get(edge.start).key, nodes.get(edge.end).key];
    if (edge.start !== edge.end) graph.setEdge(...(edge.isBack ? ends.reverse() : ends), link, `edge${i}`);
    return link;
  });

  dagre.layout(graph);

  const placed = [...nodes.values()].map(({ key, item }) => [item, graph.node(key)]);
  for (const [box, { x, y, width: own, height }] of placed) {
    // Dagre keeps a whole column free for its widest box, so the others may as well fill it.
    const width = isDownward ? own : Math.max(...placed.filter(([, other]) => other.x === x).map(([, other]) => other.width));
    Object.assign(box, { left: x - width / 2, top: y - height / 2, width, height });
  }
  for (const stage of stages) Object.assign(stage, frameAround(boxes.filter((box) => box.stage === stage.name)) ?? { width: 0 });
  const axis = Number(isDownward);
  const ranks = new Map(placed.map(([box, { x, y }]) => (isDownward ? [y, box.height] : [x, box.width])));
  edges.forEach((edge, i) => {
    const passed = (links[i].points ?? []).slice(1, -1).map(({ x, y }) => [x, y]);
    // A line runs straight past each rank of boxes, and bends only in the gaps.
    const past = (point) => (ranks.has(point[axis]) ? [-1, 1].map((side) => point.with(axis, point[axis] + (side * ranks.get(point[axis])) / 2)) : []);
    const between = edge.isBack ? passed.reverse() : passed.flatMap(past);
    const labelAt = isDownward ? links[i].y : links[i].x;
    Object.assign(edge, { from: nodes.get(edge.start).item, to: nodes.get(edge.end).item, between, labelAt });
  });
  return graph.graph();
}
