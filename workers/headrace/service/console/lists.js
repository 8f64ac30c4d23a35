// The slots and the dead letters.
import { byId, html, show, withCode } from "./dom.js";
import { count, duration, sum } from "./numbers.js";

const OWNER_COLOURS = 5;

const cell = (text) => html("td", { class: "number" }, text);

function slotFigures(slot, nowMs) {
  if (!slot.local) return [html("td", { class: "faint elsewhere", colspan: 4 }, slot.owner ? "on another worker" : "")];
  if (slot.restoring) {
    const progress = html("progress", { value: slot.restored_records, max: Math.max(slot.restore_total_records, 1) });
    return [html("td", { class: "elsewhere", colspan: 4 }, "restoring ", progress)];
  }
  const holders = new Set(slot.inputs.filter((input) => input.holds_time).map((input) => input.stream ?? "a shuffle"));
  return [
    cell(count(sum(slot.inputs.map((input) => input.lag_records)))),
    cell(slot.event_time_ms == null ? "–" : duration(nowMs - slot.event_time_ms)),
    cell(count(slot.state_entries)),
    html("td", { class: "faint" }, [...holders].join(", ") || "–"),
  ];
}

export function showSlots({ slots, now_ms: nowMs, rebalances }) {
  const owners = [...new Set(slots.map((slot) => slot.owner))].filter(Boolean).sort();
  const rows = slots.map((slot) => {
    const colour = slot.owner ? `owner-${owners.indexOf(slot.owner) % OWNER_COLOURS}` : "unknown";
    const owner = html("td", {}, html("span", { class: `owner ${colour}` }, slot.owner ?? "not heard from"));
    return html("tr", {}, html("td", {}, String(slot.slot)), owner, ...slotFigures(slot, nowMs));
  });
  show(byId("slots").tBodies[0], rows);
  byId("slots-note").textContent = `${plural(owners.length, "owner")} · ${plural(rebalances, "rebalance")}`;
}

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function deadLetter(note) {
  const place = note.topic == null ? note.stream : `${note.topic} · partition ${note.partition} · offset ${note.offset}`;
  const time = html("time", {}, new Date(note.at_ms).toLocaleTimeString("en-GB"));
  return html(
    "li",
    {},
    html("div", {}, html("span", { class: "cause" }, note.cause), html("span", { class: "faint" }, place), time),
    html("p", {}, ...withCode(note.error)),
    html("code", {}, note.preview),
  );
}

export function showDeadLetters(notes, byCause) {
  const none = html("li", { class: "empty" }, "None since this worker started.");
  show(byId("dead-letters"), notes.length ? notes.map(deadLetter) : [none]);
  byId("causes").textContent = Object.entries(byCause).map(([cause, number]) => `${cause} ${count(number)}`).join(" · ");
}
