import { get, repeat } from "./api.js";
import { setUpData } from "./data.js";
import { byId, setText } from "./dom.js";
import { drawGraph } from "./graph.js";
import { setUpInspector } from "./inspector.js";
import { setUpLetters } from "./letters.js";
import { showNotices, showUnreachable } from "./notices.js";
import { showSlots } from "./slots.js";
import { setUpTabs } from "./tabs.js";
import { drawTiles } from "./tiles.js";

const FIGURES_MS = 1000;
const LETTERS_MS = 2000;

// The latest answers. `letters` is null until the topic has been read, and has `error` if it can't be.
const known = { figures: null, letters: null };

// Returns the function that shows what is known.
function setUp(topology) {
  document.title = `${topology.name} · Headrace`;
  setText(byId("name"), topology.name);
  setText(byId("description"), topology.description);
  const nodes = topology.vertices.map((vertex) => ({ ...vertex, ...topology.nodes[vertex.id] }));
  const [data, letters, tiles] = [setUpData(nodes), setUpLetters(), drawTiles()];
  const openTab = setUpTabs({ data: data.open, letters: letters.open });
  const inspector = setUpInspector(topology.stages, known, {
    close: () => graph.unpick(),
    openRows: (node) => (data.choose(node), openTab("data")),
    openLetters: (node) => (letters.choose(node), openTab("letters")),
  });
  const graph = drawGraph(nodes, topology.edges, topology.stages, inspector.show);
  openTab(location.hash.slice(1));

  return () => {
    if (known.letters) letters.update(known.letters);
    if (!known.figures) return;
    showNotices(known.figures, nodes);
    tiles(known);
    graph.update(known);
    inspector.update();
    showSlots(known.figures);
  };
}

let topology, update;

repeat(FIGURES_MS, async () => {
  try {
    topology ??= await get("topology");
    update ??= setUp(topology);
    known.figures = await get("figures");
  } catch (error) {
    return showUnreachable(error);
  }
  // The worker has come back with another topology.
  if (known.figures.topology_digest !== topology.digest) return location.reload();
  update();
});

repeat(LETTERS_MS, async () => {
  known.letters = await get("dead-letters/counts").catch((error) => ({ error: error.message }));
});
