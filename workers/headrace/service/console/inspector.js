// The panel beside the graph: all about the node or stage that is picked.
import { getSamples, repeat, runQuery } from "./api.js";
import { familyOf, stageMode } from "./boxes.js";
import { byId, counted, html, note, setText, show, withCode } from "./dom.js";
import { clockTime, count, dateAndTime, duration, plural, rate } from "./numbers.js";
import { asNumber, cell, plainTable, table } from "./rows.js";

const SAMPLES_MS = 1500;
const SHOWN_ROWS = 10;
const WORDS = "insert|into|select|from|where|join|left|right|full|outer|on|as|group|order|by|having|window|update|delete|set|or|and|not|every|within|per|limit|create|aggregation|aggregate|case|when|then|else|end|with|over|partition";
const TOKENS = new RegExp(`('[^']*'|--.*|\\b(?:${WORDS})\\b)`, "i");

const part = (title, ...children) => html("section", {}, html("h3", {}, title), ...children);
const prose = (text) => html("p", {}, ...withCode(text));
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

function highlighted(sql) {
  const kindOf = (token) => (token.startsWith("'") ? "text" : token.startsWith("--") ? "faint" : "word");
  return html("pre", { class: "sql" }, ...sql.split(TOKENS).map((piece, i) => (i % 2 ? html("span", { class: kindOf(piece) }, piece) : piece)));
}

const growthOf = (stages, test) =>
  stages.flatMap((stage) => stage.unbounded.filter(test)).map(({ name, cause }) => note("warn", `\`${name}\` grows without bound: it ${cause}.`));

function aboutStage(stage) {
  const why = prose(`${sentence(stageMode(stage))} ${sentence(stage.reason)}`);
  return [part("How it runs", why, ...growthOf([stage], () => true))];
}

function aboutNode(node, stages, rows) {
  const query = stages.flatMap((stage) => stage.queries).find((each) => each.name === node.name);
  const ends = stages.flatMap((stage) => [...stage.inputs, ...stage.outputs]).filter((end) => end.stream === node.name);
  const topics = [...new Set(ends.flatMap((end) => end.topics))];
  const field = ({ name, type }) => html("li", {}, name, " ", html("span", { class: "faint" }, type));
  return [
    node.sql && part(`SQL · line ${node.line}`, highlighted(node.sql)),
    query && part("Emits", prose(sentence(query.emits))),
    topics.length > 0 && part(topics.length > 1 ? "Topics" : "Topic", html("p", {}, html("kbd", {}, topics.join(", ")))),
    part("Fields", html("ul", { class: "fields" }, ...node.fields.map(field))),
    rows,
    ...growthOf(stages, (growth) => growth.name === node.name),
  ];
}

function figuresOf(node, { figures: all, letters }, openLetters) {
  const figures = all.nodes[node.id];
  const figure = (label, text) => html("div", {}, html("dt", {}, label), html("dd", {}, text));
  const label = figures.in_per_s != null ? "Out" : node.statement ? "Written" : "Rows";
  const rejected = counted(letters?.nodes ?? {}, node.name);
  const silentMs = all.now_ms - figures.last_ms;
  return [
    html(
      "dl",
      {},
      figures.in_per_s != null && figure("In", rate(figures.in_per_s)),
      figure(label, rate(figures.out_per_s)),
      node.kind === "source" && figure("Lag", count(figures.lag_records)),
      figure("Last row", figures.last_ms ? (silentMs < 3000 ? "now" : `${duration(silentMs)} ago`) : "none yet"),
    ),
    figures.failing && note("bad", "Failing: its latest rows became dead letters."),
    rejected > 0 && html("button", { class: "link bad", onclick: () => openLetters(node) }, `See its ${plural(rejected, "dead letter")}`),
    ...(figures.waits ?? []).map((why) => note("warn", why)),
  ];
}

async function sampleRows(node) {
  if (node.statement) {
    const { columns, rows } = await runQuery(node.statement.replace(/\d+$/, SHOWN_ROWS));
    return rows.length ? plainTable({ columns, rows }) : html("p", { class: "empty" }, "It holds no rows.");
  }
  const { rows, from_topic: isFromTopic } = await getSamples(node.id);
  const none = isFromTopic ? "Its topic is empty." : "Waiting for its next row. Rows are sampled while a console is open.";
  const row = ({ time_ms: ms, values, error }) =>
    html(
      "tr",
      {},
      ...(values?.map(cell) ?? [html("td", { class: "bad", colspan: node.fields.length }, ...withCode(error))]),
      html("td", { class: "faint", title: dateAndTime(asNumber(ms)) }, clockTime(asNumber(ms))),
    );
  return rows.length ? table([...node.fields.map((field) => field.name), "event time"], rows.map(row)) : html("p", { class: "empty" }, none);
}

export function setUpInspector(stages, known, { close, openRows, openLetters }) {
  const [panel, live] = [byId("detail"), byId("detail-figures")];
  let picked = null;
  byId("close").addEventListener("click", close);

  function rowsOf(node) {
    const rows = html("div", { class: "samples scroll", tabindex: 0, role: "group", "aria-label": "Sample rows" }, html("p", { class: "empty" }, "Reading…"));
    repeat(SAMPLES_MS, async () => {
      if (picked !== node) return false;
      // They hold still while they are read.
      if (byId("topology-panel").hidden || (rows.querySelector("table") && rows.matches(":hover, :focus"))) return;
      show(rows, [await sampleRows(node).catch((error) => html("pre", { class: "error" }, error.message))]);
    });
    const all = node.statement && html("button", { class: "link", onclick: () => openRows(node) }, "Open as a live table or plot");
    return part(node.statement ? "Stored rows" : "Latest rows", rows, all);
  }

  function update() {
    show(live, picked?.id && known.figures ? figuresOf(picked, known, openLetters) : []);
  }

  function showItem(item) {
    if (item === picked) return;
    picked = item;
    panel.hidden = !item;
    if (!item) return;
    setText(byId("detail-name"), item.name);
    setText(byId("detail-kind"), item.id ? `${item.about}${item.partition ? ` in ${item.partition}` : ""}` : "stage");
    byId("detail-kind").className = `kind ${item.id ? familyOf(item) : "query"}`;
    byId("detail-parts").replaceChildren(...(item.id ? aboutNode(item, stages, rowsOf(item)) : aboutStage(item)).filter(Boolean));
    live.replaceChildren();
    panel.scrollTop = 0;
    update();
  }

  return { show: showItem, update };
}
