// The alarms that stand, and the exceedances that ended before anyone acknowledged them.

import { guidance, present } from "./card.js";
import { link } from "./deck.js";
import { html, shape } from "./elements.js";
import { news } from "./news.js";
import { clock } from "./times.js";
import { brief, nameOf, withUnit } from "./words.js";

const MOST_SHOWN = 60;

export const sensorOf = (item) => (item.over ? item.label : nameOf(item.card));

export function attention(items, now, title) {
  const waiting = items.filter((item) => item.sounds).length;
  if (!items.length) return [];
  return [
    html(
      "header",
      {},
      html("h2", {}, waiting ? `${waiting} to acknowledge` : "Alarms"),
      waiting > 1 && html("button", { type: "button", "data-alarm": "all" }, "Acknowledge all"),
    ),
    ...items.slice(0, MOST_SHOWN).map((item) => alarm(item, now, title)),
    items.length > MOST_SHOWN && html("p", {}, `and ${items.length - MOST_SHOWN} more`),
  ];
}

function alarm(item, now, title) {
  const { card, acknowledged } = item;
  const word = item.over ? "was exceeded" : item.test_gas ? "in calibration" : item.state;
  const { value, unit } = card ?? item;
  const told = item.over
    ? [`Passed ${withUnit(item.threshold, item.unit)} at ${clock(item.time, now)}`, `the ${item.limit} limit`]
    : news(card);
  const kinds = ["alarm", (item.over || item.test_gas) && "test-gas", item.sounds && "sounds"];
  return html(
    "article",
    { class: kinds.filter(Boolean).join(" "), "data-state": item.state, "data-key": item.key },
    html(
      "a",
      { class: "alarm-head", href: link({ face: item.face, sensor: item.sensor }) },
      html("h3", {}, html("small", {}, title(item.face)), sensorOf(item)),
      html("span", { class: "state" }, shape(item.state), word),
    ),
    present(brief(value, card?.limits), unit, told),
    card && guidance(card, card.limits[0]),
    !acknowledged && html("button", { type: "button", class: "main", "data-alarm": item.key }, "Acknowledge"),
  );
}
