// One card: the state, the value, the news that matters most, charts, limits and live skill.

import { html, shape } from "./elements.js";
import { chance, duration, figure, figureAmong, percent, sentence, withUnit } from "./words.js";

const NO_FORECAST = {
  warming_up: "No forecast yet: warming up",
  no_data: "No forecast: no fresh readings",
  failed: "No forecast: the model failed",
};

/** `plot(forecast)` gives the element for a chart. */
export function cardContent(card, plot) {
  const charted = card.forecasts.length ? card.forecasts : card.kind === "sensor" ? [undefined] : [];
  const [headline, detail] = news(card);
  const unlimited = card.kind === "sensor" ? "no limits" : card.kind;
  return [
    html("header", {}, html("h2", {}, card.name), state(card.state, unlimited)),
    html(
      "div",
      { class: "present" },
      html("p", { class: "value" }, value(card), card.unit && html("small", {}, card.unit)),
      html("p", { class: "news" }, headline && html("strong", {}, headline), detail),
    ),
    ...charted.map(plot),
    card.limits.length && html("ul", { class: "limits" }, card.limits.map((each) => limit(card, each))),
    ...notes(card),
  ];
}

const state = (name, unlimited) =>
  html("span", { class: "state" }, shape(name), name === "unlimited" ? unlimited : name);

function value(card) {
  if (card.value === null) return "–";
  if (card.kind === "estimate") return figure(Number(card.value.toPrecision(3)));
  return figureAmong(card.value, card.readings.slice(-20).map(([, each]) => each));
}

/** What the forecast that fears this limit most says of it, if any speaks. */
function outlook(card, { name }) {
  const [worst] = card.forecasts
    .flatMap((forecast) => forecast.chances.map((each) => ({ ...each, forecast })))
    .filter((each) => each.name === name)
    .sort((a, b) => b.probability - a.probability);
  if (!worst) return null;
  const { probability, seconds, forecast } = worst;
  return {
    odds: `${chance(probability)} within ${duration(forecast.horizon_seconds)}`,
    seconds: seconds === null ? null : Math.max(0, forecast.origin + seconds - card.now),
  };
}

const when = (seconds) => (seconds < 60 ? "under a minute" : `about ${duration(seconds)}`);

/** [headline, detail] */
function news(card) {
  const at = (limit) => withUnit(limit.threshold, card.unit);
  const inState = (wanted) =>
    card.limits
      .filter((each) => each.state === wanted)
      .sort((a, b) => (a.low ? -1 : 1) * (a.threshold - b.threshold));
  const [exceeded, warned] = [inState("exceeded").at(-1), inState("warning")[0]];

  if (exceeded) {
    const { name, threshold, low } = exceeded;
    const side = card.value === threshold ? "At" : low ? "Under" : "Over";
    if (card.trouble === "out of range") return [`${side} ${at(exceeded)}`, "now out of range"];
    if (card.trouble) return [`${side} ${at(exceeded)}`, `when last read; now ${card.trouble}`];
    // Between a limit and its release, the state and the value would seem to disagree.
    const back = low ? card.value > threshold : card.value < threshold;
    if (back) return [`Passed ${at(exceeded)}`, "not yet far enough back to clear"];
    return [`${side} ${at(exceeded)}`, `the ${name} limit`];
  }
  if (card.trouble) {
    const last = card.readings.at(-1);
    const ago = last && `last ${withUnit(last[1], card.unit)}, ${duration(card.now - last[0])} ago`;
    return [sentence(card.trouble), ago];
  }
  if (warned) {
    const ahead = outlook(card, warned);
    if (!ahead) return [`May reach ${at(warned)}`, "held from the last forecast"];
    if (ahead.seconds === null) return [`May reach ${at(warned)}`, `chance ${ahead.odds}`];
    return [`${at(warned)} in ${when(ahead.seconds)}`, `chance ${ahead.odds}`];
  }
  if (card.kind === "estimate") {
    const [lower, upper] = [card.lower, card.upper].map((edge) => Number(edge.toPrecision(3)));
    return [`${figure(lower)} to ${withUnit(upper, card.unit)}`, `${percent(card.coverage)} interval`];
  }
  const forecast = card.forecasts.find((each) => each.status === "ok");
  if (!forecast) return [];
  const end = Number(forecast.mean.at(-1).toPrecision(Math.abs(forecast.mean.at(-1)) < 1 ? 2 : 3));
  return [null, `forecast ${withUnit(end, card.unit)} in ${duration(forecast.horizon_seconds)}`];
}

function limit(card, each) {
  const ahead = each.state !== "exceeded" && outlook(card, each);
  const due = ahead && ahead.seconds !== null ? `, due in ${duration(ahead.seconds)}` : "";
  return html(
    "li",
    { "data-state": each.state },
    state(each.state),
    html("span", {}, `${each.name} ${each.low ? "≤" : "≥"} ${withUnit(each.threshold, card.unit)}`),
    ahead && html("span", { class: "chance" }, ahead.odds + due),
  );
}

function notes(card) {
  const note = (text) => html("p", { class: "note" }, text);
  const doubt = (text) => html("p", { class: "note doubt" }, text);
  const without = (inputs) => inputs?.length && doubt(`Made without ${inputs.join(", ")}`);
  const of = (forecast) => (card.forecasts.length > 1 ? `${forecast.name}: ` : "");
  return [
    card.maintenance && doubt("Being calibrated: this may be test gas"),
    card.extrapolating && doubt("Outside what the model was trained on"),
    without(card.missing_inputs),
    ...card.forecasts.flatMap((forecast) => {
      if (forecast.status !== "ok") return [doubt(of(forecast) + NO_FORECAST[forecast.status])];
      const { score, coverage, model } = forecast;
      const skill = Number.isFinite(score?.error_ratio)
        ? `error ${score.error_ratio.toFixed(2)} × holding the last value · ` +
          `${percent(coverage)} band held ${percent(score.coverage)}`
        : "not scored yet";
      return [
        without(forecast.missing_inputs),
        score?.fallen_back && doubt(`${of(forecast)}The model is set aside: it was doing badly`),
        note(`${of(forecast)}${sentence(skill)} · ${model}`),
      ];
    }),
  ];
}
