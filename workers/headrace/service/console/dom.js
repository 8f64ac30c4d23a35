// Every element is made here. Children that are strings become text nodes, so users' data is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child != null));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Messages set names off with backticks.
export const withCode = (text) => text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? html("kbd", {}, piece) : piece));

export const byId = (id) => document.getElementById(id);

// Leaves an unchanged view alone, so that a selection in it survives the next poll.
export function show(parent, children) {
  const same = (child, i) => child.isEqualNode(parent.children[i]);
  if (children.length !== parent.children.length || !children.every(same)) parent.replaceChildren(...children);
}
