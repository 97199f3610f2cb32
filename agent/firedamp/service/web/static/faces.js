// One face on the mine's page: its state, whether it is heard, its problems, and its sensors.

import { link, tile } from "./deck.js";
import { badge, html, marks } from "./elements.js";
import { tally } from "./summary.js";
import { clock } from "./times.js";
import { brief, counted, duration, nameOf, sentence, stateOf } from "./words.js";

const ROW = 6; // tiles
const CONTACT = {
  stopped: ["agent stopped", "Its agent has stopped, and gives no warnings."],
  no_contact: ["no contact", "The link or the gateway's power may be down."],
  not_listening: ["no broker"],
  no_answer: ["no answer"],
};

/** `view` is "tiles", "brief" (tiles only where something is wrong), "alone", or "cards" (which follow it). */
export function faceSection(face, view, now) {
  const [lost, meaning] = CONTACT[face.contact] ?? [];
  const word = stateOf(face);
  const tiled = view === "cards" ? [] : view === "alone" || (view === "tiles" && !meaning) ? face.sensors : troubled(face);
  const [nearest] = view === "brief" && !tiled.length ? nearestFirst(face) : [];
  const heard = `Last heard ${clock(face.heard, now)}, ${duration(Math.max(0, now - face.heard))} ago.`;
  const button = (words) => html("button", { "data-face": face.name }, words);
  const orphans = `It no longer sends ${counted(face.orphans, "topic")}, which may have left its config.`;
  const notes = [
    face.trial && ["This is a trial: its readings are replayed. It is not a live face."],
    meaning && [html("span", `${heard} ${meaning}`), button("Remove")],
    !lost && face.orphans && [html("span", orphans), button("Forget")],
    !lost && !face.ready && !face.problems.length && ["Its agent is not ready"],
    ...face.problems.map((text) => [sentence(text)]),
  ].filter(Boolean);
  const wide = view !== "brief" || tiled.length || notes.length;
  return html(
    "section.face.panel",
    marks(face, face.name, wide && "wide"),
    html(
      "a.face-head.head",
      { href: link({ face: face.name, ...(view === "brief" && { compact: 1 }) }) },
      html("h2", face.name, face.trial && " (TRIAL)"),
      html("span.face-tally", tally(face.sensors), nearest && ` · ${nameOf(nearest)}: ${brief(nearest.value, nearest.limits)}\u00a0${nearest.unit ?? ""}`),
      badge(face.state, face.state === "unknown" ? (lost ?? word) : lost ? `${word}, ${lost}` : word),
    ),
    notes.map((note) => html("p.face-note.row", note)),
    tiled.length && html("div.tiles", tiled.map((each) => tile(each, link({ face: face.name, sensor: each.name })))),
  );
}

/** How near a sensor is to its nearest limit: 1 at the limit, and less on the safe side. */
function nearness({ value, limits }) {
  const shares = limits.filter(({ threshold }) => threshold > 0).map(({ threshold, low }) => (low ? threshold / value : value / threshold));
  return value === null ? 0 : Math.max(0, ...shares);
}

const nearestFirst = (face) =>
  face.sensors.filter((each) => each.state === "clear" && nearness(each)).sort((a, b) => nearness(b) - nearness(a));

/** What is wrong, and beside it the sensors that are nearest to their limits. */
function troubled(face) {
  const alarming = (each) => each.state === "exceeded" || each.state === "warning" || each.was_warning;
  const unknown = face.sensors.filter((each) => each.state === "unknown" && !alarming(each) && face.contact === "online");
  const wrong = [...face.sensors.filter(alarming), ...unknown.slice(0, 2 * ROW)];
  return wrong.length ? [...wrong, ...nearestFirst(face).slice(0, Math.max(0, ROW - wrong.length))] : [];
}
