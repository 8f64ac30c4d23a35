// Every element is made here. Children that are strings become text nodes, so users' data is never read as markup.

// An attribute that starts with `on` is a listener, and a child that is null or false is left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

// Messages set names off with backticks.
export const withCode = (text) => text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? html("kbd", {}, piece) : piece));

export const byId = (id) => document.getElementById(id);

export const note = (tone, text, ...more) => html("p", { class: `note ${tone}` }, ...withCode(text), ...more);

// Leaves what is unchanged alone, so that a selection or the focus in it survives the next poll.
export function show(parent, children) {
  const wanted = children.filter(Boolean);
  if (wanted.length !== parent.children.length) return parent.replaceChildren(...wanted);
  wanted.forEach((child, i) => child.isEqualNode(parent.children[i]) || parent.children[i].replaceWith(child));
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A name such as `constructor` must not find what every object inherits.
export const counted = (counts, name) => (Object.hasOwn(counts, name) ? counts[name] : 0);
