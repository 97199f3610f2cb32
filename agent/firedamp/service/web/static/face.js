// The gateway's own page.

import { link, scrollToWanted, showCards, tile, viewLink, wanted } from "./deck.js";
import { put } from "./elements.js";
import { doubted, follow } from "./poll.js";
import { blindness, showSummary, summary } from "./summary.js";

function show(board, lost, seconds) {
  const cards = (board?.cards ?? []).map((card) => (lost ? doubted(card, seconds) : card));
  // "All clear" takes a live agent, a broker, and no sensor in doubt.
  const stalled = !lost && board.unhealthy.length > 0;
  const blind = stalled ? "STALE: the agent has stalled" : blindness(lost, seconds, board?.connected);
  const problems = lost
    ? ["Nothing on this page is current. It keeps asking the agent."]
    : [...board.unready, ...board.degraded];
  if (board?.trial) problems.unshift("TRIAL: these readings are replayed. This is not a live mine.");

  showSummary(summary(cards, blind), board?.trial ? board.gateway + " (TRIAL)" : board?.gateway ?? "firedamp", cards, { ...board, problems }, lost || stalled);

  const compact = wanted().has("compact");
  const views = [viewLink("Cards", {}, !compact), viewLink("Compact", { compact: 1 }, compact)];
  put("views", cards.length > 6 || compact ? views : []);
  put("tiles", compact ? cards.map((card) => tile(card, link({ sensor: card.name }))) : []);
  showCards(compact ? [] : cards);
  scrollToWanted();
}

follow(() => "board.json", 1000, show);
