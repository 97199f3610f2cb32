// The one thing that a card says beside its value, as [headline, detail].

import { chance, duration, figure, percent, reaches, rounded, sentence, withUnit } from "./words.js";

/** The furthest limit that is exceeded, or else the nearest that warns. */
export function foremost(card) {
  const inState = (wanted) =>
    card.limits
      .filter((each) => each.state === wanted)
      .sort((a, b) => (a.low ? -1 : 1) * (a.threshold - b.threshold));
  return inState("exceeded").at(-1) ?? inState("warning")[0];
}

export function news(card) {
  const limit = foremost(card);
  const held = card.limits.find((each) => each.held);
  if (limit) return (limit.state === "exceeded" ? ofExceedance : ofWarning)(card, limit);
  const warned = card.was_warning ? ", and it was warning" : "";
  if (card.trouble) return [sentence(card.trouble) + warned, card.newest && `last ${lastRead(card)}`];
  if (held) return ofHold(held);
  if (card.estimate?.status === "ok") {
    const [lower, upper] = [card.estimate.lower, card.estimate.upper].map((edge) => Number(edge.toPrecision(3)));
    return [`${figure(lower)} to ${withUnit(upper, card.unit)}`, `${percent(card.estimate.coverage)} interval`];
  }
  const forecast = card.forecasts.find((each) => each.status === "ok");
  if (!forecast) return card.value === null ? [null, "no current reading has been sent"] : [];
  const end = rounded(forecast.mean.at(-1), card.limits, Math.abs(forecast.mean.at(-1)) < 1 ? 2 : 3);
  return [null, `forecast ${withUnit(end, card.unit)} in ${duration(forecast.horizon_seconds)}`];
}

/** What the forecast that fears this limit most says of it, if any speaks. Times are from now. */
export function outlook(card, { name }) {
  const [worst] = card.forecasts
    .flatMap((forecast) => forecast.limits.map((each) => ({ ...each, forecast })))
    .filter((each) => each.name === name)
    .sort((a, b) => b.probability - a.probability);
  if (!worst) return null;
  const { probability, seconds, earliest_seconds, forecast } = worst;
  const left = (after) => (after === null ? null : Math.max(0, forecast.origin + after - card.now));
  return {
    odds: `${chance(probability)} within ${duration(forecast.horizon_seconds)}`,
    seconds: left(seconds),
    earliest: left(earliest_seconds),
  };
}

/** A reading out of range is shown until the sensor gives a usable one. */
export const overRange = (card) => card.trouble && card.state === "exceeded" && card.newest?.out_of_range;
export const shownValue = (card) => (overRange(card) ? card.newest.value : card.value);

const amount = (card, value) => withUnit(rounded(value, card.limits), card.unit);
const age = (card, time) => duration(Math.max(0, card.now - time));
const lastRead = (card) => `${amount(card, card.newest.value)}, ${age(card, card.newest.time)} ago`;

const ofHold = (limit) => [`Held at ${limit.state}`, "it changed too often"];

function ofExceedance(card, limit) {
  const at = withUnit(limit.threshold, card.unit);
  const past = card.newest && reaches(card.newest.value, limit);
  const side = card.newest?.value === limit.threshold ? "At" : limit.low ? "Under" : "Over";
  if (overRange(card)) return [`${side} ${at}`, card.trouble === "out of range" ? "and out of its range" : `and out of its range; now: ${card.trouble}`];
  if (limit.late && !past) {
    const dated = card.newest && limit.time < card.newest.time && card.now - limit.time >= 1;
    const when = dated ? `from ${age(card, limit.time)} ago` : "of unknown age";
    return [`A late reading of ${amount(card, limit.value)}`, when + (card.trouble ? `; now: ${card.trouble}` : "")];
  }
  if (card.trouble) return [card.newest ? `Last ${lastRead(card)}` : `${side} ${at}`, `now: ${card.trouble}`];
  if (past) return [`${side} ${at}`, card.value === null ? lastRead(card) : `the ${limit.name} limit`];
  // Between a limit and its release, the state and the value would seem to disagree.
  return limit.held ? ofHold(limit) : [`Passed ${at}`, "not yet far enough back to clear"];
}

function ofWarning(card, limit) {
  const ahead = outlook(card, limit);
  // Without a current forecast, the one that raised the warning counts until its time has come.
  const soonest = ahead?.earliest ?? ahead?.seconds ?? (!ahead && limit.expected > card.now ? limit.expected - card.now : null);
  // Rounded down, since nobody should count on a minute that may not be there.
  const when = soonest === null ? "" : soonest < 60 ? " within a minute" : ` in ${duration(soonest - (soonest % 60))}`;
  const headline = `May reach ${withUnit(limit.threshold, card.unit)}${when}`;
  if (card.trouble) return [headline, `by the last forecast; now: ${card.trouble}`];
  if (limit.held && soonest === null) return ofHold(limit);
  return [headline, ahead ? `chance ${ahead.odds}` : "by the last forecast"];
}
