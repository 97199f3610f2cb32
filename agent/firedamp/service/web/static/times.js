// Times as the mine's clocks show them. With no zone given, they are in UTC, as in a review.

export const WITH_SECONDS = "hh:mm:ss".length;
export let zone;
let day, hour;

export function setZone(name) {
  const make = (options) => new Intl.DateTimeFormat("en-GB", { ...options, timeZone: zone });
  try {
    zone = name ?? "UTC";
    [day, hour] = [make({ day: "numeric", month: "short" }), make({ timeStyle: "medium" })];
  } catch {
    setZone(); // a zone that this browser does not know
  }
}
setZone();

/** IANA counts its fixed offsets westwards, which misleads. */
export const zoneName = () => zone.replace("Etc/GMT-", "UTC+").replace("Etc/GMT+", "UTC-");

/** With its date, unless it is on the same day as `now`. */
export function clock(time, now, length = "hh:mm".length) {
  const date = day.format(time * 1000);
  const sameDay = date === day.format(now * 1000) && Math.abs(now - time) < 2 * 86400;
  return (sameDay ? "" : `${date.replace(" ", "\u00a0")} `) + hour.format(time * 1000).slice(0, length);
}
