// The row of figures, each over a line of its last minute.
import { byId, html, svg } from "./dom.js";
import { bytes, count, duration, perSecond, sum } from "./numbers.js";

const POINTS = 60;
const [WIDTH, HEIGHT] = [200, 30];

const TILES = [
  ["Events in", perSecond, (history) => history.rate("events_in")],
  ["Rows out", perSecond, (history) => history.rate("events_out")],
  ["Lag", count, (history) => history.lag()],
  ["End-to-end latency", duration, (history) => history.meanMs("end_to_end_latency")],
  ["State in Redis", bytes, ({ latest }) => sum(latest.slots.map((slot) => slot.state_bytes ?? 0))],
  ["Dead letters", count, ({ latest }) => sum(Object.values(latest.dead_letters))],
];

function drawTile([label, write, read]) {
  const figure = html("strong", {}, "–");
  const [area, line] = [svg("polygon"), svg("polyline")];
  const chart = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" }, area, line);
  byId("tiles").append(html("div", { class: "card tile" }, html("h2", {}, label), figure, chart));
  let values = [];

  return (history) => {
    const value = read(history);
    figure.textContent = value == null ? "–" : write(value);
    if (value == null) return;
    values = [...values.slice(1 - POINTS), value];
    if (values.length < 2) return;
    const highest = Math.max(...values) || 1;
    const points = values.map((each, i) => [(WIDTH * i) / (values.length - 1), HEIGHT - 1 - ((HEIGHT - 4) * each) / highest]);
    line.setAttribute("points", points.join(" "));
    area.setAttribute("points", [[0, HEIGHT], ...points, [WIDTH, HEIGHT]].join(" "));
  };
}

// Returns the function that takes each new poll.
export function drawTiles() {
  const tiles = TILES.map(drawTile);
  return (history) => tiles.forEach((update) => update(history));
}
