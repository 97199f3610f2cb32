// The bar at the top, the tab's title, and the list of problems under them.

import { byId, html, put, shape } from "./elements.js";
import { nameOf, sentence } from "./words.js";

export const isReally = (card, state) => card.state === state && !card.test_gas;

export function named(label, names) {
  const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
  return names.length ? `${label}: ${names.slice(0, 3).join(", ")}${more}` : "";
}

/** [state, headline]. `blind` comes first, so that no alarm hides it and no narrow screen cuts it off. */
export function summary(cards, blind, name = nameOf) {
  const inState = (state) => named(state.toUpperCase(), cards.filter((card) => isReally(card, state)).map(name));
  const testGas = named("EXCEEDED in calibration", cards.filter((card) => card.test_gas).map(name));
  const said = (...parts) => [blind, ...parts].filter(Boolean).join(". ");
  if (inState("exceeded")) return ["exceeded", said(inState("exceeded"))];
  if (inState("warning")) return ["warning", said(inState("warning"), testGas)];
  if (blind) return ["unknown", said(testGas)];
  if (inState("unknown")) return ["unknown", said(testGas, inState("unknown"))];
  if (testGas) return ["test-gas", testGas];
  return inState("clear") ? ["clear", "All clear"] : ["unlimited", "No limits are set"];
}

const TALLIES = [
  ...["exceeded", "warning", "unknown", "clear"].map((state) => [state, (card) => isReally(card, state)]),
  ["in\u00a0calibration", (card) => card.test_gas],
  ["held", (card) => card.limits.some((limit) => limit.held)],
  ["to\u00a0check", (card) => card.needs_setting],
];

export const tally = (cards) =>
  TALLIES.map(([words, belongs]) => [cards.filter(belongs).length, words])
    .filter(([count]) => count)
    .map((each) => each.join("\u00a0"))
    .join(" · ");

export function showSummary([state, headline], place, cards, problems) {
  document.title = `${headline} · ${place}`;
  byId("summary").dataset.state = state;
  put(byId("headline"), shape(state === "test-gas" ? "exceeded" : state), html("span", {}, headline));
  put(byId("gateway"), place);
  put(byId("tally"), tally(cards));
  put(byId("problems"), problems.map((text) => html("p", { class: "problem" }, sentence(text))));
}
