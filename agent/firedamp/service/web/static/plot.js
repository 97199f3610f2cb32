// A sensor's chart: its lowest and highest values, its episodes and gaps, the limits, and the forecast's fan.

import { clock, zone } from "./times.js";
import { brief, figure } from "./words.js";

const [INK, FAINT, RULE, BLUE, RED] = ["#f4f6f8", "#aab5c2", "#2e3743", "#6cc4ff", "#ff8a8e"];
const SHADES = { gaps: "#8793a355", warnings: "#ffc23340", exceedances: "#ff303a55" };
const MOST_LIMITS_OF_HEIGHT = 100; // a reading as wild as 65535 runs off the chart's edge

const charts = new Map(); // element -> uPlot, which has the `card` that it shows, and its `past`
const seconds = (time) => Date.parse(time) / 1000;

/** `asked` is the query for /history.json. `forecast` may be missing, or have no figures. */
export function plot(element, card, forecast, asked) {
  for (const [each, chart] of charts) if (!each.isConnected && charts.delete(each)) chart.destroy();
  const chart = charts.get(element) ?? create(element, card);
  const span = asked.hours * 3600;
  const address = `history.json?${new URLSearchParams(asked)}`;
  if (chart.address !== address) chart.past = chart.due = null;
  chart.address = address;
  if (performance.now() > chart.due) {
    chart.due = performance.now() + Math.min(Math.max(5000, span), 60_000); // a longer one changes less
    fetch(address)
      .then((reply) => reply.json())
      .then((past) => chart.address === address && (chart.past = past))
      .catch(() => (chart.due = performance.now() + 5000));
  }

  // The card's own newest readings are finer than the stored ones, but may leave out a peak.
  const now = (card.now ??= Date.now() / 1000);
  const recent = card.readings.map(([, value]) => value);
  const rows = (chart.past?.readings ?? [])
    .map(({ time, min, max }) => [seconds(time), min, max])
    .filter(([time, min, max]) => !(time > card.readings[0]?.[0]) || max > Math.max(...recent) || min < Math.min(...recent))
    .concat(card.readings.map(([time, value]) => [time + 0.001, value, value]))
    .filter(([time]) => time >= now - span)
    .sort(([a], [b]) => a - b)
    // No line is drawn across a gap, where it would be a guess.
    .flatMap((row, i, all) =>
      row[0] - all[i - 1]?.[0] > Math.max((card.max_silence_seconds ?? 300) + 60, span / 400) ? [[row[0] - 1, null, null], row] : [row],
    );
  const { origin, step_seconds, last, mean, lower, upper } = forecast ?? {};
  const fan = forecast?.status === "ok" ? mean.map((value, k) => [origin + (k + 1) * step_seconds, lower[k], upper[k], value]) : [];
  if (fan.length && last !== null) fan.unshift([origin, last, last, last]);
  const imputed = forecast?.slots?.filter((slot) => slot[2]) ?? [];
  const stray = card.newest?.out_of_range ? [[card.newest.time, card.newest.value]] : [];
  const columns = (table, count) => Array.from({ length: count }, (_, i) => table.map((row) => row[i]));

  chart.card = card;
  chart.period = [now - span, now + (forecast?.horizon_seconds || span / 50)];
  chart.setSize({ width: element.clientWidth, height: element.clientHeight });
  chart.setData(uPlot.join([columns(rows, 3), columns(fan, 4), columns(imputed, 2), columns(stray, 2)]));
}

function create(element, card) {
  const readout = Object.assign(document.createElement("p"), { className: "readout" });
  const font = `${0.8 * parseFloat(getComputedStyle(element).fontSize)}px system-ui`;
  const axis = { stroke: FAINT, font, grid: { stroke: RULE, width: 1 }, ticks: { show: false } };
  const line = (stroke, width, dash) => ({ stroke, width, dash, points: { show: width > 1, size: 2 } });
  const dots = (fill) => ({ paths: () => null, points: { show: true, size: 9, stroke: INK, fill } });
  const chart = new uPlot(
    {
      width: 1,
      height: 1,
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), zone),
      scales: { x: { range: (chart) => chart.period }, y: { range: extent } },
      axes: [
        { ...axis, size: 26, space: 100, values: (chart, times) => times.map((time) => clock(time, chart.card.now)) },
        { ...axis, size: 46, values: (_, levels) => levels.map(figure) },
      ],
      series: [{}, line(INK, 1), line(INK, 2), line(BLUE, 0), line(BLUE, 0), line(BLUE, 2, [3, 5]), dots(RULE), dots("#c8141e")],
      bands: [{ series: [2, 1], fill: `${INK}55` }, { series: [4, 3], fill: `${BLUE}44` }],
      hooks: { init: [(chart) => Object.assign(chart, { card, period: [0, 1] })], drawAxes: [mark], setCursor: [(chart) => (readout.textContent = reading(chart))] },
    },
    null,
    element,
  );
  // The library follows only a mouse.
  chart.over.onpointermove = chart.over.onpointerdown = ({ offsetX, offsetY }) => chart.setCursor({ left: offsetX, top: offsetY });
  element.append(readout);
  charts.set(element, (element.chart = chart));
  return chart;
}

/** Takes in the next limit on each side, so that height shows how much room is left. */
function extent({ card }, least, most) {
  const thresholds = (low) => card.limits.filter((each) => each.low === low).map((each) => each.threshold);
  const bound = MOST_LIMITS_OF_HEIGHT * Math.max(0, ...card.limits.map((each) => Math.abs(each.threshold))) || Infinity;
  const all = [least, most, Math.min(...thresholds(false)), Math.max(...thresholds(true))].filter(Number.isFinite);
  return all.length ? uPlot.rangeNum(Math.max(Math.min(...all), -bound), Math.min(Math.max(...all), bound), 0.1, true) : [0, 1];
}

/** The episodes and the limits, under the lines. */
function mark(chart) {
  const { ctx, bbox, card, past } = chart;
  const x = (time) => Math.max(bbox.left, chart.valToPos(time, "x", true));
  for (const [kind, shade] of Object.entries(SHADES)) {
    ctx.fillStyle = shade;
    for (const { start, end } of past?.[kind] ?? []) {
      const [from, to] = [seconds(start), seconds(end ?? past.until)];
      if (to > chart.period[0]) ctx.fillRect(x(from), bbox.top, Math.max(2, x(to) - x(from)), bbox.height);
    }
  }
  ctx.save();
  Object.assign(ctx, { fillStyle: RED, textAlign: "left", textBaseline: "bottom" });
  for (const { name, threshold } of card.limits) {
    const y = chart.valToPos(threshold, "y", true);
    if (y < bbox.top || y > bbox.top + bbox.height) continue;
    ctx.fillRect(bbox.left, y, bbox.width, devicePixelRatio);
    ctx.fillText(` ${name} ${figure(threshold)}`, bbox.left, y);
  }
  ctx.restore();
}

/** What is under the pointer or the finger. */
function reading(chart) {
  const { cursor, data, card, past } = chart;
  if (!(cursor.left >= 0)) return "";
  const at = chart.posToVal(cursor.left, "x");
  const gap = past?.gaps.find(({ start, end }) => seconds(start) <= at && !(seconds(end) < at));
  const [time, min, max, lower, upper] = data.map((column) => column[cursor.idx]);
  const values = new Set([min ?? lower, max ?? upper].filter(Number.isFinite).map((value) => brief(value, card.limits)));
  if (gap || !values.size) return `${clock(at, card.now)} · ${gap?.reason ?? "no reading"}`;
  return `${clock(time, card.now)} · ${Number.isFinite(min) ? "" : "forecast "}${[...values].join(" to ")} ${card.unit ?? ""}`;
}
