// The box for read-only queries.
import { call } from "./api.js";
import { byId, html, withCode } from "./dom.js";
import { plural } from "./lists.js";

function cell(value) {
  if (value === null) return html("td", { class: "faint" }, "null");
  if (typeof value === "string") return html("td", {}, value);
  return html("td", typeof value === "number" || JSON.isRawJSON?.(value) ? { class: "number" } : {}, JSON.stringify(value));
}

function table({ columns, rows, truncated }) {
  const body = rows.map((row) => html("tr", {}, ...row.map(cell)));
  const kindOf = (i) => (body.some((row) => row.cells[i].className === "number") ? { class: "number" } : {});
  const head = html("tr", {}, ...columns.map((name, i) => html("th", kindOf(i), name)));
  const size = truncated ? `The first ${plural(rows.length, "row")}. \`headrace query\` prints them all.` : plural(rows.length, "row");
  return [
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, ...body))),
    html("p", { class: "faint" }, ...withCode(size)),
  ];
}

const example = ({ name, kind }) =>
  `select * from ${name} ${kind === "aggregation" ? "within 0L, 9000000000000L per 'days' " : ""}limit 10`;

export function setUpQuery({ vertices }) {
  const [form, statement, answer] = [byId("ask"), byId("statement"), byId("answer")];
  const button = form.querySelector("button");
  const stores = vertices.filter((vertex) => ["table", "view", "window", "aggregation"].includes(vertex.kind));
  form.hidden = !stores.length;
  statement.placeholder = stores.length ? example(stores[0]) : "";
  byId("queryable").textContent = stores.length
    ? `read-only, over all slots · ${stores.map((store) => store.name).join(", ")}`
    : "this topology has no table, view, named window or aggregation";

  statement.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) button.click();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      answer.replaceChildren(...table(await call("query", { query: statement.value })));
    } catch (error) {
      answer.replaceChildren(html("pre", { class: "error" }, error.message));
    } finally {
      button.disabled = false;
    }
  });
}
