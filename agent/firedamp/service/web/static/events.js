// The record of episodes: as a list of events, and as a shift's handover.

import { signed } from "./card.js";
import { html, shape } from "./elements.js";
import { named, said } from "./summary.js";
import { clock, WITH_SECONDS, zoneName } from "./times.js";
import { duration, withUnit } from "./words.js";

const LATE_SECONDS = 90;
const TOGETHER_SECONDS = 15;
const MOST_GAPS = 15; // in a handover

/** When, and for how long. Of an exceedance, that is while the limit was passed. */
export function course({ start, end, passed, fell }, now) {
  const [from, until] = passed ? [passed, fell] : [start, end];
  const lasted = (until ?? now) > from ? ` (${duration((until ?? now) - from)})` : "";
  return until ? `${clock(from, now)} to ${clock(until, now)}${lasted}` : `since ${clock(from, now)}${lasted}`;
}

/** Its term, and its figures. */
export const peakOf = ({ peak, out_of_range, unit, side }) => [
  side === "low" ? "Lowest" : "Peak",
  [peak !== null && withUnit(peak, unit), out_of_range !== null && `${withUnit(out_of_range, unit)} (out of range)`].filter(Boolean).join("; "),
];

/** Gaps of one face that begin and end together, as in a restart, become one with many `names`. */
function joined(episodes) {
  const found = [];
  for (const each of episodes) {
    const alike = (other) =>
      [each, other].every(({ kind, sensor }) => kind === "unknown" && sensor) &&
      `${other.face}${other.reasons}` === `${each.face}${each.reasons}` &&
      Math.abs(other.start - each.start) + Math.abs(other.end - each.end) < 2 * TOGETHER_SECONDS;
    const first = found.slice(-20).find(alike);
    if (first) first.names.push(each.label);
    else found.push({ ...each, names: [each.label] });
  }
  return found;
}

function event(each, now, title) {
  const { kind, answers, passed } = each;
  const what = each.reasons.length
    ? (kind === "removed" ? "removed " : "") + each.reasons.join(", ")
    : `${kind === "calibration" ? "calibration gas" : kind}, ${each.limit} ${withUnit(each.threshold, each.unit)}`;
  const more = [
    said(
      kind !== "removed" && course(each, now),
      passed && peakOf(each).join(" "),
      passed > each.start && `Warned ${duration(passed - each.start)} before`,
      Math.abs(each.heard - (passed ?? each.start)) > LATE_SECONDS && `Heard at ${clock(each.heard, now)}`,
      each.why ?? each.detail,
      passed && each.action,
    ),
    ...answers.map((answer) => `${kind === "removed" ? "By" : "Acknowledged by"} ${signed(answer, now)}`),
    (each.sounds || (passed && answers.at(-1)?.kind !== kind)) && "Not acknowledged",
  ];
  return html(
    "li",
    { "data-event": kind },
    html("time", clock(each.start, now, WITH_SECONDS)),
    shape(kind),
    html("p", html("b", title(each.face), " "), each.sensor && named("", each.names, "") + ": ", what, more.map((text) => text && html("small", text))),
  );
}

const list = (episodes, now, title) => html("ol", episodes.map((each) => event(each, now, title)), !episodes.length && html("li", "None"));

export const events = ({ episodes, until }, title) => list(joined(episodes), until, title);

export function handover({ episodes, from, begins, until, more }, title) {
  const all = joined(episodes.toSorted((a, b) => a.start - b.start));
  const over = all.filter((each) => each.end !== null && !each.sounds);
  const gaps = over.filter((each) => each.kind === "unknown");
  const shorter = gaps.toSorted((a, b) => b.end - b.start - (a.end - a.start)).slice(MOST_GAPS);
  const part = (heading, those) => [html("h3", heading), list(those, until, title)];
  return [
    html("h2", `Handover, ${clock(from, 0)} to ${clock(until, 0)}, ${zoneName()}`),
    begins > from && html("p.problem", `The record begins only at ${clock(begins, until)}.`),
    more && html("p.problem", "There is more than can be listed here. See the events."),
    ...part("Still open", all.filter((each) => each.end === null || each.sounds)),
    ...part("What happened", over.filter((each) => each.kind !== "unknown")),
    ...part("What was blind", gaps.filter((each) => !shorter.includes(each))),
    shorter.length && html("p", `And ${shorter.length} more, of up to ${duration(shorter[0].end - shorter[0].start)} each.`),
    html("p.signatures.row", html("span", "Handed over by"), html("span", "Taken over by")),
  ];
}
