// The whole mine, at the surface.

import { attention } from "./attention.js";
import { scrollToWanted, showCards, viewLink, wanted } from "./deck.js";
import { byId, html, put } from "./elements.js";
import { event } from "./events.js";
import { faceSection } from "./faces.js";
import { acknowledge, remove } from "./orders.js";
import { doubt, doubted, follow } from "./poll.js";
import { chime, sound } from "./sound.js";
import { blindness, named, said, showSummary, summary } from "./summary.js";
import { clock, setZone, zoneName } from "./times.js";
import { nameOf } from "./words.js";

const MOST_TILES = 72; // in a larger mine, only the faces where something is wrong get tiles
const NOTHING = { order: [], faces: {}, attention: [], events: [], problems: [], now: Date.now() / 1000 };

let shown = NOTHING;
let online = [];

// A trial is marked wherever it is named, since a live face's alarm may stand beside it.
const title = (name) => name + (shown.faces[name]?.trial ? " (TRIAL)" : "");

function doubtedMine(mine, seconds) {
  const all = (cards) => cards?.map((card) => doubted(card, seconds));
  const faces = Object.entries(mine.faces).map(([name, face]) => [
    name,
    { ...face, state: doubt(face.state), contact: "no_answer", sensors: all(face.sensors), cards: all(face.cards) },
  ]);
  return {
    ...mine,
    faces: Object.fromEntries(faces),
    attention: mine.attention
      .filter((item) => item.state === "exceeded")
      .map((item) => (item.over ? item : { ...item, card: doubted(item.card, seconds) })),
    problems: ["Nothing on this page is current. It keeps asking firedamp watch."],
  };
}

/** "All clear" takes an answer, a broker, every face online, and no sensor in doubt. */
function mineSummary(mine, faces, sensors, blind) {
  const those = (belongs) => faces.filter(belongs).map((face) => face.name);
  const lost = blind
    ? []
    : [
        named("NO CONTACT", those((face) => face.contact === "no_contact")),
        named("STOPPED", those((face) => face.contact === "stopped")),
      ];
  const where = (card) => `${nameOf(card)} at ${card.face}`;
  const heard = sensors.filter((card) => card.state !== "unknown" || card.contact === "online");
  const [state, headline] = summary(heard, blind, where);
  if (blind || state === "exceeded" || state === "warning") return [state, said(headline, ...lost)];

  const over = mine.attention.filter((item) => item.over);
  const missed = named("Was exceeded", over.map((item) => `${item.label} at ${title(item.face)}`));
  const quiet = state === "clear" || state === "unlimited";
  const unsure = quiet && named("UNKNOWN", those((face) => face.contact === "online" && face.state === "unknown"));
  if (said(...lost, unsure)) return ["unknown", said(...lost, quiet ? unsure : headline, missed)];
  if (!faces.length) return ["unknown", "No face has been heard yet"];
  return missed && quiet ? ["test-gas", `Clear now. ${missed}`] : [state, said(headline, missed)];
}

function show(answer, lost, seconds) {
  const mine = (shown = lost ? doubtedMine(answer ?? NOTHING, seconds) : answer);
  const faces = mine.order.map((name) => ({ name, ...mine.faces[name] }));
  const sensors = faces.flatMap(({ name, contact, sensors }) => sensors.map((each) => ({ ...each, face: title(name), contact })));
  const now = mine.now + seconds;
  const blind = blindness(lost, seconds, mine.connected);
  document.body.classList.toggle("stale", lost);
  document.body.classList.toggle("unlinked", !mine.connected);
  showSummary(mineSummary(mine, faces, sensors, blind), faces.some((face) => face.trial) ? "Includes a TRIAL" : "The mine", sensors, mine.problems);
  // Should anything below fail, the bar is right, and the stylesheet hides what is left from before.
  document.body.classList.add("drawing");

  const sounding = mine.attention.filter((item) => item.sounds).map((item) => item.state);
  sound(["exceeded", "warning"].find((state) => sounding.includes(state)) ?? (blind ? "blind" : null));
  if (faces.some((face) => face.contact !== "online" && online.includes(face.name))) chime();
  online = faces.filter((face) => face.contact === "online").map((face) => face.name);

  setZone(mine.timezone);
  const chosen = faces.find((face) => face.name === wanted().get("face"));
  const view = !chosen ? (sensors.length > MOST_TILES ? "brief" : "tiles") : wanted().has("compact") ? "alone" : "cards";
  document.body.dataset.view = view;
  put("clock", clock(now, now, { seconds: true }));
  put("zone", `${zoneName()} time`);
  put(
    "views",
    viewLink("All faces", {}, !chosen),
    chosen && viewLink("Compact", { face: chosen.name, compact: 1 }, view === "alone"),
    chosen && viewLink("Cards", { face: chosen.name }, view === "cards"),
  );
  put("faces", (chosen ? [chosen] : faces).map((face) => faceSection(face, view, now)));
  put("attention", attention(mine.attention, now, title));
  put("events", mine.events.length ? mine.events.map((each) => event(each, now, title)) : html("li", "None yet"));
  showCards((view === "cards" && chosen.cards) || []);
  document.body.classList.remove("drawing");
  if (view !== "cards" || chosen.cards) scrollToWanted();
}

const address = () => `mine.json?${new URLSearchParams({ face: wanted().get("face") ?? "" })}`;
const askAgain = follow(address, 400, show);

byId("mine").addEventListener("click", ({ target }) => {
  const { alarm, face } = target.closest("button")?.dataset ?? {};
  const meant = (item) => (alarm === "all" ? item.sounds : item.key === alarm);
  if (alarm) acknowledge(shown.attention.filter(meant), shown.operators, askAgain);
  if (face !== undefined) remove(face, shown.faces[face], shown.operators, askAgain);
});
