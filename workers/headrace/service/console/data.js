// The Data panel: a read-only statement, and its answer as a table or a plot that follows the state.
import { repeat, runQuery } from "./api.js";
import { byId, html, setText, show } from "./dom.js";
import { clockTime, plural } from "./numbers.js";
import { plot, roles } from "./plot.js";
import { plainTable } from "./rows.js";

const LIVE_MS = 2000;
const KEPT_ANSWERS = 300;

export function setUpData(nodes) {
  const [form, statement, shown, column] = ["ask", "statement", "answer", "plotted"].map(byId);
  const stores = nodes.filter((node) => node.statement).sort((a, b) => (b.kind === "view") - (a.kind === "view"));
  // The statement that was last run, its latest answer, and its earlier answers of one row.
  let running = null;

  // The rows below go on refreshing while another statement is typed, and must not pass for its answer.
  function labelAnswer() {
    const isEdited = running && statement.value.trim() !== running.text.trim();
    setText(byId("edited"), isEdited ? "Not run yet: press Ctrl+Enter." : "");
  }

  function showAnswer() {
    const { answer, history } = running;
    const { numbers } = roles(answer);
    const isPlot = byId("as-plot").checked;
    const chosen = numbers.find((i) => answer.columns[i] === column.value) ?? numbers.at(-1);
    show(column, numbers.map((i) => html("option", { value: answer.columns[i] }, answer.columns[i])));
    if (column.value !== answer.columns[chosen]) column.value = answer.columns[chosen];
    column.hidden = !isPlot || numbers.length < 2;
    const nothing = html("p", { class: "empty" }, answer.rows.length ? "A plot needs a column of numbers." : "There are no rows to plot.");
    show(shown, [isPlot ? (numbers.length ? plot(answer, chosen, history, shown) : nothing) : plainTable(answer)]);
  }

  async function refresh(mine) {
    try {
      const answer = await runQuery(mine.text);
      if (mine !== running) return;
      const totals = answer.rows.length === 1 ? [[Date.now(), answer.rows[0]]] : [];
      Object.assign(mine, { answer, history: [...mine.history, ...totals].slice(-KEPT_ANSWERS) });
      const size = answer.truncated ? `The first ${plural(answer.rows.length, "row")}` : plural(answer.rows.length, "row");
      setText(byId("answer-note"), `${size} · ${clockTime(Date.now())}`);
      showAnswer();
    } catch (error) {
      if (mine !== running) return;
      mine.answer = null;
      setText(byId("answer-note"), "");
      show(shown, [html("pre", { class: "error", role: "alert" }, error.message)]);
    }
  }

  function run() {
    const mine = (running = { text: statement.value, answer: null, history: [] });
    let isFirst = true;
    for (const [i, button] of [...byId("stores").children].entries()) button.setAttribute("aria-pressed", stores[i].statement === mine.text);
    setText(byId("answer-note"), "Running…");
    setText(byId("answered-statement"), mine.text);
    labelAnswer();
    show(shown, []);
    repeat(LIVE_MS, async () => {
      if (mine !== running) return false;
      if (isFirst || (byId("live").checked && !byId("data-panel").hidden)) await refresh(mine);
      isFirst = false;
    });
  }

  function choose(node) {
    statement.value = node.statement;
    run();
  }

  const button = (node) => html("button", { type: "button", onclick: () => choose(node) }, node.name, html("span", { class: "faint" }, node.about));
  byId("stores").replaceChildren(...stores.map(button));
  if (!stores.length) {
    const why = "This topology has no table, view, named window or aggregation. To see a stream's rows, pick it in the topology.";
    byId("data-panel").replaceChildren(html("p", { class: "empty" }, why));
    return {};
  }
  statement.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  statement.addEventListener("input", labelAnswer);
  form.addEventListener("submit", (event) => (event.preventDefault(), run()));
  byId("answer-options").addEventListener("change", () => running?.answer && showAnswer());
  return { choose, open: () => running ?? choose(stores[0]) };
}
