// The workers, and the slots that they run.
import { byId, html, show, withCode } from "./dom.js";
import { count, duration, rate } from "./numbers.js";

const OWNER_COLOURS = 5;

const number = (text) => html("td", { class: "number" }, text);

const hotKey = ({ stage, key, share }) => html("p", { class: "hot" }, html("kbd", {}, key), ` has ${Math.round(100 * share)}% of stage ${stage}`);

function slotFigures(slot, hotKeys, nowMs) {
  if (!slot.waits) return [html("td", { class: "faint", colspan: 5 }, "no figures")];
  const waits =
    slot.restored == null
      ? slot.waits.map((why) => html("p", {}, ...withCode(why)))
      : ["Its state is being restored ", html("progress", { value: slot.restored })];
  const hot = hotKeys.filter((each) => each.slot === slot.slot).map(hotKey);
  return [
    number(count(slot.lag_records)),
    number(slot.event_time_ms == null ? "–" : duration(nowMs - slot.event_time_ms)),
    number(slot.state_entries == null ? "unknown" : count(slot.state_entries)),
    html("td", { class: "faint" }, ...(hot.length ? hot : ["–"])),
    html("td", { class: "prose faint" }, ...(waits.length ? waits : ["–"])),
  ];
}

export function showSlots({ workers, slots, hot_keys: hotKeys, now_ms: nowMs }) {
  const names = [...new Set([...workers.map((each) => each.worker), ...slots.map((slot) => slot.owner)])].filter(Boolean).sort();
  const owner = (name, ...more) => {
    const colour = name ? `owner-${names.indexOf(name) % OWNER_COLOURS}` : "unknown";
    return html("td", {}, html("span", { class: `owner ${colour}` }, name || "not heard from"), ...more);
  };
  const worker = (each) =>
    html(
      "tr",
      {},
      owner(each.worker, each.local && html("span", { class: "tag" }, "serves this page")),
      html("td", {}, each.phase),
      number(count(slots.filter((slot) => slot.owner === each.worker).length)),
      number(rate(each.in_per_s)),
      number(count(each.rebalances)),
    );
  const slot = (each) => html("tr", {}, html("td", {}, String(each.slot)), owner(each.owner), ...slotFigures(each, hotKeys, nowMs));
  show(byId("workers").tBodies[0], workers.toSorted((a, b) => a.worker.localeCompare(b.worker)).map(worker));
  show(byId("slot-table").tBodies[0], slots.map(slot));
}
