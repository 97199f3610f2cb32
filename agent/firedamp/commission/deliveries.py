"""Judge what each sensor really delivers against its config and the models that read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from math import inf
from statistics import median, median_high, median_low

from firedamp.alarms.plausible import plausible_values
from firedamp.alarms.silence import SILENT_READINGS, Silence
from firedamp.commission.formats import unreadable_format
from firedamp.commission.listening import Delivery, Received
from firedamp.commission.proposal import toml
from firedamp.commission.records import records_of
from firedamp.commission.survey import EITHER_PERCENT, Candidate, survey
from firedamp.config import SensorConfig
from firedamp.config.measures import Measure, measure_of
from firedamp.config.paths import split_path
from firedamp.decode.format import Reason
from firedamp.decode.json_format import TIME_KEYS
from firedamp.engine.plans import ForecastPlan
from firedamp.engine.wiring import MAX_SILENCE_SECONDS, Wiring
from firedamp.errors import did_you_mean
from firedamp.units import rough_duration

FAR_SPANS = 3.0
"""How many widths of the training range beyond its ends count as far outside it."""
FAR_PAST_LIMIT, FAR_ABOVE_LOW_LIMIT = 10, 40
"""How many times its limit a sensor reads before a wrong scale is likelier than the air."""
_LEAP_SHARE = 1 / 6
"""Two levels are this share apart, of the largest value or limit."""
_PLACE_KEYS = ("format", "records", "where", "value")
_FIXES: dict[str, str] = {
    Reason.NOT_A_NUMBER: "see that value names the number, and list any words under states",
    Reason.FAULT_CODE: "see to the sensor, or correct fault_values",
    Reason.BAD_QUALITY: "see to the sensor, or correct good",
    Reason.READ_ERROR: "its gateway cannot read it, so look up the error there",
    Reason.WRONG_FORMAT: "correct format, which firedamp discover works out",
    Reason.UNREADABLE_TIME: 'give its pattern as time_format, or time_format = "arrival"',
    Reason.TOO_LARGE: "have the device send smaller messages",
    Reason.TOO_DEEP: "have the device send flatter messages",
    Reason.TOO_MANY_RECORDS: "have the device send smaller batches",
    Reason.NOT_SPARKPLUG: 'if it sends JSON, set format = "json"',
    Reason.NO_BIRTH: "set rebirth = true, or restart the edge node while listening",
    Reason.DEATH: "the edge node or its device is offline",
}


@dataclass
class Expectations:
    """What forecasts and estimates expect of one sensor."""

    trained: list[tuple[str, float, float]] = field(default_factory=list)
    """A config key, and the lowest and highest value that its model saw."""
    longest_period: tuple[float, str] = (inf, "")
    """Beyond which a forecast cannot fill the gaps, and that forecast's key."""
    longest_silence: float = MAX_SILENCE_SECONDS
    """To which the steps of its forecasts stretch the default `max_silence`."""


def expectations_of(wiring: Wiring) -> dict[str, Expectations]:
    expected = {
        name: Expectations(longest_silence=plan.silences[1])
        for name, plan in wiring.sensors.items()
    }
    for kind, plans in ("forecasts", wiring.forecasts), ("estimates", wiring.estimates):
        for name, plan in plans.items():
            key, ranges = f"{kind}.{name}", plan.model.spec.ranges if plan.model else {}
            for source in plan.sources:
                if not source.sensor:
                    continue
                each = expected[source.sensor]
                if source.column in ranges:
                    each.trained.append((key, *ranges[source.column]))
                if isinstance(plan, ForecastPlan):
                    longest = (plan.task.max_gap + 1) * plan.task.step_seconds
                    each.longest_period = min(each.longest_period, (longest, key))
    return expected


def unit_mismatches(wiring: Wiring) -> Iterator[str]:
    """Forecasts whose model and sensor say that they are in ppm and in %."""
    for name, plan in wiring.forecasts.items():
        units = plan.task.unit, plan.model.spec.unit if plan.model else None
        if set(map(measure_of, units)) == {Measure.PERCENT, Measure.PPM}:
            yield (
                f"forecasts.{name}: its sensor is in {units[0]} and its model in {units[1]}: "
                "convert the sensor with scale, and change its unit and limits to match"
            )


def judge(
    config: SensorConfig,
    delivery: Delivery,
    expected: Expectations,
) -> Iterator[str]:
    if not (message := delivery.message):
        yield (
            f"silent: nothing came on {config.topic}. Listen for longer, see that this user may "
            "read it, or look for its topic with firedamp discover"
        )
        return
    for reason, count in delivery.rejected.items():
        # The odd bad payload is normal. Most of them being bad is not.
        if count >= delivery.readings:
            example = f" (it sent {sent})" if (sent := delivery.sent.get(reason)) else ""
            fix = _FIXES.get(reason, "see to the sensor")
            if reason in (Reason.NOT_A_NUMBER, Reason.WRONG_FORMAT) and not delivery.readings:
                example += _how_to_read(message)
            yield f"its payloads are rejected as {reason}: {fix}{example}"
    if not delivery.readings:
        if not delivery.rejected:
            yield _why_nothing(config, message)
        return
    if not delivery.live and not delivery.rejected:
        yield "silent but for a retained message: see that it is running, or listen for longer"
    if config.scale == 1 and config.unit != "/" and "scale" in _proposed(config, message).keys:
        yield (
            "its SenML unit / is a ratio, so 1.8% comes as 0.018: set scale = 100, "
            'or unit = "/" if its limits are ratios too'
        )
    values = [each.value for each in delivery.recent if not each.calibrating]
    if values:
        yield from _judge_level(config, median(values), expected)
    if levels := _alternating_levels(config, values):
        yield (
            f"its values alternate between about {levels[0]:g} and {levels[1]:g}, as when two "
            "sensors share a topic: give each its own topic or where, as firedamp discover does"
        )
    silence = Silence(
        config.max_silence or MAX_SILENCE_SECONDS, config.max_silence or expected.longest_silence
    )
    for reading in delivery.live:
        silence.hear(reading.now)
    if slow := silence.slowness("sensors"):
        yield str(slow.detail)
    if delivery.age_seconds >= silence.seconds:
        yield (
            f"its values are {rough_duration(delivery.age_seconds)} older than their messages, so "
            "they clear no alarm: see that the gateway still reads it, and that their clocks agree"
        )
    period, (longest, key) = delivery.period_seconds or 0, expected.longest_period
    if period > 1.1 * longest and not config.on_change:
        yield (
            f"it reports every {rough_duration(period)}, too seldom for {key}: lengthen the step, "
            "or set on_change = true if it reports only changes"
        )


def outpaces(config: SensorConfig, delivery: Delivery) -> bool:
    """It comes so often that a long `max_silence`, as for an export's means, would hide its end."""
    needed = SILENT_READINGS * (delivery.period_seconds or inf)
    return not config.on_change and needed < MAX_SILENCE_SECONDS < (config.max_silence or 0)


def remarks(config: SensorConfig, delivery: Delivery) -> Iterator[str]:
    """What the agent copes with, but the engineer may not have meant."""
    if outpaces(config, delivery):
        yield "if it dies, it stays clear for its long max_silence. At this rate it needs none"
    skew = abs(delivery.skew_seconds or 0)
    if 1700 < skew < 15 * 3600:
        yield "its clock may be off by a time zone. If it sends local times, name it as timezone"
    if delivery.skew_seconds is not None and len(delivery.live) > 3 and not delivery.period_seconds:
        yield "its readings all have one timestamp. While that stands still, they clear no alarm"
    if config.format_name != "sparkplug" and delivery.readings and (message := delivery.message):
        records = list(records_of(config.format_name, message))
        for key in ("time", "message_time", "quality", "calibration"):
            if (path := getattr(config, key)) and all(r.lacks(split_path(path)) for r in records):
                yield f"its newest message has no {path!r}, so {key} had no effect on it"
        proposed = _proposed(config, message)
        unread = not config.time and config.time_format != "arrival"
        time = proposed.keys.get("time")
        if unread and time not in (None, *TIME_KEYS) and "time_format" not in proposed.keys:
            yield f"its messages date the value, which time = {toml(time)} would read"
        if config.scale == 1 and EITHER_PERCENT in proposed.hints:
            yield f"{EITHER_PERCENT} scale = 100"


def _proposed(config: SensorConfig, message: Received) -> Candidate:
    """What `discover` would propose for this value."""
    for each in _offered(message):
        if (each.keys.get("records"), each.keys.get("value")) == (config.records, config.value):
            return each
    return Candidate([], {})


@lru_cache(16)  # a thousand sensors may share a message
def _offered(message: Received) -> list[Candidate]:
    return survey(message.topic, [message])


def _judge_level(config: SensorConfig, level: float, expected: Expectations) -> Iterator[str]:
    limit = max((each.at for each in (config.limits or config.low_limits).values()), default=0)
    # Air may well move at 20 times its least speed.
    times = FAR_PAST_LIMIT if config.limits else inf if config.range else FAR_ABOVE_LOW_LIMIT
    if level not in plausible_values(config):
        why = "which the agent takes for a fault code, as it has no range"
        if config.range:
            why = f"outside its range of {config.range[0]:g} to {config.range[1]:g}"
        yield (
            f"it reads {level:g}, {why}: "
            "correct scale or range, or list a fault code under fault_values"
        )
    elif 0 < times * limit <= level:
        yield (
            f"it reads {level:g}, {level / limit:.0f} times its limit of {limit:g}: unless that "
            "is true, its unit is not that of its limits, so correct scale or the limits"
        )
    for key, low, high in expected.trained:
        margin = FAR_SPANS * max(high - low, 0.1 * abs(high))
        # A gas in % where the model knew ppm is no distance from zero, but a tiny share.
        tiny = 0 < level < high / 5000 if low <= 0 else 0 < level < low / 100
        if margin and (tiny or not low - margin <= level <= high + margin):
            fix = "see that it is the right sensor, and correct its unit with scale"
            scale = 1e4 if level < high else 1e-4
            if max(low, high / 100) <= level * scale <= high:
                fix = f"if ppm and % are mixed up, set scale = {config.scale * scale:g}"
            yield (
                f"it reads {level:g}, far outside the training range of {key}, "
                f"{low:g} to {high:g}: {fix}"
            )


def _alternating_levels(config: SensorConfig, values: Sequence[float]) -> list[float]:
    """The levels on either side of the widest gap in the values, if they keep leaping over it.

    >>> gas = SensorConfig(topic="t")
    >>> _alternating_levels(gas, [1.6, 0.3, 1.6, 0.3]), _alternating_levels(gas, [0.3, 0.4] * 9)
    ([0.3, 1.6], [])
    """
    ordered = sorted(values)
    gap, edge = max(((b - a, b) for a, b in pairwise(ordered)), default=(0, 0))
    leaps = sum((a < edge) != (b < edge) for a, b in pairwise(values))
    if config.states or leaps < max(3, len(values) / 10):
        return []
    # A steady gas flickers in its last digit.
    digit = 10.0 ** -max(len(f"{each:g}".partition(".")[2]) for each in values)
    largest = max(map(abs, [*values, *(each.at for each in config.limits.values())]))
    if gap < max(1.5 * digit, _LEAP_SHARE * largest):
        return []
    middle = ordered.index(edge)
    return [median_low(ordered[:middle]), median_high(ordered[middle:])]


def _why_nothing(config: SensorConfig, message: Received) -> str:
    if config.format_name == "sparkplug":
        return (
            f"silent: its node sent no metric {config.value!r}. Listen for longer, or list the "
            "metrics with firedamp discover --rebirth"
        )
    paths = [each.keys.get("value", "value") for each in _offered(message)]
    near = did_you_mean(config.value, paths) if config.value and config.value not in paths else ""
    return f"silent: messages come, but none holds its value{near}{_how_to_read(message)}"


def _how_to_read(message: Received) -> str:
    ways = [
        toml({key: each.keys[key] for key in _PLACE_KEYS if key in each.keys})
        for each in _offered(message)[:3]
    ]
    if ways:
        return f". They can be read with {' or '.join(ways)}".replace("{  }", "the default keys")
    kind = unreadable_format(message.payload)
    return (
        f". They look like {kind}, which the agent cannot read" if kind else ". They hold no number"
    )
