// One line of the mine's list of events.

import { html, shape } from "./elements.js";
import { clock } from "./times.js";
import { counted, withUnit } from "./words.js";

const LATE_SECONDS = 90;
const CONTACT = {
  online: ["clear", "Online"],
  stopped: ["unknown", "The agent stopped"],
  no_contact: ["unknown", "No contact"],
  listening: ["unlimited", "Listening to the broker"],
  not_listening: ["unknown", "Lost the broker"],
};

/** [state, what happened, more]. */
function told(event) {
  const { kind, state, label, limit, name, note } = event;
  if (kind === "acknowledged") return ["unlimited", `${name} acknowledged ${label}, ${limit}: ${state}`, note];
  if (kind === "removed") return ["unlimited", `${name} removed ${event.whole ? "the face" : "its old topics"}`, note];
  if (kind !== "alarm") return CONTACT[state];
  if (event.others) {
    const more = event.others.length ? ` and ${counted(event.others.length, "other")}` : "";
    return [state, `${label}${more}: ${state}`, state === "unknown" && event.reason];
  }
  const value = event.value === null ? "" : ` at ${withUnit(event.value, event.unit)}`;
  return [state, `${label}, ${limit}: ${state}${value}`, event.maintenance ? "in calibration" : (event.why ?? event.reason)];
}

export function event(each, now, title) {
  const [state, what, more] = told(each);
  const late = Math.abs(each.arrived - each.time) > LATE_SECONDS && `heard at ${clock(each.arrived, now)}`;
  return html(
    "li",
    { "data-event": state },
    html("time", clock(each.time, now, { seconds: true })),
    shape(state),
    html("p", each.face && html("b", title(each.face), " "), what, [more, late].map((text) => text && html("small", text))),
  );
}
