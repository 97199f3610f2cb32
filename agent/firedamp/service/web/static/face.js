// The gateway's own page.

import { link, scrollToWanted, showCards, tile, viewLink, wanted } from "./deck.js";
import { byId, put } from "./elements.js";
import { doubted, follow } from "./poll.js";
import { showSummary, summary } from "./summary.js";
import { setZone } from "./times.js";
import { duration } from "./words.js";

function show(board, lost, seconds) {
  const cards = (board?.cards ?? []).map((card) => (lost ? doubted(card, seconds) : card));
  // "All clear" takes a live agent, a broker, and no sensor in doubt.
  let blind = board?.connected ? "" : "No link to the broker";
  if (lost) blind = `STALE: no answer for ${duration(seconds)}`;
  else if (board.stalled.length) blind = "STALE: the agent has stalled";
  const problems = lost
    ? ["Nothing on this page is current. It keeps asking the agent."]
    : [...board.stalled, ...board.problems];
  if (board?.trial) problems.unshift("TRIAL: these readings are replayed. This is not a live mine.");

  document.body.classList.toggle("stale", lost || board.stalled.length > 0);
  document.body.classList.toggle("unlinked", !board?.connected);
  showSummary(summary(cards, blind), board?.trial ? board.gateway + " (TRIAL)" : board?.gateway ?? "firedamp", cards, problems);
  setZone(board?.timezone);

  const compact = wanted().has("compact");
  const views = [viewLink("Cards", {}, !compact), viewLink("Compact", { compact: 1 }, compact)];
  put(byId("views"), cards.length > 6 || compact ? views : []);
  put(byId("tiles"), compact ? cards.map((card) => tile(card, link({ sensor: card.name }))) : []);
  showCards(compact ? [] : cards);
  scrollToWanted();
}

follow(() => "board.json", 1000, show);
