// The only ways that anything enters the page. Strings become text nodes, never markup.

const fill = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
};

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const shape = (state) =>
  svg("svg", { class: "shape", "aria-hidden": true }, svg("use", { href: `#${state}` }));

export const byId = (id) => document.getElementById(id);

/** Changes only what differs, so that a click or the focus is not lost, and nothing is said twice. */
export const put = (node, ...children) => mend(node, fill(node.cloneNode(), {}, children));

function mend(node, next) {
  if (node.isEqualNode(next)) return;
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
