// A face's sensors: as cards with their charts, or as tiles of which thirty fit a screen.

import { cardContent } from "./card.js";
import { badge, byId, html, marks, put } from "./elements.js";
import { overRange, shownValue } from "./news.js";
import { plot } from "./plot.js";
import { brief, nameOf, stateOf } from "./words.js";

const SPANS = { Now: 0, "1 h": 1, "8 h": 8, Day: 24, Week: 168, Month: 720 };
const SLOW_SECONDS = 3600; // of `max_silence`
const LONGEST_NAME = 32;

let draw = () => {};

/** `face` is the one that they belong to, at the surface. `more(card)` is added to each. */
export function showCards(cards, face = {}, more = () => null) {
  const chosen = (card) => (card.name === wanted().get("sensor") ? Number(wanted().get("hours")) : 0);
  const article = (card) => {
    const span = ([words, hours]) => viewLink(words, { ...face, sensor: card.name, hours }, hours === chosen(card));
    const spans = card.kind === "sensor" && html("nav", Object.entries(SPANS).map(span));
    const content = cardContent(card, (_, i) => html("div.plot", { "data-key": i, role: "img", "aria-label": `Chart of ${nameOf(card)}` }), spans, more(card));
    return html("article.card.panel", marks(card, card.name, chosen(card) && "wide"), content);
  };
  try {
    put("cards", cards.map(article));
  } catch (error) {
    put("cards"); // an empty page is safer than the last one
    throw error;
  }
  // Only the charts in sight, since a face may have hundreds.
  draw = () =>
    cards.forEach((card, at) =>
      byId("cards").children[at].querySelectorAll(".plot").forEach((element, i) => {
        const { top, bottom } = element.getBoundingClientRect();
        const usual = card.max_silence_seconds >= SLOW_SECONDS ? SPANS.Month / 2 : Math.max(0.5, (card.forecasts[i]?.horizon_seconds ?? 0) / 1200);
        if (bottom > 0 && top < innerHeight) plot(element, card, card.forecasts[i], { ...face, sensor: card.name, hours: chosen(card) || usual });
      }),
    );
  draw();
}

/** Loses its middle, since names often differ only at their end. */
const shortened = (name) => (name.length > LONGEST_NAME ? [html("span.start", name.slice(0, -20)), html("span.end", html("bdi", name.slice(-20)))] : name);

export function tile(card, href) {
  const word = stateOf(card, "in calibration");
  const said = overRange(card) ? "over range" : card.state !== "unknown" ? word : card.was_warning ? "was warning" : (card.trouble ?? word);
  return html(
    "a.tile",
    { ...marks(card, card.name), href, title: nameOf(card) },
    html("span.name", shortened(nameOf(card))),
    html("span.figure", brief(shownValue(card), card.limits), card.unit && html("small", card.unit)),
    badge(card.state, html("span", said)),
  );
}

/** What the address asks for, after its #. */
export const wanted = () => new URLSearchParams(location.hash.slice(1));
export const link = (asked) => `#${new URLSearchParams(asked)}`;

export const viewLink = (words, asked, current) =>
  html("a", { href: link(asked), "aria-current": current ? "page" : null }, words);

let arrivedAt = null;

/** Once after each change of view: to the card that a tile was clicked for, or else the top. */
export function scrollToWanted() {
  if (arrivedAt === location.hash) return;
  const card = [...byId("cards").children].find((each) => each.dataset.key === wanted().get("sensor"));
  if (card) scrollTo(0, card.offsetTop - byId("summary").offsetHeight);
  else if (arrivedAt !== null) scrollTo(0, 0);
  arrivedAt = location.hash;
}

addEventListener("scroll", () => draw());
