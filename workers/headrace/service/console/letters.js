// The dead letters of the whole app. The list changes only when its reader asks.
import { getLetters } from "./api.js";
import { byId, html, setText, show, withCode } from "./dom.js";
import { count, dateAndTime, plural } from "./numbers.js";
import { lettersCount } from "./tiles.js";

const PAGE = 25;
const TYPING_MS = 300;
// A request searches for about a second. After this many, the reader decides whether to go on.
const REQUESTS_A_PAGE = 8;

function item(letter) {
  const place = letter.topic && `${letter.topic} · partition ${letter.partition} · offset ${letter.offset}`;
  const where = letter.query ? ["query ", html("b", {}, letter.query), ` on ${letter.stream}`] : [html("b", {}, letter.stream ?? "")];
  const time = html("time", {}, dateAndTime(letter.at_ms));
  return html(
    "li",
    {},
    html("div", {}, html("span", { class: "cause" }, letter.cause), html("span", {}, ...where), time),
    html("p", {}, ...withCode(letter.error ?? "")),
    html("code", {}, letter.preview),
    html("p", { class: "faint place" }, [`letter ${letter.letter}`, place].filter(Boolean).join(" · ")),
  );
}

// Options are added and never taken away, so that a choice is never lost.
function offer(select, names) {
  const offered = new Set([...select.options].map((option) => option.value));
  select.append(...names.filter((name) => !offered.has(name)).map((name) => html("option", { value: name }, name)));
}

export function setUpLetters() {
  const [form, list, older, newer, latest] = ["letter-filter", "dead-letters", "older", "newer", "latest"].map(byId);
  // The `before` of each page up to the one shown, and of the next.
  let [starts, next] = [[], null];
  // The newest letter that the topic has, and that it had when the first page was read.
  let [newest, newestRead] = [null, null];
  let [loading, typing] = [null, null];

  function filter() {
    const { since, until, ...rest } = Object.fromEntries(new FormData(form));
    const all = { ...rest, since_ms: since && Date.parse(since), until_ms: until && Date.parse(until) + 59_999 };
    return Object.fromEntries(Object.entries(all).filter(([, value]) => value));
  }

  function tell(text) {
    setText(byId("letters-note"), text);
    // Unlike `disabled`, this keeps the focus on a button that has reached the last page.
    newer.setAttribute("aria-disabled", starts.length < 2);
    older.setAttribute("aria-disabled", next == null);
    latest.classList.toggle("offered", newest > newestRead || (newest != null && newestRead == null));
  }

  async function load(pages) {
    const mine = (loading = {});
    let [found, before] = [[], pages.at(-1)];
    setText(byId("letters-note"), "Searching…");
    if (before == null) newestRead = newest;
    try {
      for (let asked = 0; !asked || (asked < REQUESTS_A_PAGE && before != null && found.length < PAGE); asked++) {
        const page = await getLetters({ ...filter(), limit: PAGE - found.length, ...(before != null && { before }) });
        if (mine !== loading) return;
        [found, before] = [[...found, ...page.letters], page.before];
      }
    } catch (error) {
      if (mine === loading) show(list, [html("li", { class: "error" }, error.message)]);
      return tell("");
    }
    // The first page is pinned to its first letter, so that it is the same on the way back.
    if (pages.at(-1) == null && found.length) [pages, newestRead] = [[found[0].letter + 1], Math.max(newestRead, found[0].letter)];
    [starts, next] = [pages, before];
    const isFiltered = Object.keys(filter()).length > 0;
    const none = next != null ? "None so far. Older goes on searching." : isFiltered ? "No letter fits." : "No dead letters. Every record was used.";
    list.replaceChildren(...(found.length ? found.map(item) : [html("li", { class: "empty" }, none)]));
    list.scrollTop = 0;
    tell(found.length ? `Page ${count(starts.length)} · ${plural(found.length, "letter")}` : "");
  }

  const loadFirst = () => load([null]);
  form.addEventListener("submit", (event) => (event.preventDefault(), loadFirst()));
  form.addEventListener("input", () => (clearTimeout(typing), (typing = setTimeout(loadFirst, TYPING_MS))));
  older.addEventListener("click", () => next != null && load([...starts, next]));
  newer.addEventListener("click", () => starts.length > 1 && load(starts.slice(0, -1)));
  latest.addEventListener("click", () => (list.focus(), loadFirst()));

  return {
    open: loadFirst,
    choose(node) {
      form.reset();
      offer(form.elements.node, [node.name]);
      form.elements.node.value = node.name;
    },
    update(counts) {
      if (counts.error) return;
      setText(byId("letters-count"), counts.count ? lettersCount(counts) : "");
      offer(form.elements.cause, Object.keys(counts.causes));
      offer(form.elements.node, Object.keys(counts.nodes));
      if (counts.newest === newest) return;
      newest = counts.newest;
      // With nothing in it to read, the list may as well fill.
      if (!byId("letters-panel").hidden && list.querySelector(".empty, .error") && next == null) loadFirst();
      else tell(byId("letters-note").textContent);
    },
  };
}
