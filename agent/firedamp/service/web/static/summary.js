// The bar at the top, the tab's title, and the list of problems under them.

import { byId, html, put, shape } from "./elements.js";
import { duration, nameOf, sentence } from "./words.js";

const isReally = (card, state) => card.state === state && !card.test_gas;

/** The parts that there are, as sentences. */
export const said = (...parts) => parts.filter(Boolean).join(". ");

export function named(label, names) {
  const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
  return names.length ? `${label}: ${names.slice(0, 3).join(", ")}${more}` : "";
}

/** [state, headline]. `blind` comes first, so that no alarm hides it and no narrow screen cuts it off. */
export function summary(cards, blind, name = nameOf) {
  const inState = (state) => named(state.toUpperCase(), cards.filter((card) => isReally(card, state)).map(name));
  const testGas = named("EXCEEDED in calibration", cards.filter((card) => card.test_gas).map(name));
  if (inState("exceeded")) return ["exceeded", said(blind, inState("exceeded"))];
  if (inState("warning")) return ["warning", said(blind, inState("warning"), testGas)];
  if (blind) return ["unknown", said(blind, testGas)];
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

/** Why nothing on the page can be trusted, if that is so. */
export const blindness = (lost, seconds, connected) =>
  lost ? `STALE: no answer for ${duration(seconds)}` : connected ? "" : "No link to the broker";

export function showSummary([state, headline], place, cards, problems) {
  document.title = `${headline} · ${place}`;
  byId("summary").dataset.state = state;
  put("headline", shape(state === "test-gas" ? "exceeded" : state), html("span", headline));
  put("gateway", place);
  put("tally", tally(cards));
  put("problems", problems.map((text) => html("p.problem", sentence(text))));
}
