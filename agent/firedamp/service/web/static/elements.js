// The only ways that anything enters the page. Strings become text nodes, never markup.

function fill(node, children) {
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A tag may carry classes, as in "p.note.doubt". An object before the children holds attributes. */
const maker = (create) => (selector, ...children) => {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.classList.add(...classes);
  return fill(node, children);
};

export const html = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

export const shape = (state) => svg("svg.shape", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("use", { href: `#${state}` }));

export const badge = (state, word = state) => html("span.state", shape(state), word);

/** The attributes by which the stylesheet colours a card, a tile, a face or an alarm. */
export const marks = ({ state, test_gas }, ...classes) => ({
  class: [test_gas && "test-gas", ...classes].filter(Boolean).join(" "),
  "data-state": state,
});

export const byId = (id) => document.getElementById(id);

/** Changes only what differs, so that a click or the focus is not lost, and nothing is said twice. */
export const put = (id, ...children) => mend(byId(id), fill(byId(id).cloneNode(), children));

function mend(node, next) {
  if (node.chart || node.isEqualNode(next)) return; // a chart draws itself
  for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const [old, fresh] = [[...node.childNodes], [...next.childNodes]];
  for (const extra of old.slice(fresh.length)) extra.remove();
  fresh.forEach((child, i) => {
    // A button never comes to stand for another alarm under the pointer.
    const same = child.dataset && old[i]?.nodeName === child.nodeName && old[i].dataset.key === child.dataset.key;
    if (same) mend(old[i], child);
    else if (!old[i]) node.append(child);
    else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
  });
}
