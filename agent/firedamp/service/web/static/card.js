// One card: the state, the value, the news that matters most, charts, limits and live skill.

import { badge, html } from "./elements.js";
import { foremost, news, outlook, shownValue } from "./news.js";
import { clock } from "./times.js";
import { brief, counted, duration, figure, nameOf, percent, rounded, sentence, stateOf, withUnit } from "./words.js";

const NO_FORECAST = {
  warming_up: "No forecast yet: warming up",
  no_data: "No forecast",
  failed: "No forecast: the model failed",
};

/** `plot(forecast, index)` gives the element for a chart, and `spans` choose how far back those go. */
export function cardContent(card, plot, spans, button) {
  const charted = card.forecasts.length ? card.forecasts : spans ? [undefined] : [];
  const word = card.state === "unlimited" && card.kind !== "sensor" ? card.kind : stateOf(card);
  return [
    html("header.head", html("h2", { title: card.name }, nameOf(card)), badge(card.state, word)),
    present(value(card), card.unit, news(card)),
    button,
    guidance(card, foremost(card)),
    card.mixture && triangle(card),
    ...charted.map(plot),
    spans,
    card.limits.length && html("ul.limits", card.limits.map((each) => limit(card, each))),
    ...notes(card),
  ];
}

/** Who answered, when, and with what note. */
export const signed = ({ name, time, note }, now) => `${name} at ${clock(time, now)}${note && `: ${note}`}`;

/** Since when a limit warns or is exceeded, the measured facts, the mine's plan, and who has seen it. */
export function guidance(card, limit, ...more) {
  if (!limit) return null;
  const { since, why, action, acknowledged } = limit;
  const row = (term, text, tag = "dd") => (text ? [html("dt", term), html(tag, text)] : []);
  const ago = card.now >= since ? `, ${duration(card.now - since)} ago` : "";
  return html(
    "dl.guidance",
    row("Action", action, "dd.action"),
    more.flatMap((each) => row(...each)),
    row("Since", since && clock(since, card.now) + ago),
    row("Why", why && sentence(why)),
    acknowledged &&
      html("dd.answer", `Acknowledged by ${signed(acknowledged, card.now)}`),
  );
}

/** Coward's triangle, and the path of the last samples, in % by volume. */
function triangle({ mixture: { triangle, path }, zone, trouble }) {
  const most = 10 * Math.ceil(Math.max(20, ...[...triangle, ...path].map(([fuel]) => fuel)) / 10);
  const at = ([fuel, oxygen]) => [30 + (260 * fuel) / most, 130 - 5.5 * oxygen];
  const line = (tag, points) => html(tag, { points: points.map(at).join(" ") });
  const text = (x, y, words) => html("text", { x, y }, words);
  return html(
    "svg.mixture",
    { viewBox: "0 0 320 150", role: "img", "aria-label": "Coward's triangle", opacity: trouble ? 0.4 : 1 },
    line("polygon", [[0, 0], [0, 20.93], [most, 20.93 * (1 - most / 100)], [most, 0]]),
    line("polygon.explosive", triangle),
    line("polyline", path),
    line("polyline.newest", [...path.slice(-1), ...path.slice(-1)]),
    [text(2, 18, "21"), text(2, 75, "O₂ %"), text(22, 143, "0"), text(145, 143, "fuel %"), text(282, 143, `${most}`)],
    text(215, 12, `${trouble ? "was " : ""}${zone}`),
  );
}

function value(card) {
  const shown = shownValue(card);
  return card.estimate && shown !== null ? figure(rounded(shown, card.limits, 3)) : brief(shown, card.limits, 5);
}

function limit(card, each) {
  const ahead = ["clear", "warning"].includes(each.state) && outlook(card, each);
  const due = ahead && ahead.seconds !== null ? `, due in ${duration(ahead.seconds)}` : "";
  return html(
    "li",
    { "data-state": each.state },
    badge(each.state),
    html("span", `${each.name} ${each.low ? "≤" : "≥"} ${withUnit(each.threshold, card.unit)}`),
    each.held && html("span.held", `held, ${counted(each.crossings ?? 0, "crossing")}`),
    ahead && html("span.chance", ahead.odds + due),
  );
}

/** What is wrong in a sentence, and the config key that settles it. */
const advice = ({ reason, detail, key }, lead = "") =>
  (detail || key) &&
  html("p.note.advice", lead + (detail ?? `${sentence(reason ?? "")}.`), key && html("code", key));

function notes(card) {
  const doubt = (text) => html("p.note.doubt", text);
  const without = (inputs) => inputs?.length && doubt(`Made without ${inputs.join(", ")}`);
  const of = (forecast) => (card.forecasts.length > 1 ? `${forecast.name}: ` : "");
  return [
    advice(card),
    (card.maintenance || card.limits.some((each) => each.maintenance)) && doubt("Being calibrated: this may be test gas"),
    card.extrapolating && doubt("Outside what the model was trained on"),
    without(card.missing_inputs),
    ...card.forecasts.flatMap((forecast) => {
      const { status, reason, key, score, coverage, model } = forecast;
      // A forecast often fails for its sensor's reason, which the card has given already.
      const own = key && key !== card.key && advice(forecast, of(forecast));
      if (status !== "ok") {
        const why = status === "no_data" ? `: ${reason ?? "no fresh readings"}` : "";
        return [doubt(of(forecast) + (NO_FORECAST[status] ?? NO_FORECAST.no_data) + why), own];
      }
      const skill = Number.isFinite(score?.error_ratio)
        ? `Error ${score.error_ratio.toFixed(2)} × holding the last value · ` +
          `${percent(coverage)} band held ${percent(score.coverage)} · `
        : "Model: ";
      return [
        own,
        without(forecast.missing_inputs),
        forecast.fallen_back && doubt(`${of(forecast)}The model is set aside: it was doing badly`),
        html("p.note", of(forecast) + skill + model),
      ];
    }),
  ];
}

/** The value in large figures, and the news beside it. */
export const present = (shown, unit, [headline, detail]) =>
  html(
    "div.present.row",
    html("p.value", shown, unit && html("small", unit)),
    html("p.news", headline && html("strong", headline), detail),
  );
