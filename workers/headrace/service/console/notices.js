// The app's phase, and the lines above the tiles: whatever holds it up or needs a person.
import { byId, html, note, setText, show } from "./dom.js";
import { duration, plural } from "./numbers.js";

const MOST_NAMED = 3;

function showPhase(phase) {
  setText(byId("phase"), phase);
  byId("phase").className = `pill ${phase}`;
  document.body.classList.toggle("stale", phase === "unreachable");
}

export function showUnreachable(error) {
  showPhase("unreachable");
  show(byId("problems"), [note("bad", `This worker does not answer: ${error.message}`)]);
}

function phaseOf({ workers, stalls, backfill }) {
  const unready = workers.find((worker) => worker.phase !== "running");
  if (unready) return unready.phase;
  if (stalls.length || workers.some((worker) => worker.problem)) return "stalled";
  return backfill ? "catching up" : "running";
}

function failing(nodes, figures) {
  const names = nodes.filter((node) => figures.nodes[node.id].failing).map((node) => `\`${node.name}\``);
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return names.length ? `Failing: the latest rows of ${names.slice(0, MOST_NAMED).join(", ")}${more} became dead letters.` : null;
}

function showBackfill(backfill) {
  byId("backfill").hidden = !backfill;
  if (!backfill) return;
  byId("backfill").querySelector("progress").value = backfill.fraction;
  setText(byId("backfill").querySelector("span"), backfill.sentence);
}

export function showNotices(figures, nodes) {
  const { workers, slots, stalls, missing } = figures;
  showPhase(phaseOf(figures));
  const scope = `${plural(workers.length, "worker")} · ${plural(slots.length, "slot")}`;
  setText(byId("share"), missing ? `Part of the app · ${scope}` : `Whole app · ${scope}`);

  // Several workers often meet the same fault, and a stall tells more of it than the pause that it began as.
  const stalled = new Map(stalls.map((stall) => [stall.message, stall]));
  const explained = new Set(stalls.map((stall) => stall.worker));
  const problems = new Set(workers.filter((worker) => !explained.has(worker.worker)).map((worker) => worker.problem));
  const since = (stall) => html("span", { class: "since", "aria-hidden": true }, `for ${duration(figures.now_ms - stall.since_ms)}`);
  show(byId("problems"), [
    ...[...stalled.values()].map((stall) => note("bad", stall.message, since(stall))),
    ...[...problems, failing(nodes, figures)].map((text) => text && note("bad", text)),
    missing && note("warn", missing),
  ]);
  showBackfill(figures.backfill);
}
