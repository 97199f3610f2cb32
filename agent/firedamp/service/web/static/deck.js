// A face's sensors: as cards with their charts, or as tiles of which thirty fit a screen.

import { cardContent } from "./card.js";
import { chart } from "./chart.js";
import { badge, byId, html, marks } from "./elements.js";
import { brief, nameOf, stateOf } from "./words.js";

const plots = new Map(); // element -> [card, forecast]

export function showCards(cards) {
  // Should drawing fail, an empty page is safer than the last one.
  byId("cards").replaceChildren();
  plots.clear();
  byId("cards").append(...cards.map(article));
  draw();
}

function article(card) {
  const plot = (forecast) => {
    const element = html(forecast ? "div.plot.ahead" : "div.plot");
    plots.set(element, [card, forecast]);
    return element;
  };
  return html("article.card", { ...marks(card), "data-name": card.name }, cardContent(card, plot));
}

/** Only the charts in or near sight, since a face may have hundreds. */
function draw() {
  const em = 0.8 * parseFloat(getComputedStyle(document.documentElement).fontSize);
  const boxes = [...plots.keys()].map((element) => [element, element.getBoundingClientRect()]);
  for (const [element, { top, bottom, width, height }] of boxes) {
    if (bottom < -2 * innerHeight || top > 3 * innerHeight || !width) continue;
    element.append(chart(...plots.get(element), width, height, em));
    plots.delete(element);
  }
}

export function tile(card, href) {
  const word = stateOf(card, "in calibration");
  const said = card.state !== "unknown" ? word : card.was_warning ? "was warning" : (card.trouble ?? word);
  return html(
    "a.tile",
    { ...marks(card), href, title: nameOf(card), "data-key": card.name },
    html("span.name", nameOf(card)),
    html("span.figure", brief(card.value, card.limits), card.unit && html("small", card.unit)),
    badge(card.state, html("span", said)),
  );
}

/** What the address asks for, after its #. */
export const wanted = () => new URLSearchParams(location.hash.slice(1));
export const link = (asked) => `#${new URLSearchParams(asked)}`;

export const viewLink = (words, asked, current) =>
  html("a", { href: link(asked), ...(current && { "aria-current": "page" }) }, words);

let arrivedAt = null;

/** Once after each change of view: to the card that a tile was clicked for, or else the top. */
export function scrollToWanted() {
  if (arrivedAt === location.hash) return;
  const card = [...byId("cards").children].find((each) => each.dataset.name === wanted().get("sensor"));
  if (card) card.scrollIntoView({ block: "center" });
  else if (arrivedAt !== null) scrollTo(0, 0);
  arrivedAt = location.hash;
}

addEventListener("scroll", draw, { passive: true });
