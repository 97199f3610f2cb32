// The alarms that stand, and the exceedances that ended before anyone acknowledged them.

import { guidance, present } from "./card.js";
import { link } from "./deck.js";
import { badge, html, marks } from "./elements.js";
import { news } from "./news.js";
import { clock } from "./times.js";
import { brief, nameOf, stateOf, withUnit } from "./words.js";

const MOST_SHOWN = 60;

export const sensorOf = (item) => (item.over ? item.label : nameOf(item.card));

export function attention(items, now, title) {
  const waiting = items.filter((item) => item.sounds).length;
  if (!items.length) return [];
  return [
    html(
      "header",
      html("h2", waiting ? `${waiting} to acknowledge` : "Alarms"),
      waiting > 1 && html("button", { "data-alarm": "all" }, "Acknowledge all"),
    ),
    ...items.slice(0, MOST_SHOWN).map((item) => alarm(item, now, title)),
    items.length > MOST_SHOWN && html("p", `and ${items.length - MOST_SHOWN} more`),
  ];
}

function alarm(item, now, title) {
  const { card, acknowledged } = item;
  const word = item.over ? "was exceeded" : stateOf(item, "in calibration");
  const { value, unit } = card ?? item;
  const told = item.over
    ? [`Passed ${withUnit(item.threshold, item.unit)} at ${clock(item.time, now)}`, `the ${item.limit} limit`]
    : news(card);
  return html(
    "article.alarm",
    { ...marks(item, item.over && "test-gas", item.sounds && "sounds"), "data-key": item.key },
    html(
      "a.alarm-head",
      { href: link({ face: item.face, sensor: item.sensor }) },
      html("h3", html("small", title(item.face)), sensorOf(item)),
      badge(item.state, word),
    ),
    present(brief(value, card?.limits), unit, told),
    card && guidance(card, card.limits[0]),
    !acknowledged && html("button.main", { "data-alarm": item.key }, "Acknowledge"),
  );
}
