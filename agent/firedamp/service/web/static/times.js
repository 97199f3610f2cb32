// Times as the mine's clocks show them. With no zone given, they are the browser's.

let format;

export function setZone(name) {
  const options = { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const make = (timeZone) => new Intl.DateTimeFormat("en-GB", { ...options, hourCycle: "h23", timeZone });
  try {
    format = make(name ?? undefined);
  } catch {
    format = make("UTC"); // a zone that this browser does not know
  }
}

export const zoneName = () => format.resolvedOptions().timeZone.replaceAll("_", " ");

const parts = (seconds) => Object.fromEntries(format.formatToParts(seconds * 1000).map((p) => [p.type, p.value]));

/** With its date, unless it is on the same day as `now`. */
export function clock(time, now, { seconds = false } = {}) {
  const [then, today] = [parts(time), parts(now)];
  const sameDay = then.day === today.day && Math.abs(now - time) < 2 * 86400;
  return `${sameDay ? "" : `${then.day}\u00a0${then.month} `}${then.hour}:${then.minute}${seconds ? `:${then.second}` : ""}`;
}
