"""Judge what each sensor really delivers against its config and the models that read it."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from math import inf
from statistics import median
from typing import Any

from firedamp.alarms.plausible import plausible_values
from firedamp.commission.formats import parse_as, unreadable_format
from firedamp.commission.listening import Delivery, Received
from firedamp.commission.proposal import toml
from firedamp.commission.survey import EITHER_PERCENT, survey
from firedamp.config import SensorConfig
from firedamp.config.measures import Measure, measure_of
from firedamp.config.paths import split_path
from firedamp.decode.document import look_up
from firedamp.decode.format import ABSENT, Reason, Unreadable
from firedamp.engine.plans import ForecastPlan
from firedamp.engine.wiring import Wiring
from firedamp.errors import did_you_mean
from firedamp.units import format_duration, rough_duration

FAR_SPANS = 3.0
"""How many widths of the training range beyond its ends count as far outside it."""
FAR_PAST_LIMIT, FAR_ABOVE_LOW_LIMIT = 10, 40
"""How many times its limit a sensor reads before a wrong scale is likelier than the air."""
STALE_SECONDS = 300.0
"""Values that are always this much older than their messages are a problem, with no max_silence."""
_LEVEL_SHARE, _LIMIT_SHARE = 0.25, 0.1
"""Two levels differ by at least these shares of the higher one, unless a limit lies between them,
and of the lowest limit."""
_STRICT_TURNS = 7
"""Values that change level this often without a miss are two sensors', however wide each level."""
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
    Reason.NULL: "see to the sensor",
    Reason.DEATH: "the edge node or its device is offline",
}


@dataclass
class Expectations:
    """What forecasts and estimates expect of one sensor."""

    trained: list[tuple[str, float, float]] = field(default_factory=list)
    """A config key, and the lowest and highest value that its model saw."""
    longest_period: tuple[float, str] = (inf, "")
    """Beyond which a forecast cannot fill the gaps, and that forecast's key."""


def expectations_of(wiring: Wiring) -> dict[str, Expectations]:
    expected = {name: Expectations() for name in wiring.sensors}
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
    samples: Mapping[str, Received],
) -> Iterator[str]:
    """`samples` are the newest messages on the topics that the sensor listens to."""
    for reason, count in delivery.rejected.items():
        # The odd bad payload is normal. Most of them being bad is not.
        if count >= delivery.readings:
            example = f" (it sent {sent})" if (sent := delivery.sent.get(reason)) else ""
            fix = _FIXES.get(reason, "see the device")
            if reason in (Reason.NOT_A_NUMBER, Reason.WRONG_FORMAT) and not delivery.readings:
                fix = _other_format(config, samples) or fix
            yield f"its payloads are rejected as {reason}: {fix}{example}"
    if not delivery.readings:
        if not delivery.rejected:
            yield _why_nothing(config, samples)
        return
    if not delivery.live and not delivery.rejected:
        yield "silent but for a retained message: see that it is running, or listen for longer"
    if config.scale == 1 and config.unit != "/" and "scale" in _proposed(config, samples):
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
    if delivery.age_seconds >= (config.max_silence or STALE_SECONDS):
        yield (
            f"its values are {rough_duration(delivery.age_seconds)} older than their messages, so "
            "they clear no alarm: see that the gateway still reads it, and that their clocks agree"
        )
    period, (longest, key) = delivery.period_seconds or 0, expected.longest_period
    if config.max_silence and period > config.max_silence:
        silence = format_duration(config.max_silence)
        yield (
            f"it reports every {rough_duration(period)}, "
            f"so its max_silence of {silence} is too short"
        )
    elif period > 1.1 * longest and not config.on_change:
        yield (
            f"it reports every {rough_duration(period)}, too seldom for {key}: lengthen the step, "
            "or set on_change = true if it reports only changes"
        )


def remarks(
    config: SensorConfig, delivery: Delivery, samples: Mapping[str, Received]
) -> Iterator[str]:
    """What the agent copes with, but the engineer may not have meant."""
    skew = abs(delivery.skew_seconds or 0)
    if 1700 < skew < 15 * 3600 and abs(skew - 1800 * round(skew / 1800)) < 100:
        yield "its clock is off by a time zone. If it sends local times, name the zone as timezone"
    if config.format_name != "sparkplug" and delivery.readings:
        for key in ("time", "message_time", "quality", "calibration"):
            if (path := getattr(config, key)) and not _holds(samples, config, path):
                yield f"its newest message has no {path!r}, so {key} had no effect on it"
        keys = _proposed(config, samples)
        wanted = [] if config.quality else ["quality", "good"]
        if not config.time and "arrival" not in (config.time_format, keys.get("time_format")):
            wanted.insert(0, "time")
        if unused := {key: keys[key] for key in wanted if key in keys}:
            yield f"its messages say more about the value, which {toml(unused)} would read"
        unscaled = config.scale == 1 and "scale" not in keys
        if config.format_name == "senml" and keys.get("unit") == "%" and unscaled:
            yield f"{EITHER_PERCENT} scale = 100"


def _proposed(config: SensorConfig, samples: Mapping[str, Received]) -> dict[str, Any]:
    """The keys that `discover` would take for this value."""
    return _offered(tuple(samples.values())).get((config.records, config.value), [{}])[0]


@lru_cache(16)  # a thousand sensors may share a message
def _offered(samples: tuple[Received, ...]) -> dict[tuple[object, object], list[dict[str, Any]]]:
    """The keys that `discover` would propose, by their records and value."""
    offered: dict[tuple[object, object], list[dict[str, Any]]] = {}
    for keys in (each.keys for received in samples for each in survey(received.topic, [received])):
        offered.setdefault((keys.get("records"), keys.get("value")), []).append(keys)
    return offered


def _holds(samples: Mapping[str, Received], config: SensorConfig, path: str) -> bool:
    for received in samples.values():
        with suppress(Unreadable):
            message = parse_as(config.format_name, received.payload)
            listed = look_up(message, split_path(config.records or "$"))
            for record in [message, *(listed if isinstance(listed, list) else [listed])]:
                if look_up(record, split_path(path)) is not ABSENT:
                    return True
    return False


def _judge_level(config: SensorConfig, level: float, expected: Expectations) -> Iterator[str]:
    if level not in plausible_values(config):
        why = "which the agent takes for a fault code, as it has no range"
        if config.range:
            why = f"outside its range of {config.range[0]:g} to {config.range[1]:g}"
        yield (
            f"it reads {level:g}, {why}: "
            "correct scale or range, or list a fault code under fault_values"
        )
    elif (limit := _dwarfed_limit(config, level)) is not None:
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
            for scale, mistake in (1e-4, "ppm where it learned %"), (1e4, "% where it learned ppm"):
                if max(low, high / 100) <= level * scale <= high:
                    fix = f"if that is {mistake}, set scale = {config.scale * scale:g}"
            yield (
                f"it reads {level:g}, far outside the training range of {key}, "
                f"{low:g} to {high:g}: {fix}"
            )


def _dwarfed_limit(config: SensorConfig, level: float) -> float | None:
    if config.limits:
        limit, times = max(each.at for each in config.limits.values()), FAR_PAST_LIMIT
    elif config.low_limits and not config.range:  # air may well move at 20 times its least speed
        limit, times = max(each.at for each in config.low_limits.values()), FAR_ABOVE_LOW_LIMIT
    else:
        return None
    return limit if 0 < times * limit <= level else None


def _alternating_levels(config: SensorConfig, values: Sequence[float]) -> list[float]:
    """The lowest and the highest level, if the values keep leaping between separate levels.

    >>> gas = SensorConfig(topic="t")
    >>> _alternating_levels(gas, [1.6, 0.3, 1.6, 0.3]), _alternating_levels(gas, [0.3, 0.4] * 9)
    ([0.3, 1.6], [])
    """
    ordered = sorted(set(values))
    if len(ordered) < 2 or config.states:
        return []
    widest = max(b - a for a, b in pairwise(ordered))
    edges = [b for a, b in pairwise(ordered) if b - a > widest / 2]
    labels = [bisect(edges, value) for value in values]
    levels: dict[int, list[float]] = {}
    for label, value in sorted(zip(labels, values, strict=True)):
        levels.setdefault(label, []).append(value)
    # A steady gas flickers in its last digit.
    digit = 10.0 ** min(0, *(int(Decimal(f"{each:g}").as_tuple().exponent) for each in ordered))
    limits = [each.at for each in (*config.limits.values(), *config.low_limits.values())]
    straddles = any(ordered[0] < each <= ordered[-1] for each in limits)
    leaps = sum(a != b for a, b in pairwise(labels))
    in_turn = len(levels) == 2 and leaps == len(values) - 1 >= _STRICT_TURNS
    least = max(
        1.5 * digit,
        0 if straddles else _LEVEL_SHARE * max(abs(ordered[0]), abs(ordered[-1])),
        _LIMIT_SHARE * min(map(abs, limits), default=0),
        0 if in_turn else 2 * max(each[-1] - each[0] for each in levels.values()),
    )
    recurring = [each for each in levels.values() if len(each) > 1]
    if widest < least or len(recurring) < 2 or leaps < max(3, len(values) / 10):
        return []
    return [median(recurring[0]), median(recurring[-1])]


def _other_format(config: SensorConfig, samples: Mapping[str, Received]) -> str | None:
    for received in samples.values():
        offered = next(iter(_offered((received,)).values()), None)
        if offered and (kind := offered[0].get("format", "json")) != config.format_name:
            return f'they are in another format, so set format = "{kind}"'
        if not offered and (unread := unreadable_format(received.payload)):
            return f"they look like {unread}, which the agent cannot read"
    return None


def _why_nothing(config: SensorConfig, samples: Mapping[str, Received]) -> str:
    if not samples:
        return (
            f"silent: nothing came on {config.topic}. Listen for longer, see that this user may "
            "read it, or look for its topic with firedamp discover"
        )
    if config.format_name == "sparkplug":
        return (
            f"silent: its node sent no metric {config.value!r}. Listen for longer, or list the "
            "metrics with firedamp discover --rebirth"
        )
    offered = [keys for listed in _offered(tuple(samples.values())).values() for keys in listed]
    paths = [keys.get("value", "value") for keys in offered]
    near = did_you_mean(config.value, paths) if config.value and config.value not in paths else ""
    ways = dict.fromkeys(
        toml({key: keys[key] for key in ("format", "records", "where", "value") if key in keys})
        for keys in offered
    )
    examples = " or ".join(list(ways)[:3]).replace("{  }", "no value, records or where")
    return f"silent: messages come, but none holds its value{near}" + (
        f". They can be read with {examples}" if examples else ". They hold no number"
    )
