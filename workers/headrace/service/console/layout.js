// Places a topology. Each stage is laid out by itself, with a port on its rim for each line that crosses it, and then
// stands as one box among the streams outside. So no stage's frame covers what is not its own.
import { backLinks, layOut } from "./layers.js";

const INSIDE = { gapX: 40, gapY: 26 };
const OUTSIDE = { gapX: 72, gapY: 26 };
const HEADING = 46;
const RIM = 20;

function port(stage, pin, far) {
  const key = `${pin} ${far.id}`;
  if (!stage.ports.has(key)) stage.ports.set(key, { width: 0, height: 0, pin });
  return stage.ports.get(key);
}

function layOutStage(stage) {
  // A port of no use on each side gives a stage that nothing enters or leaves the same margins.
  const pins = new Set([...stage.ports.values()].map((each) => each.pin));
  const spare = ["first", "last"].filter((pin) => !pins.has(pin)).map((pin) => ({ width: 0, height: 0, pin }));
  const boxes = [...stage.ports.values(), ...spare, ...stage.boxes];
  const back = backLinks(boxes, stage.links);
  const size = layOut(boxes, stage.links.filter((link) => !back.has(link)), INSIDE.gapX, INSIDE.gapY);
  stage.width = Math.max(size.width, stage.width);
  stage.height = size.height + HEADING + RIM;
  stage.parts = [...boxes, ...stage.links.flatMap((link) => link.via ?? [])];
  for (const box of stage.parts) {
    box.y += HEADING - stage.height / 2;
    if (box.pin === "last") box.x = box.right = stage.width;
  }
}

// The points that a line passes, or null if one of its links runs backwards.
function route(links) {
  if (!links.every((link) => link.via)) return null;
  return links.flatMap((link) => {
    const [start, end] = [link.fromPort ?? link.from, link.toPort ?? link.to];
    const between = link.via.flatMap((box) => [[box.x, box.y], [box.right, box.y]]);
    const clear = start.right > start.x + start.width ? [[start.right, start.y]] : [];
    const straight = link.to.lead ? [[end.x - link.to.lead, end.y]] : [];
    return [[start.x + start.width, start.y], ...clear, ...between, ...straight, [end.x, end.y]];
  });
}

// `boxes` are {id, stage, width, height} and `stages` are {name, width, lead}: the room for its heading and for its
// shuffles' labels. Both are given their places.
// Each edge gets `from`, `to`, `points` and `gate`, the point where it enters a stage.
export function place(boxes, edges, stages) {
  const stageNamed = new Map(stages.map((stage) => [stage.name, stage]));
  const boxWithId = new Map(boxes.map((box) => [box.id, box]));
  const outermost = (box) => stageNamed.get(box.stage) ?? box;
  for (const stage of stages) {
    Object.assign(stage, { boxes: boxes.filter((box) => box.stage === stage.name), links: [], ports: new Map() });
  }

  const crossings = new Map();
  for (const edge of edges) {
    const [from, to] = [boxWithId.get(edge.start), boxWithId.get(edge.end)];
    Object.assign(edge, { from, to });
    const [source, target] = [outermost(from), outermost(to)];
    if (source === target) {
      edge.links = [{ from, to }];
      source.links?.push(...edge.links);
      continue;
    }
    const fromPort = source.ports && port(source, "last", to);
    const toPort = target.ports && port(target, "first", from);
    // All the edges from one stream into one stage share a line as far as its rim.
    const key = JSON.stringify([fromPort ? source.name : from.id, toPort ? target.name : to.id, fromPort && to.id, toPort && from.id]);
    if (!crossings.has(key)) crossings.set(key, { from: source, to: target, fromPort, toPort });
    const leaving = fromPort && { from, to: fromPort };
    const entering = toPort && { from: toPort, to };
    source.links?.push(leaving);
    target.links?.push(entering);
    Object.assign(edge, { links: [leaving, crossings.get(key), entering].filter(Boolean), gate: toPort });
  }

  stages.forEach(layOutStage);
  const outer = [...new Set([...boxes.map(outermost), ...stages])];
  const links = [...crossings.values()];
  for (const link of links) Object.assign(link, { fromDy: link.fromPort?.y, toDy: link.toPort?.y });
  const back = backLinks(outer, links);
  const size = layOut(outer, links.filter((link) => !back.has(link)), OUTSIDE.gapX, OUTSIDE.gapY);
  for (const stage of stages) {
    for (const box of stage.parts) Object.assign(box, { x: box.x + stage.x, right: box.right + stage.x, y: box.y + stage.y });
  }
  for (const edge of edges) edge.points = route(edge.links);
  return size;
}
