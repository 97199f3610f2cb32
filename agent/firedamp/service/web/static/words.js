// Numbers as people say them.

/** At most five significant digits, and no more decimals than the number has. */
export const figure = (value) => (value === null ? "?" : String(Number(value.toPrecision(5))));

export const reaches = (value, { threshold, low }) => (low ? value <= threshold : value >= threshold);

/** To so many digits, but never onto or across a limit: under a limit of 1, 0.999996 is 0.99999. */
export function rounded(value, limits, digits = 5) {
  const near = Number(value.toPrecision(digits));
  if (limits.every((limit) => reaches(near, limit) === reaches(value, limit))) return near;
  const unit = 10 ** (Math.floor(Math.log10(Math.abs(value))) + 1 - digits);
  return Number((near + Math.sign(value - near) * unit).toPrecision(digits));
}

/** A reading, with at least two decimals while it is small. */
export function brief(value, limits, digits = Math.abs(value) < 1000 ? 4 : 5) {
  if (value === null) return "–";
  const text = figure(rounded(value, limits, digits));
  return /^-?\d(\.\d)?$/.test(text) ? Number(text).toFixed(2) : text;
}

export const counted = (count, noun) => `${count}\u00a0${noun}${count === 1 ? "" : "s"}`;

export const withUnit = (value, unit) => (unit ? `${figure(value)}\u00a0${unit}` : figure(value));

export function duration(seconds) {
  const [size, unit] =
    seconds < 60 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "d"];
  return `${Math.round(seconds / size)}\u00a0${unit}`;
}

/** Never 0% or 100%: no forecast is that sure. */
export const chance = (probability) =>
  probability < 0.01 ? "<1%" : probability > 0.99 ? ">99%" : percent(probability);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const stateOf = ({ state, test_gas }, inCalibration = "exceeded in calibration") =>
  test_gas ? inCalibration : state === "unlimited" ? "no limits" : state;

export const nameOf = (card) => card.label ?? card.name;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
