// The bar at the top, the tab's title, and the list of problems under them.

import { byId, html, put, shape } from "./elements.js";
import { setZone, zoneName } from "./times.js";
import { duration, nameOf, sentence } from "./words.js";

const isReally = (card, state) => card.state === state && !card.test_gas;

/** The parts that there are, as sentences. */
export const said = (...parts) => parts.filter(Boolean).map(sentence).join(". ");

export function named(label, names, colon = ": ") {
  const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
  return names.length ? label + colon + names.slice(0, 3).join(", ") + more : "";
}

/**
 * [state, ...parts]. `blind` comes first, so that no alarm hides it. `lost` names the faces that are
 * not heard, and `missed` the exceedances that are over and wait.
 */
export function summary(cards, blind, name = nameOf, lost = [], missed = "") {
  const those = (label, belongs) => named(label, cards.filter(belongs).map(name));
  const [exceeded, warning, unknown, clear] = ["exceeded", "warning", "unknown", "clear"].map((state) =>
    those(state.toUpperCase(), (card) => isReally(card, state) && !(card.lost && state === "unknown")),
  );
  const testGas = !exceeded && those("EXCEEDED in calibration", (card) => card.test_gas);
  const warned = those("Was warning", (card) => card.was_warning && card.state === "unknown");
  const doubts = [warned, ...lost, !(blind || exceeded || warning) && unknown];
  const state = exceeded ? "exceeded" : warning ? "warning" : said(blind, ...doubts) ? "unknown" : testGas ? "test-gas" : null;
  if (state) return [state, blind, exceeded, warning, testGas, ...doubts, missed];
  return missed ? ["test-gas", "Clear now", missed] : clear ? ["clear", "All clear"] : ["unlimited", "No limits are set"];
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

export function showSummary([state, ...parts], place, cards, { problems, timezone, connected }, stale) {
  document.body.classList.toggle("stale", stale);
  document.body.classList.toggle("unlinked", !connected);
  setZone(timezone);
  document.title = `${said(...parts)} · ${place}`;
  byId("summary").dataset.state = state;
  put("headline", shape(state === "test-gas" ? "exceeded" : state), html("div", parts.filter(Boolean).map((part, i) => [i && ". ", html("span", part)]).flat()));
  put("zone", `Times are in ${zoneName()}.`);
  put("gateway", place);
  put("tally", tally(cards));
  put("problems", problems.map((text) => html("p.problem", sentence(text))));
}
