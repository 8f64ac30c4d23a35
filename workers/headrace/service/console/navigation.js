// Ways to a node without a pointer: the arrow keys, and the search box.
import { byId, setText } from "./dom.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function middle(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [left + width / 2, top + height / 2];
}

// The nearest element that way. One that lies off to the side counts as further.
function nearest(start, elements, [wayX, wayY]) {
  const [startX, startY] = middle(start);
  const distances = elements.map((element) => {
    const [x, y] = middle(element);
    const [along, across] = [(x - startX) * wayX + (y - startY) * wayY, (x - startX) * wayY + (y - startY) * wayX];
    return along > 1 && element.offsetParent ? along + 3 * Math.abs(across) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? elements[distances.indexOf(least)] : start;
}

// The graph is one stop for the Tab key, and the arrows move within it.
export function setUpArrows(canvas, elements) {
  if (elements.length) elements[0].tabIndex = 0;
  canvas.addEventListener("focusin", ({ target }) => {
    if (!target.matches(".vertex")) return;
    for (const element of elements) element.tabIndex = element === target ? 0 : -1;
  });
  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(DIRECTIONS, event.key) || event.altKey) return;
    event.preventDefault();
    const way = DIRECTIONS[event.key];
    // A stage's heading lies above its boxes, and is no stop on the way along a line.
    nearest(event.target, elements.filter((element) => way[1] || element.matches(".vertex")), way).focus();
  });
}

// Finds by a part of the name, or by a field's whole name. Enter goes to each match in turn.
export function setUpSearch(nodes, sheet, goTo) {
  const [input, told] = [byId("search"), byId("found")];
  let [matches, turn] = [[], -1];
  input.addEventListener("input", () => {
    const text = input.value.trim().toLowerCase();
    const tests = [
      (node) => node.name.toLowerCase() === text,
      (node) => node.name.toLowerCase().includes(text),
      (node) => node.fields.some((field) => field.name.toLowerCase() === text),
    ];
    [matches, turn] = [text ? [...new Set(tests.flatMap((test) => nodes.filter(test)))] : [], -1];
    sheet.classList.toggle("searching", Boolean(text));
    for (const node of nodes) node.element.classList.toggle("match", matches.includes(node));
    setText(told, text ? `${matches.length || "none"} found` : "");
  });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !matches.length) return;
    turn = (event.shiftKey ? Math.max(turn, 0) + matches.length - 1 : turn + 1) % matches.length;
    setText(told, `${turn + 1} of ${matches.length}`);
    goTo(matches[turn]);
  });
}
