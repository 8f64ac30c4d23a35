// One panel shows at a time, and the address names it, so that a reload keeps it.
import { byId } from "./dom.js";

// `onOpen` has a function for the panels that load something. Returns the function that opens a panel by its name.
export function setUpTabs(onOpen) {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  const nameOf = (tab) => tab.id.replace("-tab", "");

  function open(name) {
    const chosen = tabs.find((tab) => nameOf(tab) === name) ?? tabs[0];
    const losesFocus = document.activeElement !== document.body;
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    if (losesFocus) chosen.focus();
    history.replaceState(null, "", `${location.href.split("#")[0]}#${nameOf(chosen)}`);
    onOpen[nameOf(chosen)]?.();
  }

  tabs.forEach((tab, i) => {
    tab.addEventListener("click", () => open(nameOf(tab)));
    tab.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) open(nameOf(tabs.at((i + step) % tabs.length)));
    });
  });
  addEventListener("hashchange", () => open(location.hash.slice(1)));
  return open;
}
