"""The messages for what can be wrong with a sensor. `section` is its place in the config."""

from shlex import quote

from firedamp.alarms.plausible import Plausible
from firedamp.messages import Problem
from firedamp.units import format_duration, format_time, rough_duration, rough_seconds

NO_READING = Problem("no reading yet", "If that lasts, `firedamp check` tests its topic and value.")
RESTARTED = Problem("restarted", "No reading is known to be current since the agent started.")
RELOADED = Problem(
    "reloaded", "The config has changed how it is read, and no reading has followed."
)
LIMIT_CHANGED = Problem("limit changed", "No reading has been checked against the new limit.")
CALIBRATING = Problem("calibrating")
QUEUED = Problem(
    "checking backlog",
    "Its readings have no time, and may have been retained or have waited at the broker. "
    "The broker's backlog is being checked, which takes up to 2 minutes.",
)

_REBIRTH = (
    "rebirth",
    "With rebirth = true, the agent asks the node for its values and aliases again.",
)
_REMEDIES = {
    "not a number": ("states", "If that word stands for a number, list it in states."),
    "unclear comma": ("decimal", 'Set decimal = "comma", or "point" if commas group thousands.'),
    "bad quality": (
        "good",
        "If that quality is sound, name its flag in quality and list it in good. "
        "If a Sparkplug node's better flag may have been missed, set rebirth = true.",
    ),
    "unscaled ratio": ("scale", "Its unit is a ratio. Set scale = 100 for %, or 1e6 for ppm."),
    "not sparkplug": ("format", "If the device sends JSON, set format."),
    "no birth": _REBIRTH,
    "messages missed": _REBIRTH,
}
BY_ARRIVAL = 'If the device never buffers, mend its clock or set time_format = "arrival".'


def reported(section: str, reason: str, sent: str | None = None) -> Problem:
    """A doubt that comes from outside the engine, as a rejection or a lost link."""
    key, advice = _REMEDIES.get(reason, (None, ""))
    detail = f"It sent {sent}. {advice}".rstrip() if sent else advice
    return Problem(reason, detail or None, key and f"{section}.{key}")


def silent(section: str, max_silence: float) -> Problem:
    detail = (
        f"No current reading has come for {format_duration(max_silence)}. If the device is sound "
        "and sends less often than that, as one that reports on change may, raise max_silence."
    )
    return Problem("silent", detail, f"{section}.max_silence")


def slow(section: str, period: float, max_silence: float) -> Problem:
    detail = (
        f"Readings come {rough_duration(period)} apart, and each is trusted for only "
        f"{format_duration(max_silence)}. If that is its usual rate, "
        f'set max_silence = "{format_duration(rough_seconds(3 * period))}".'
    )
    return Problem("slow", detail, f"{section}.max_silence")


def flat(section: str, value: float, max_flat: float) -> Problem:
    detail = (
        f"It has read {value:g} for over {format_duration(max_flat)}. "
        "If it is not stuck, raise max_flat."
    )
    return Problem("flat", detail, f"{section}.max_flat")


def out_of_range(section: str, value: float, plausible: Plausible, given: bool) -> Problem:
    bounds = f"{plausible.lowest:g} to {plausible.highest:g}"
    if given:
        why = f"outside its range of {bounds}"
    elif value in plausible.codes:
        why = "a common fault code"
    else:
        why = f"and its unit and limits allow only {bounds}"
    detail = f"It read {value:g}, {why}. If it can measure that, set a range that holds it."
    return Problem("out of range", detail, f"{section}.range")


def undated(section: str) -> Problem:
    detail = "Its time is unreadable, so a reading may be of any age. Set time_format to read it."
    return Problem("undated", detail, f"{section}.time_format")


def frozen(section: str, time: float) -> Problem:
    detail = f"Its values change, but all are dated {format_time(time)}."
    return Problem("frozen timestamp", detail, f"{section}.time_format")


def unconfirmed(section: str) -> Problem:
    detail = "Its timestamps have yet to keep pace with real time, so they may be from a buffer."
    return Problem("clock unconfirmed", detail, f"{section}.time_format")


def old(section: str, age: float) -> Problem:
    detail = f"Its messages date their values {rough_duration(age)} ago."
    return Problem("old readings", detail, f"{section}.time_format")


def behind(sensor: str, age: float) -> Problem:
    detail = (
        f"Its readings are dated {rough_duration(age)} behind its clock, as in a backlog. If they "
        f"are live, and that clock was set back, run: firedamp reset --clock {quote(sensor)}"
    )
    return Problem("old readings", detail)


def input_unknown(name: str, cause: Problem) -> Problem:
    detail = f"Its input {name} is in doubt: {cause.reason}. {cause.detail or ''}"
    return Problem("input unknown", detail.rstrip(), cause.key)


def alternating(section: str) -> Problem:
    detail = (
        "The readings alternate across the limit, as when two devices share a topic. "
        "Give each its own sensor, by topic or with where."
    )
    return Problem("alternating", detail, f"{section}.where")


def flapping(key: str | None) -> Problem:
    detail = "The state changes too often, so it is held at its worst until 10 minutes are quiet."
    return Problem("flapping", detail, key)
