"""The messages for what can be wrong with a sensor. `section` is its place in the config."""

from shlex import quote

from firedamp.alarms.plausible import Plausible
from firedamp.messages import Problem
from firedamp.units import format_duration, rough_duration, rough_seconds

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
    "silent": (
        "max_silence",
        "No current reading has come for {}. If the device is sound and sends less often than "
        "that, as one that reports on change may, raise max_silence.",
    ),
    "flat": ("max_flat", "It has read {:g} for over {}. If it is not stuck, raise max_flat."),
    "undated": (
        "time_format",
        "Its time is unreadable, so a reading may be of any age. Set time_format to read it.",
    ),
    "frozen timestamp": ("time_format", "Its values change, but all are dated {}."),
    "clock unconfirmed": (
        "time_format",
        "Its timestamps have yet to keep pace with real time, so they may be from a buffer.",
    ),
    "old readings": ("time_format", "Its messages date their values {} ago."),
    "alternating": (
        "where",
        "The readings alternate across the limit, as when two devices share a topic. "
        "Give each its own sensor, by topic or with where.",
    ),
}
"""By reason: the key that may settle it, and what people are told."""
BY_ARRIVAL = 'If the device never buffers, mend its clock or set time_format = "arrival".'


def of(section: str, reason: str, *facts: object, sent: str | None = None) -> Problem:
    """The `facts` fill the gaps in its text. `sent` is what came in place of a reading."""
    key, advice = _REMEDIES.get(reason, (None, ""))
    detail = f"It sent {sent}. {advice}".rstrip() if sent else advice.format(*facts)
    return Problem(reason, detail or None, key and f"{section}.{key}")


def slow(section: str, period: float, max_silence: float) -> Problem:
    detail = (
        f"Readings come {rough_duration(period)} apart, and each is trusted for only "
        f"{format_duration(max_silence)}. If that is its usual rate, "
        f'set max_silence = "{format_duration(rough_seconds(3 * period))}".'
    )
    return Problem("slow", detail, f"{section}.max_silence")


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


def behind(sensor: str, age: float) -> Problem:
    detail = (
        f"Its readings are dated {rough_duration(age)} behind its clock, as in a backlog. If they "
        f"are live, and that clock was set back, run: firedamp reset --clock {quote(sensor)}"
    )
    return Problem("old readings", detail)


def input_unknown(name: str, cause: Problem) -> Problem:
    detail = f"Its input {name} is in doubt: {cause.reason}. {cause.detail or ''}"
    return Problem("input unknown", detail.rstrip(), cause.key)


def flapping(key: str | None) -> Problem:
    detail = "The state changes too often, so it is held at its worst until 10 minutes are quiet."
    return Problem("flapping", detail, key)
