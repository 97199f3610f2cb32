// Times as the mine's clocks show them. With no zone given, they are in UTC, as in a review.

let format;
setZone();

export function setZone(name) {
  const options = { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  const make = (timeZone) => new Intl.DateTimeFormat("en-GB", { ...options, hourCycle: "h23", timeZone });
  try {
    format = make(name ?? "UTC");
  } catch {
    format = make("UTC"); // a zone that this browser does not know
  }
}

export const zone = () => format.resolvedOptions().timeZone;

/** IANA counts its fixed offsets westwards, which misleads. */
export const zoneName = () => zone().replace(/Etc\/GMT(.)/, (_, sign) => (sign === "-" ? "UTC+" : "UTC-"));

const parts = (seconds) => Object.fromEntries(format.formatToParts(seconds * 1000).map((p) => [p.type, p.value]));

/** With its date, unless it is on the same day as `now`. */
export function clock(time, now, { seconds = false } = {}) {
  const [then, today] = [parts(time), parts(now)];
  const sameDay = then.day === today.day && Math.abs(now - time) < 2 * 86400;
  return `${sameDay ? "" : `${then.day}\u00a0${then.month} `}${then.hour}:${then.minute}${seconds ? `:${then.second}` : ""}`;
}
