// The episodes that stand, and the exceedances that ended before anyone acknowledged them.

import { guidance, present } from "./card.js";
import { link } from "./deck.js";
import { badge, html, marks } from "./elements.js";
import { course, peakOf } from "./events.js";
import { foremost, news, shownValue } from "./news.js";
import { brief, stateOf } from "./words.js";

const MOST_SHOWN = 60;

export function attention(items, now, title) {
  const waiting = items.filter((item) => item.sounds).length;
  if (!items.length) return [];
  return [
    html(
      "header.row",
      html("h2", waiting ? `${waiting} to acknowledge` : "Alarms"),
      waiting > 1 && html("button", { "data-alarm": "all" }, "Acknowledge all"),
    ),
    ...items.slice(0, MOST_SHOWN).map((item) => alarm(item, now, title)),
    items.length > MOST_SHOWN && html("p", `and ${items.length - MOST_SHOWN} more`),
  ];
}

export const acknowledgeButton = (item) => item?.sounds && html("button.main", { "data-alarm": item.turn }, "Acknowledge");

/** One that is over has no card. */
function alarm(item, now, title) {
  const { card, face, sensor, kind } = item;
  const state = card ?? { state: kind, test_gas: true };
  return html(
    "article.alarm.panel",
    marks(state, item.key, item.sounds && "sounds"),
    html(
      "a.head",
      { href: link({ face, sensor }) },
      html("h3", html("small", title(face)), item.label),
      badge(state.state, state.state === kind && card ? kind : card?.test_gas ? stateOf(card, "in calibration") : `was ${kind}`),
    ),
    card && present(brief(shownValue(card), card.limits), card.unit, news(card)),
    acknowledgeButton(item),
    guidance(
      { now },
      { ...(card && foremost(card)), action: item.action, since: null, acknowledged: !item.sounds && item.answers.at(-1) },
      ["When", course(item, now)],
      item.passed ? peakOf(item) : [],
    ),
  );
}
