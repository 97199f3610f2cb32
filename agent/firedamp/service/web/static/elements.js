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

/** Leaves the node alone if nothing changed, so that a screen reader does not say it again. */
export function put(node, ...children) {
  const next = fill(node.cloneNode(), {}, children);
  if (!node.isEqualNode(next)) node.replaceChildren(...next.childNodes);
}
