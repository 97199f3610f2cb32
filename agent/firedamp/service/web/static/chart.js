// One chart: readings up to now, the forecast's fan beyond, and the limits across both.

import { svg } from "./elements.js";
import { duration, figure, nameOf } from "./words.js";

const MOST_HORIZONS_OF_PAST = 6;
const MOST_LIMITS_OF_HEIGHT = 100;
const GAP_INTERVALS = 2.5; // readings further apart than this many usual intervals are not joined
const TIME_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 43200, 86400];

/** `forecast` may be missing, or have no figures. Sizes are in pixels, with `em` the text's. */
export function chart(card, forecast, width, height, em) {
  const now = card.now ?? 0;
  const ahead = forecast?.horizon_seconds ?? 0;
  // Only within the forecast's window is it known which slots were imputed.
  const back = forecast
    ? Math.max(ahead, Math.min(forecast.window_seconds, MOST_HORIZONS_OF_PAST * ahead))
    : Math.max(60, now - (card.readings[0]?.[0] ?? now));
  const shown = ([time]) => time >= now - back;

  // A fast sensor's last readings span less than the chart does. The slots reach further back.
  const slots = (forecast?.slots ?? []).filter(shown);
  const readings = card.readings.filter(shown);
  const older = slots.filter(([time, , imputed]) => !imputed && !(time >= readings[0]?.[0]));
  const imputed = slots.filter(([, , imputed]) => imputed);
  const [mean, lower, upper] = ["mean", "lower", "upper"].map((edge) => path(forecast, edge));

  const values = [older, readings, imputed, lower, upper].flat().map(([, value]) => value);
  // A reading out of range stands apart. One as wild as 65535 is pinned to the chart's edge.
  const stray = card.newest?.out_of_range && shown([card.newest.time]) ? card.newest : null;
  const scale = Math.max(...card.limits.map((each) => Math.abs(each.threshold)));
  if (stray && Math.abs(stray.value) <= MOST_LIMITS_OF_HEIGHT * scale) values.push(stray.value);
  const [low, high] = extent(values, card.limits);
  const levels = ticks(low, high, roundStep((high - low) / Math.max(1.6, height / em / 3)));
  const left = em * (1 + 0.62 * Math.max(2, ...levels.map((level) => figure(level).length)));
  const [right, top, bottom] = [width - 0.6 * em, 0.9 * em, height - 1.5 * em];
  const x = (time) => left + ((time - now + back) / (back + ahead)) * (right - left);
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
  const line = (points) => points.map(([t, v]) => `${x(t).toFixed(1)},${y(v).toFixed(1)}`).join(" ");
  const dot = (kind, [t, v], r) => svg("circle", { class: kind, cx: x(t), cy: y(v), r: r * em });
  const across = (kind, at) => svg("line", { class: kind, x1: left, x2: right, y1: y(at), y2: y(at) });

  const wanted = ((back + ahead) * 6.8 * em) / (right - left);
  const step = TIME_STEPS.find((each) => each >= wanted) ?? 86400 * roundStep(wanted / 86400);
  const moments = ticks(-back, ahead, step).map((offset) => {
    const far = step < 60 && offset % 60 ? `${Math.abs(offset)}\u00a0s` : duration(Math.abs(offset));
    const words = offset ? (offset < 0 ? "−" : "+") + far : "now";
    const at = x(now + offset);
    const [anchor, labelAt] = at > width - 2.5 * em ? ["end", right] : ["middle", at];
    return [
      svg("line", { class: offset ? "grid" : "now", x1: at, x2: at, y1: top, y2: bottom }),
      svg("text", { x: labelAt, y: height - 0.3 * em, "text-anchor": anchor }, words),
    ];
  });

  let lastName = -Infinity;
  const limits = card.limits
    .filter(({ threshold }) => low <= threshold && threshold <= high)
    .sort((a, b) => b.threshold - a.threshold)
    .map(({ name, threshold, low: isLow }) => {
      // On the dangerous side of its line, where the readings seldom are.
      lastName = Math.max(y(threshold) + (isLow ? 1.1 : -0.35) * em, lastName + 1.1 * em, 0.9 * em);
      return [across("limit", threshold), svg("text.limit-name", { x: left + 0.3 * em, y: lastName }, `${name} ${figure(threshold)}`)];
    });

  return svg(
    "svg",
    { role: "img", "aria-label": `Chart of ${nameOf(card)}` },
    values.length || limits.length
      ? levels.flatMap((level) => [
          across("grid", level),
          svg("text", { x: left - 0.4 * em, y: y(level) + 0.35 * em, "text-anchor": "end" }, figure(level)),
        ])
      : [],
    moments.flat(),
    mean.length && svg("polygon.band", { points: line([...upper, ...lower.reverse()]) }),
    mean.length && svg("polyline.mean", { points: line(mean) }),
    // A run's first point is doubled, so that a reading which stands alone still draws a dot.
    runs(older, readings).map((run) => svg("polyline.reading", { points: line([run[0], ...run]) })),
    limits.flat(),
    imputed.map((slot) => dot("imputed", slot, 0.27)),
    stray && dot("stray", [Math.min(stray.time, now), Math.min(Math.max(stray.value, low), high)], 0.4),
    card.value !== null && readings.length && dot("newest", readings.at(-1), 0.32),
  );
}

/** One edge of the fan as [time, value], opening from the last reading. */
function path(forecast, edge) {
  if (forecast?.status !== "ok") return [];
  const { origin, step_seconds, last } = forecast;
  const points = forecast[edge].map((value, k) => [origin + (k + 1) * step_seconds, value]);
  return last === null ? points : [[origin, last], ...points];
}

/** Takes in the next limit on each side, so that height shows how much room is left. */
function extent(values, limits) {
  const thresholds = (low) => limits.filter((each) => each.low === low).map((each) => each.threshold);
  const [highs, lows] = [thresholds(false), thresholds(true)];
  const all = [...values, Math.min(...highs), Math.max(...lows)].filter(Number.isFinite);
  if (!all.length) return [0, 1];
  let [low, high] = [Math.min(...all), Math.max(...all)];
  high = Math.max(high, ...highs.filter((at) => at < high + 0.3 * (high - low)));
  low = Math.min(low, ...lows.filter((at) => at > low - 0.3 * (high - low)));
  const margin = Math.max(0.12 * (high - low), 0.02 * Math.abs(high)) || 1;
  return [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
}

/** Splits the points wherever readings are missing, since a line would make some up. */
function runs(...series) {
  const found = [];
  let previous = { time: -Infinity, reach: 0 };
  for (const points of series) {
    const intervals = points.slice(1).map(([time], i) => time - points[i][0]).sort((a, b) => a - b);
    const reach = GAP_INTERVALS * (intervals[intervals.length >> 1] ?? 0);
    for (const point of points) {
      if (point[0] - previous.time > Math.max(reach, previous.reach)) found.push([]);
      found.at(-1).push(point);
      previous = { time: point[0], reach };
    }
  }
  return found;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 2.5, 5, 10].find((each) => each * power >= least);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
