import { call } from "./api.js";
import { byId } from "./dom.js";
import { drawGraph } from "./graph.js";
import { History } from "./history.js";
import { showDeadLetters, showSlots } from "./lists.js";
import { setUpQuery } from "./query.js";
import { drawTiles } from "./tiles.js";

const POLL_MS = 1000;

function showPhase(phase, problem) {
  Object.assign(byId("phase"), { textContent: phase, className: `pill ${phase}` });
  Object.assign(byId("problem"), { textContent: problem ?? "", hidden: !problem });
  document.body.classList.toggle("stale", phase === "unreachable");
}

function showWorkers({ workers, slots }) {
  const worst = workers.find((worker) => worker.problem) ?? workers.find((worker) => !worker.ready) ?? workers[0];
  showPhase(worst.problem && worst.phase === "running" ? "stalled" : worst.phase, worst.problem);
  const here = slots.filter((slot) => slot.local).length;
  byId("share").textContent = `Figures are for this worker: ${here} of ${slots.length} slots`;
}

function drawTopology(topology) {
  document.title = `${topology.name} · Headrace`;
  byId("name").textContent = topology.name;
  byId("description").textContent = topology.description;
  setUpQuery(topology);
  return drawGraph(topology);
}

const history = new History();
const updateTiles = drawTiles();
let updateGraph;
let drawnPlan;

async function poll() {
  const [status, deadLetters] = await Promise.all([call("status"), call("dead-letters")]);
  if (!updateGraph) {
    const topology = await call("topology");
    [drawnPlan, updateGraph] = [topology.digest, drawTopology(topology)];
  }
  // The worker has come back with another topology.
  if (status.topology_digest !== drawnPlan) return location.reload();
  history.add(status);
  showWorkers(status);
  updateTiles(history);
  updateGraph(history);
  showSlots(status);
  showDeadLetters(deadLetters, status.dead_letters);
}

for (;;) {
  await poll().catch((error) => showPhase("unreachable", `The worker does not answer: ${error.message}`));
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
