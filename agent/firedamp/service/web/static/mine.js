// The whole mine, at the surface.

import { acknowledgeButton, attention } from "./attention.js";
import { scrollToWanted, showCards, viewLink, wanted } from "./deck.js";
import { byId, html, put } from "./elements.js";
import { events, handover } from "./events.js";
import { faceSection } from "./faces.js";
import { acknowledge, remove } from "./orders.js";
import { doubt, doubted, follow } from "./poll.js";
import { chime, sound } from "./sound.js";
import { blindness, named, showSummary, summary } from "./summary.js";
import { clock, WITH_SECONDS } from "./times.js";
import { nameOf } from "./words.js";

const MOST_TILES = 72; // in a larger mine, only the faces where something is wrong get tiles
const KINDS = { exceeded: "Exceeded", warning: "Warning", unknown: "Blind", calibration: "Calibration" };
const NOTHING = { order: [], faces: {}, attention: [], problems: [], now: Date.now() / 1000 };

let shown = NOTHING;
let online = [];
let page = 0;

const eventFace = () => byId("face").value || (wanted().get("face") ?? "");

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
    attention: mine.attention.map((item) => ({ ...item, card: item.card && doubted(item.card, seconds) })),
    problems: ["Nothing on this page is current. It keeps asking firedamp watch."],
  };
}

/** "All clear" takes an answer, a broker, every face online, and no sensor in doubt. */
function mineSummary(mine, faces, sensors, blind) {
  if (!faces.length && !blind) return ["unknown", "No face has been heard yet"];
  const those = (label, belongs) => !blind && named(label, faces.filter(belongs).map((face) => face.name));
  const lost = [
    those("NO CONTACT", (face) => face.contact === "no_contact"),
    those("STOPPED", (face) => face.contact === "stopped"),
    those("UNKNOWN", (face) => face.contact === "online" && face.state === "unknown" && face.sensors.every((each) => each.state !== "unknown")),
  ];
  const waits = (card) => mine.attention.some((item) => item.sounds && item.face === card.face && item.sensor === card.name);
  const missed = mine.attention.filter((item) => item.end).map((item) => `${item.label} at ${title(item.face)}`);
  const inOrder = [...sensors.filter(waits), ...sensors.filter((card) => !waits(card))];
  return summary(inOrder, blind, (card) => `${nameOf(card)} at ${title(card.face)}`, lost, named("Was exceeded", [...new Set(missed)]));
}

const options = (id, all, choices) => put(id, [["", all], ...choices].map(([value, words]) => html("option", { value, "data-key": value }, words)));

function show(answer, lost, seconds) {
  const mine = (shown = lost ? doubtedMine(answer ?? NOTHING, seconds) : answer);
  const faces = mine.order.map((name) => ({ name, ...mine.faces[name] }));
  const sensors = faces.flatMap(({ name, contact, sensors }) => sensors.map((each) => ({ ...each, face: name, lost: contact !== "online" })));
  const now = mine.now + seconds;
  const blind = blindness(lost, seconds, mine.connected);
  showSummary(mineSummary(mine, faces, sensors, blind), faces.some((face) => face.trial) ? "Includes a TRIAL" : "The mine", sensors, mine, lost);
  // Should anything below fail, the bar is right, and the stylesheet hides what is left from before.
  document.body.classList.add("drawing");

  const sounding = mine.attention.filter((item) => item.sounds).map((item) => item.waiting);
  sound(["exceeded", "warning"].find((state) => sounding.includes(state)) ?? (blind ? "blind" : null));
  if (faces.some((face) => face.contact !== "online" && online.includes(face.name))) chime();
  online = faces.filter((face) => face.contact === "online").map((face) => face.name);

  const chosen = faces.find((face) => face.name === wanted().get("face"));
  const view = wanted().has("handover") ? "handover" : !chosen ? (sensors.length > MOST_TILES ? "brief" : "tiles") : wanted().has("compact") ? "alone" : "cards";
  document.body.dataset.view = view;
  put("clock", clock(now, now, WITH_SECONDS));
  put(
    "views",
    viewLink("All faces", {}, !chosen && view !== "handover"),
    chosen && viewLink("Compact", { face: chosen.name, compact: 1 }, view === "alone"),
    chosen && viewLink("Cards", { face: chosen.name }, view === "cards"),
    (view === "handover" ? [6, 8, 12, 24] : [8]).map((hours) =>
      viewLink(view === "handover" ? `${hours} h` : "Handover", { handover: hours }, wanted().get("handover") === String(hours)),
    ),
  );
  put("faces", (chosen ? [chosen] : faces).map((face) => faceSection(face, view, now)));
  put("attention", attention(mine.attention, now, title));
  const narrowed = sensors.filter((each) => [each.face, ""].includes(eventFace()));
  options("face", chosen?.name ?? "All faces", faces.map(({ name }) => [name, name]).sort());
  options("sensor", "All sensors", [...new Map(narrowed.map((each) => [each.name, eventFace() ? nameOf(each) : each.name]))].sort());
  options("kind", "All kinds", Object.entries(KINDS));
  const button = (card) => acknowledgeButton(mine.attention.find((item) => item.face === chosen.name && item.sensor === card.name));
  showCards((view === "cards" && chosen.cards) || [], { face: chosen?.name }, button);
  document.body.classList.remove("drawing");
  if (view !== "cards" || chosen.cards) scrollToWanted();
}

const address = () => `mine.json?${new URLSearchParams({ face: wanted().get("face") ?? "" })}`;
const askAgain = follow(address, 400, show);

function showRecord(record, lost) {
  if (shown === NOTHING) return; // the mine's time zone is not known yet
  const stale = lost && html("p.problem", "The record cannot be read now.");
  put("events", stale, record && !record.from && events(record, title));
  put("handover", stale, record?.from && handover(record, title));
  byId("newer").disabled = !page;
  byId("older").disabled = !record?.more;
}

const narrowing = () => ({ ...Object.fromEntries(new FormData(byId("narrow"))), face: eventFace(), page });
const recordAddress = () => `events.json?${new URLSearchParams(wanted().has("handover") ? { hours: wanted().get("handover") } : narrowing())}`;
const askForRecord = follow(recordAddress, 1000, showRecord);
const turnTo = (number) => askForRecord((page = Math.max(0, number)));

byId("narrow").onchange = onhashchange = () => turnTo(0);
byId("newer").onclick = () => turnTo(page - 1);
byId("older").onclick = () => turnTo(page + 1);
byId("print").onclick = () => print();

byId("mine").addEventListener("click", ({ target }) => {
  const { alarm, face } = target.closest("button")?.dataset ?? {};
  const meant = (item) => (alarm === "all" ? item.sounds : item.turn === alarm);
  if (alarm) acknowledge(shown.attention.filter(meant), shown.operators, () => askAgain().then(() => shown.attention));
  if (face !== undefined) remove(face, shown.faces[face], shown.operators, askAgain);
});
