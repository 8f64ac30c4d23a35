// Places a topology from left to right, with dagre. Each stage is a cluster, so its frame covers only what is its own.

const SPACING = { rankdir: "LR", ranksep: 44, nodesep: 12, edgesep: 14 };
// Dagre leaves no room for a cluster's heading, so each box takes this much more above it, and lines move down too.
const HEADING = 30;

// Stages and boxes may have any name, and dagre keeps its nodes in plain objects.
const keyed = (items, kind, name) => new Map(items.map((item, i) => [item[name], { key: `${kind}${i}`, item }]));

// `boxes` are {id, stage, width, height}, `stages` are {name, width}, and `edges` are {start, end, labelWidth}.
// A box or stage is given `x`, its left side, and `y`, its middle. An edge gets `from`, `to`, the middle of its `label`,
// and the `points` that it passes, which are null if it runs backwards. Returns the size of the whole.
export function place(boxes, edges, stages) {
  const graph = new dagre.graphlib.Graph({ compound: true, multigraph: true }).setGraph({ ...SPACING });
  const [frames, nodes] = [keyed(stages, "stage", "name"), keyed(boxes, "box", "id")];
  for (const { key, item } of frames.values()) graph.setNode(key, { width: item.width, height: 2 * HEADING });
  for (const { key, item: box } of nodes.values()) {
    const frame = frames.get(box.stage);
    // A stage's first box is as wide as its heading.
    const least = frame && !graph.children(frame.key).length ? frame.item.width - SPACING.ranksep : 0;
    graph.setNode(key, { width: Math.max(box.width, least), height: box.height + HEADING });
    if (frame) graph.setParent(key, frame.key);
  }
  const links = edges.map((edge, i) => {
    const link = { width: edge.labelWidth, height: edge.labelWidth && 20, labelpos: "c" };
    if (edge.start !== edge.end) graph.setEdge(nodes.get(edge.start).key, nodes.get(edge.end).key, link, `edge${i}`);
    return link;
  });

  dagre.layout(graph);

  for (const { key, item: stage } of frames.values()) {
    const { x, y, width, height } = graph.node(key);
    Object.assign(stage, { x: x - width / 2, y, width, height });
  }
  for (const { key, item: box } of nodes.values()) {
    const { x, y } = graph.node(key);
    Object.assign(box, { x: x - box.width / 2, y: y + HEADING / 2 });
  }
  edges.forEach((edge, i) => {
    const [from, to, link] = [nodes.get(edge.start).item, nodes.get(edge.end).item, links[i]];
    const between = link.points?.slice(1, -1).map(({ x, y }) => [x, y + HEADING / 2]);
    const points = from.x < to.x ? [[from.x + from.width, from.y], ...between, [to.x, to.y]] : null;
    Object.assign(edge, { from, to, points, label: link.x === undefined ? null : { x: link.x, y: link.y + HEADING / 2 } });
  });
  return graph.graph();
}
