// Rows as a table.
import { html } from "./dom.js";

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));

export const asNumber = (value) => Number(value?.rawJSON ?? value);

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const cell = (value) => html("td", { class: value === null ? "faint" : isNumber(value) ? "number" : "" }, asText(value));

// `body` has the `tr` elements.
export function table(columns, body) {
  const kindOf = (i) => (body.some((row) => row.cells[i]?.className === "number") ? { class: "number" } : {});
  const head = html("tr", {}, ...columns.map((name, i) => html("th", kindOf(i), name)));
  return html("table", { class: "rows" }, html("thead", {}, head), html("tbody", {}, ...body));
}

export const plainTable = ({ columns, rows }) => table(columns, rows.map((row) => html("tr", {}, ...row.map(cell))));
