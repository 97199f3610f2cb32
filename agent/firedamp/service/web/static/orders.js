// What an operator sends: an acknowledgement, or the removal of a face.

import { sensorOf } from "./attention.js";
import { byId, html, put } from "./elements.js";

const dialog = byId("order");
const fields = dialog.querySelector("form").elements;
let open = null; // { path, orders, done }

/** Only the alarms that were on the page at the click. One that comes meanwhile is not among them. */
export function acknowledge(items, operators, done) {
  const lines = items.map((item) => `${item.face} · ${sensorOf(item)} · ${item.limit} · ${item.over ? "was " : ""}${item.state}`);
  const orders = items.map(({ face, sensor, limit, id }) => ({ face, sensor, limit, id }));
  ask("Acknowledge", [...lines, "This silences the sound on every page. It changes no state."], operators);
  open = { path: "acknowledge", orders, done };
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
  fields.note.value = "";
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
    while (orders.length) {
      const reply = await fetch(path, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ ...orders[0], ...who }),
        referrerPolicy: "same-origin", // with none, some browsers send their Origin as "null"
        signal: AbortSignal.timeout(10_000),
      });
      if (!reply.ok) trouble = await reply.text();
      if (!reply.ok && reply.status !== 409) break; // one alarm that has changed holds up no other
      orders.shift();
    }
  } catch {
    trouble = "No answer from firedamp watch. Try again.";
  }
  byId("order-send").disabled = false;
  put("order-error", trouble);
  if (!trouble) dialog.close();
  done();
});

byId("order-cancel").addEventListener("click", () => dialog.close());
