// The only ways that anything enters the page. Strings become text nodes, never markup.

const present = (children) => children.flat().filter(Boolean);

/**
 * A tag may carry classes, as in "p.note.doubt". An object before the children holds attributes.
 * An element with a `data-key` never comes to stand for another thing under the pointer.
 */
export function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return preact.h(tag, { ...attributes, key: attributes["data-key"], class: present([classes, attributes.class]).join(" ") }, present(children));
}

export const shape = (state) => html("svg.shape", { viewBox: "0 0 24 24", "aria-hidden": true }, html("use", { href: `#${state}` }));

export const badge = (state, word = state) => html("span.state", shape(state), word);

/** The attributes of a card, a tile, a face or an alarm, by which the stylesheet colours it. */
export const marks = ({ state, test_gas }, key, more) => ({ class: [test_gas && "test-gas", more], "data-state": state, "data-key": key });

export const byId = (id) => document.getElementById(id);

/** Changes only what differs, so that a click or the focus is not lost, and nothing is said twice. */
export const put = (id, ...children) => preact.render(present(children), byId(id));
