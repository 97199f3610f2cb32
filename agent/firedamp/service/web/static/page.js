// Asks the agent for the board, shows it, and stops believing it when no new one comes.

import { cardContent } from "./card.js";
import { chart } from "./chart.js";
import { html, put, shape } from "./elements.js";
import { duration, sentence } from "./words.js";

const POLL_MS = 1000;
const STALE_MS = 6000;
const WORST_FIRST = ["exceeded", "warning", "unknown", "clear"];

const byId = (id) => document.getElementById(id);
// The first stops while a phone sleeps and the second can be set back, so age is by the larger.
const clocks = () => [performance.now(), Date.now()];
const since = (then) => Math.max(...clocks().map((time, i) => time - then[i]));

let board = null;
let asked = clocks(); // when `board` was asked for, which is the oldest that it can be
const plots = new Map(); // element -> [card, forecast]

async function poll() {
  const started = clocks();
  try {
    const reply = await fetch("board.json", { signal: AbortSignal.timeout(STALE_MS) });
    if (reply.ok) [board, asked] = [await reply.json(), started];
  } catch {
    // No answer is no news. Its age alone turns the board stale.
  }
  // A gateway that is slow to answer is asked less often.
  setTimeout(poll, Math.min(Math.max(POLL_MS, 5 * since(started)), STALE_MS / 3));
  show();
}

/** As the agent treats a silent sensor: no value, no forecast, and only an exceedance stands. */
function doubted(card, seconds) {
  const doubt = (state) => (state === "exceeded" ? state : "unknown");
  return {
    ...card,
    state: doubt(card.state),
    value: null,
    trouble: "no answer",
    now: card.now + seconds,
    limits: card.limits.map((limit) => ({ ...limit, state: doubt(limit.state) })),
    forecasts: card.forecasts.map((forecast) => ({ ...forecast, status: "no_data", chances: [] })),
  };
}

/** [state, headline]. "All clear" takes a live agent, a broker, and no sensor in doubt. */
function summary(cards, lost, seconds) {
  const named = (state) => {
    const names = cards.filter((card) => card.state === state).map((card) => card.name);
    const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
    return names.length ? names.slice(0, 3).join(", ") + more : "";
  };
  if (lost || board.stalled.length) {
    const why = lost ? `no answer for ${duration(seconds)}` : "the agent has stalled";
    const over = named("exceeded");
    return over ? ["exceeded", `STALE: ${why}. EXCEEDED: ${over}`] : ["unknown", `STALE: ${why}`];
  }
  const worst = WORST_FIRST.find(named);
  if (worst === "exceeded" || worst === "warning") return [worst, `${worst.toUpperCase()}: ${named(worst)}`];
  if (!board.connected) return ["unknown", "No link to the broker"];
  if (worst === "unknown") return [worst, `UNKNOWN: ${named(worst)}`];
  return worst ? [worst, "All clear"] : ["unlimited", "No limits are set"];
}

function show() {
  const seconds = since(asked) / 1000;
  const lost = seconds > STALE_MS / 1000;
  if (!board && !lost) return;
  const cards = (board?.cards ?? []).map((card) => (lost ? doubted(card, seconds) : card));
  const [state, headline] = summary(cards, lost, seconds);
  const gateway = board?.gateway ?? "firedamp";
  const tally = WORST_FIRST.map((each) => [cards.filter((card) => card.state === each).length, each]);
  const problems = lost
    ? ["Nothing on this page is current. It keeps asking the agent."]
    : [...board.stalled, ...board.problems];

  document.title = `${headline} · ${gateway}`;
  document.body.classList.toggle("stale", lost || board.stalled.length > 0);
  byId("summary").dataset.state = state;
  put(byId("headline"), shape(state), html("span", {}, headline));
  put(byId("gateway"), gateway);
  put(byId("tally"), tally.filter(([count]) => count).map((each) => each.join("\u00a0")).join(" · "));
  put(byId("problems"), problems.map((text) => html("p", { class: "problem" }, sentence(text))));

  // Should drawing fail, an empty page is safer than the last one.
  byId("cards").replaceChildren();
  plots.clear();
  byId("cards").append(...cards.map(article));
  draw();
}

function article(card) {
  const plot = (forecast) => {
    const element = html("div", { class: forecast ? "plot ahead" : "plot" });
    plots.set(element, [card, forecast]);
    return element;
  };
  return html("article", { class: "card", "data-state": card.state }, cardContent(card, plot));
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

addEventListener("scroll", draw, { passive: true });
addEventListener("resize", show);
document.addEventListener("visibilitychange", show);
setInterval(() => since(asked) > STALE_MS && show(), 500);
poll();
