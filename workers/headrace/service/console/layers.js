// Lays a directed graph out in columns, left to right.
// A box is {width, height, pin?, lead?}, and gets `x` (its left) and `y` (its middle). `pin` is "first" or "last", and
// `lead` is room to keep free before it.
// A link is {from, to, fromDy?, toDy?}: two boxes, and how far below their middles it attaches. It gets `via`, the
// boxes of no size that carry it past the columns between.
import { sum } from "./numbers.js";

const SWEEPS = 8;

// The links without which there is no cycle.
export function backLinks(boxes, links) {
  const leaving = Map.groupBy(links, (link) => link.from);
  const [open, seen, back] = [new Set(), new Set(), new Set()];
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    open.add(box);
    for (const link of leaving.get(box) ?? []) open.has(link.to) ? back.add(link) : visit(link.to);
    open.delete(box);
  };
  boxes.forEach(visit);
  return back;
}

function assignColumns(boxes, links) {
  const arriving = Map.groupBy(links, (link) => link.to);
  const leaving = Map.groupBy(links, (link) => link.from);
  const columnOf = (box) =>
    (box.column ??= Math.max(box.pin ? 0 : 1, ...(arriving.get(box) ?? []).map((link) => columnOf(link.from) + 1)));
  const last = Math.max(0, ...boxes.filter((box) => !box.pin).map(columnOf)) + 1;
  for (const box of boxes) {
    if (box.pin) box.column = box.pin === "first" ? 0 : last;
  }
  // A box that nothing feeds stands next to what it feeds.
  for (const box of boxes.filter((box) => !box.pin && !arriving.has(box) && leaving.has(box))) {
    box.column = Math.min(...leaving.get(box).map((link) => link.to.column)) - 1;
  }
  return last;
}

// Each box goes as near to the middle of its neighbours as the others in its column allow.
function settle(column, side, gapY) {
  for (const box of column) {
    const pulls = box[side].map(({ other, dy }) => other.y + dy);
    box.wanted = pulls.length ? sum(pulls) / pulls.length : box.y;
  }
  column.sort((a, b) => a.wanted - b.wanted);
  let floor = -Infinity;
  for (const box of column) {
    box.y = Math.max(box.wanted, floor + box.height / 2);
    floor = box.y + box.height / 2 + gapY;
  }
  const pushed = sum(column.map((box) => box.y - box.wanted)) / column.length;
  for (const box of column) box.y -= pushed;
}

// The links must form no cycle. Returns the size of the whole.
export function layOut(boxes, links, gapX, gapY) {
  const last = assignColumns(boxes, links);
  for (const link of links) {
    const length = link.to.column - link.from.column - 1;
    link.via = Array.from({ length }, (_, i) => ({ width: 0, height: 0, column: link.from.column + i + 1 }));
  }
  const all = [...boxes, ...links.flatMap((link) => link.via)];
  for (const box of all) Object.assign(box, { y: 0, before: [], after: [] });
  for (const link of links) {
    const chain = [link.from, ...link.via, link.to];
    chain.slice(1).forEach((box, i) => {
      const dy = (i === 0 ? (link.fromDy ?? 0) : 0) - (box === link.to ? (link.toDy ?? 0) : 0);
      box.before.push({ other: chain[i], dy });
      chain[i].after.push({ other: box, dy: -dy });
    });
  }

  const byColumn = Map.groupBy(all, (box) => box.column);
  const columns = Array.from({ length: last + 1 }, (_, i) => byColumn.get(i)).filter(Boolean);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) settle(column, "after", gapY);
    for (const column of columns) settle(column, "before", gapY);
  }

  const top = Math.min(...all.map((box) => box.y - box.height / 2));
  let x = 0;
  for (const column of columns) {
    x += Math.max(...column.map((box) => box.lead ?? 0));
    const width = Math.max(...column.map((box) => box.width));
    for (const box of column) Object.assign(box, { x, y: box.y - top, right: x + width });
    x += width + gapX;
  }
  return { width: Math.max(0, x - gapX), height: Math.max(0, ...all.map((box) => box.y + box.height / 2)) };
}
