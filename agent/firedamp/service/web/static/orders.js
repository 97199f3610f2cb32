// What an operator sends: an acknowledgement, or the removal of a face.

import { byId, html, put } from "./elements.js";

const dialog = byId("order");
const fields = dialog.querySelector("form").elements;
let open = null; // { path, orders, done }

/**
 * Only the episodes that were on the page at the click. `done()` gives those that are there afterwards:
 * if one has got worse meanwhile, it is offered in its place, with the note as it was typed.
 */
export function acknowledge(items, operators, done) {
  const lines = items.map((item) => `${item.face} · ${item.label} · ${item.limit} · ${item.end ? "was " : ""}${item.kind}`);
  const orders = items.map(({ face, sensor, limit, id, turn }) => ({ face, sensor, limit, id, turn }));
  ask("Acknowledge", [...lines, "This silences the sound on every page. It changes no state."], operators);
  const again = async () => {
    const worse = (await done()).filter((item) => item.sounds && orders.some(({ face, sensor }) => face === item.face && sensor === item.sensor));
    if (worse.length) acknowledge(worse, operators, done);
  };
  open = { path: "acknowledge", orders, done: again };
}

export function remove(face, { contact, state }, operators, done) {
  const about =
    contact === "online"
      ? `What ${face} no longer sends leaves the page.`
      : `${face} leaves the page until it is heard again. Its record is kept.`;
  ask("Remove", [about, state === "exceeded" && "A limit there was exceeded when last heard."], operators);
  open = { path: "remove", orders: [{ face }], done };
}

function ask(verb, lines, operators) {
  put("order-title", verb);
  put("order-send", verb);
  put("order-about", lines.map((line) => line && html("p", line)));
  put("order-error", operators === "none" && "This page is read-only: firedamp watch has no operator password.");
  byId("order-password").hidden = operators !== "password";
  dialog.showModal();
  (fields.operator.value ? fields.note : fields.operator).focus();
}

dialog.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { path, orders, done } = open;
  const who = { name: fields.operator.value, note: fields.note.value, password: fields.password.value };
  let trouble = "";
  byId("order-send").disabled = true;
  try {
    for (const order of [...orders]) {
      const reply = await fetch(path, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ ...order, ...who }),
        referrerPolicy: "same-origin", // with none, some browsers send their Origin as "null"
        signal: AbortSignal.timeout(10_000),
      });
      if (reply.ok) orders.splice(orders.indexOf(order), 1);
      else trouble = await reply.text();
      if (!reply.ok && reply.status !== 409) break; // one alarm that has changed holds up no other
    }
  } catch {
    trouble = "No answer from firedamp watch. Try again.";
  }
  if (!trouble) dialog.close();
  await done();
  byId("order-send").disabled = false;
  put("order-error", trouble);
});

// The next shift finds nothing of this one's but a name.
dialog.addEventListener("close", () => (fields.note.value = fields.password.value = ""));
byId("order-cancel").addEventListener("click", () => dialog.close());
