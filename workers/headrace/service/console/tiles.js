// The row of figures for the whole app, each over a line of its last minute.
import { byId, html, setText, svg } from "./dom.js";
import { bytes, count, duration, rate } from "./numbers.js";

const [WIDTH, HEIGHT] = [200, 24];

const latest = (name, write) => ({ figures }) => {
  const value = figures.trends[name].at(-1);
  return { text: value == null ? "–" : write(value) };
};

function state(known) {
  const why = known.figures.state_unknown;
  return why ? { text: "Unknown", why } : latest("state_bytes", bytes)(known);
}

function deadLetters({ letters }) {
  if (!letters) return { text: "–" };
  return letters.error ? { text: "Unknown", why: letters.error } : { text: lettersCount(letters) };
}

export const lettersCount = (letters) => `${count(letters.count)}${letters.is_partial ? "+" : ""}`;

const TILES = [
  ["Events in", "in_per_s", latest("in_per_s", rate)],
  ["Rows out", "out_per_s", latest("out_per_s", rate)],
  ["Lag", "lag_records", latest("lag_records", count)],
  ["Latency", "latency_ms", latest("latency_ms", duration)],
  ["State", "state_bytes", state],
  ["Dead letters", "rejected_per_s", deadLetters],
];

function drawTile([label, trend, read]) {
  const [figure, reason] = [html("strong", {}, "–"), html("p")];
  const [area, line] = [svg("polygon"), svg("polyline")];
  const chart = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true }, area, line);
  const tile = html("div", { class: `card tile ${trend}` }, html("h2", {}, label), figure, reason, chart);
  byId("tiles").append(tile);

  return (known) => {
    const { text, why = "" } = read(known);
    setText(figure, text);
    setText(reason, (reason.title = why));
    tile.classList.toggle("unknown", Boolean(why));
    const values = known.figures.trends[trend].filter((value) => value != null);
    if (values.length < 2) return;
    const highest = Math.max(...values) || 1;
    const points = values.map((each, i) => [(WIDTH * i) / (values.length - 1), HEIGHT - 1 - ((HEIGHT - 4) * each) / highest]);
    line.setAttribute("points", points.join(" "));
    area.setAttribute("points", [[0, HEIGHT], ...points, [WIDTH, HEIGHT]].join(" "));
  };
}

// Returns the function that takes what is known.
export function drawTiles() {
  const tiles = TILES.map(drawTile);
  return (known) => tiles.forEach((update) => update(known));
}
