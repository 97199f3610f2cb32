// Asks the server again and again, and stops believing its last answer when no new one comes.

const STALE_MS = 6000;

// The first stops while a phone sleeps and the second can be set back, so age is by the larger.
const clocks = () => [performance.now(), Date.now()];
const since = (then) => Math.max(...clocks().map((time, i) => time - then[i]));

/** Calls `show(answer, lost, seconds)`, with the answer's age. Returns a way to ask at once. */
export function follow(address, everyMs, show) {
  let answer = null;
  let asked = clocks(); // when `answer` was asked for, which is the oldest that it can be
  let timer;

  function tell() {
    const lost = since(asked) > STALE_MS;
    if (answer || lost) show(answer, lost, since(asked) / 1000);
  }

  async function poll() {
    const started = clocks();
    try {
      const reply = await fetch(address(), { signal: AbortSignal.timeout(STALE_MS) });
      const next = reply.ok && (await reply.json());
      if (next && started[0] >= asked[0]) [answer, asked] = [next, started];
    } catch {
      // No answer is no news. Its age alone turns the page stale.
    }
    // A server that is slow to answer is asked less often.
    clearTimeout(timer);
    timer = setTimeout(poll, Math.min(Math.max(everyMs, 5 * since(started)), 2 * everyMs));
    tell();
  }

  addEventListener("resize", tell);
  addEventListener("hashchange", poll);
  document.addEventListener("visibilitychange", tell);
  setInterval(() => since(asked) > STALE_MS && tell(), 500);
  poll();
  return poll;
}

export const doubt = (state) => (state === "exceeded" ? state : "unknown");

const NO_PROBLEM = { reason: null, detail: null, key: null };

/** As the agent treats a stall: no value, no forecast, and only an exceedance stands. */
export const doubted = (card, seconds) => ({
  ...card,
  ...NO_PROBLEM,
  state: doubt(card.state),
  was_warning: card.was_warning || card.state === "warning",
  value: null,
  trouble: "no answer",
  now: card.now + seconds,
  limits: card.limits.map((limit) => ({ ...limit, state: doubt(limit.state) })),
  forecasts: card.forecasts?.map((forecast) => ({ ...forecast, ...NO_PROBLEM, status: "no_data", limits: [] })),
});
