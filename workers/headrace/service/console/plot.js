// An answer as a plot: lines if it has a column of times or is one row of totals, and otherwise bars.
import { html, styled, svg } from "./dom.js";
import { clockTime, dateAndTime } from "./numbers.js";
import { asNumber, asText, isNumber } from "./rows.js";

const MOST_BARS = 50;
const MOST_LINES = 8;
const GRID_LINES = 4;
const MARGINS = { left: 64, right: 24, top: 12, bottom: 28 };
// Whole numbers between these are taken for epoch milliseconds: the years 2001 to 2286.
const EPOCH_MS = [1e12, 1e13];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

function asTime(value) {
  if (typeof value === "string") return /^\d{4}-\d\d-\d\d($|T)/.test(value) ? Date.parse(value) : NaN;
  return asNumber(value) >= EPOCH_MS[0] && asNumber(value) < EPOCH_MS[1] ? asNumber(value) : NaN;
}

// The positions of the column of times or -1, of those that can be plotted, and of those that name a row.
export function roles({ columns, rows }) {
  const all = columns.map((_, i) => i);
  const holds = (i, test) => rows.some((row) => row[i] !== null) && rows.every((row) => row[i] === null || test(row[i]));
  const times = all.filter((i) => holds(i, (value) => !Number.isNaN(asTime(value))));
  const others = all.filter((i) => !times.includes(i));
  const numbers = others.filter((i) => holds(i, isNumber));
  return { time: times[0] ?? -1, numbers, labels: others.filter((i) => !numbers.includes(i)) };
}

function bars(rows, labels, column) {
  const shown = rows.toSorted((a, b) => asNumber(b[column]) - asNumber(a[column])).slice(0, MOST_BARS);
  const values = shown.map((row) => asNumber(row[column]));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const share = (length) => `${(100 * length) / (high - low || 1)}%`;
  const bar = (row, i) => {
    const label = labels.map((at) => asText(row[at])).join(" · ");
    const fill = styled(html("i"), { "margin-left": share(Math.min(0, values[i]) - low), width: share(Math.abs(values[i])) });
    return html("li", {}, html("span", { title: label }, label), html("div", {}, fill), html("b", {}, asText(row[column])));
  };
  const rest = rows.length > shown.length && html("p", { class: "faint" }, `The largest ${MOST_BARS} of these rows.`);
  return html("div", { class: "plot" }, html("ol", { class: "bars" }, ...shown.map(bar)), rest);
}

// Round values that hold zero and all the others.
function gridOf(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (high - low || 1) / GRID_LINES;
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, i) => (first + i) * step);
}

// `series` maps names to lists of [time, value].
function lines(series, width, height) {
  const shown = [...series].sort(([a], [b]) => a.localeCompare(b)).slice(0, MOST_LINES);
  const points = shown.flatMap(([, each]) => each);
  const [times, grid] = [points.map(([ms]) => ms), gridOf(points.map(([, value]) => value))];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const { left, right, top, bottom } = MARGINS;
  const x = (ms) => left + (width - left - right) * (last > first ? (ms - first) / (last - first) : 0.5);
  const y = (value) => height - bottom - ((height - top - bottom) * (value - grid[0])) / (grid.at(-1) - grid[0]);
  const rule = (value) => [
    svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, short.format(value)),
  ];
  const mark = (ms, anchor, write) => svg("text", { x: x(ms), y: height - 8, "text-anchor": anchor }, write(ms));
  const isOneDay = dateAndTime(first).slice(0, 10) === dateAndTime(last).slice(0, 10);
  const marks = last > first ? [mark(first, "start", dateAndTime), mark(last, "end", isOneDay ? clockTime : dateAndTime)] : [mark(first, "middle", dateAndTime)];
  const line = ([name, each], i) => {
    const dot = ([ms, value]) => svg("circle", { cx: x(ms), cy: y(value), r: 3 }, svg("title", {}, `${name} ${dateAndTime(ms)}: ${value}`));
    const path = each.toSorted(([a], [b]) => a - b).map(([ms, value]) => [x(ms), y(value)]);
    return svg("g", { class: `series-${i}` }, svg("polyline", { points: path.join(" ") }), ...each.map(dot));
  };
  const rest = series.size > shown.length && html("li", { class: "stream" }, `${series.size - shown.length} more are left out`);
  const legend = html("ul", { class: "legend" }, ...shown.map(([name], i) => html("li", { class: `series-${i}` }, name)), rest);
  return html("div", { class: "plot" }, legend, svg("svg", { width, height, role: "img", "aria-label": "A plot over time" }, ...grid.flatMap(rule), ...marks, ...shown.map(line)));
}

// `history` has the [time, row] of earlier answers that were one row.
export function plot(answer, column, history, { clientWidth, clientHeight }) {
  const { time, labels } = roles(answer);
  const rows = answer.rows.filter((row) => row[column] !== null && row[time] !== null);
  const isTotal = answer.rows.length === 1 && !labels.length && time < 0;
  // With no text to name a row by, its other numbers do.
  const naming = labels.length ? labels : answer.columns.map((_, i) => i).filter((i) => i !== column && i !== time).slice(0, 1);
  if (!isTotal && time < 0) return bars(rows, naming, column);
  const timed = isTotal ? history.filter(([, row]) => row[column] !== null) : rows.map((row) => [asTime(row[time]), row]);
  const repeats = new Set(timed.map(([ms]) => ms)).size < timed.length;
  const nameOf = (row) => (repeats ? naming : []).map((at) => asText(row[at])).join(" · ") || answer.columns[column];
  const groups = Map.groupBy(timed, ([, row]) => nameOf(row));
  // The latest row of each of many keys is no series.
  if (!isTotal && labels.length && new Set(rows.map((row) => asText(labels.map((at) => row[at])))).size === rows.length) return bars(rows, labels, column);
  const series = new Map([...groups].map(([name, each]) => [name, each.map(([ms, row]) => [ms, asNumber(row[column])])]));
  return lines(series, clientWidth - 32, Math.max(220, clientHeight - 64));
}
