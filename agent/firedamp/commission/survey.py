"""Work out from a topic's payloads which sensors it carries, and how each is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from firedamp.commission.formats import format_of
from firedamp.commission.identity import id_paths, ids_of, is_id
from firedamp.commission.listening import Received
from firedamp.commission.records import (
    MAX_SENSORS,
    SWITCH,
    PayloadRecord,
    is_block,
    is_reading,
    records_of,
)
from firedamp.commission.vocabulary import (
    GENERIC,
    HEADER,
    OTHER_EVENT,
    SECRET,
    SENDING,
    Role,
    names_gas,
    role_of,
)
from firedamp.config.paths import Steps, join_path
from firedamp.config.payload import NAMED_FORMATS, PayloadConfig
from firedamp.decode.json_format import TIME_KEYS
from firedamp.decode.opcua import GOOD
from firedamp.decode.quality import doubts_in
from firedamp.decode.timestamps import UNDATABLE, TimestampParser
from firedamp.decode.values import code_of

_NAME, _VALUE = ("name",), ("value",)
_FLAGS = (Role.QUALITY, Role.STATE, Role.CALIBRATION)
_MAX_IDS_ASKED = 3
EITHER_PERCENT = (
    "SenML's unit % may be either a ratio, as RFC 8428 defines it, or percent, as many devices "
    "mean it. If it sends 0.018 for 1.8%, set:"
)
_SHARED = "If several sensors share this topic, one of these keys may say which. Use only that one:"
_DAY = re.compile(r"\s*\d{4}-\d\d-\d\d\s*")
_NODE_PREFIX = re.compile(r"^((ns|nsu)=[^;]*;|[^#]*#)?[sigb]=")


@dataclass
class Candidate:
    """A sensor, as far as listening can tell."""

    words: list[str]
    """To name it by, the most telling last."""
    keys: dict[str, Any]
    hints: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What to look up, and the keys that only someone who knows the device can confirm by it."""


class _Place(NamedTuple):
    """Where one sensor's value is."""

    record: PayloadRecord
    steps: Steps
    ids: dict[Steps, Any]
    doubtful_ids: list[Steps]


def survey(topic: str, messages: Sequence[Received], timezone: str = "UTC") -> list[Candidate]:
    """`timezone` is the mine's, for devices that send local time."""
    kinds = Counter(format_of(each.payload) for each in messages)
    kind = max(kinds, key=lambda each: (kinds[each], each != "json"))
    by_list = defaultdict(list)
    for received in messages:
        for record in records_of(kind, received):
            by_list[record.path].append(record)
    found: dict[Hashable, list[_Place]] = {}
    every_id: list[Steps] = []
    # The lists come first, since a key of the message that says whose they are is no sensor.
    for path in sorted(by_list, key=bool, reverse=True):
        paths, doubtful = id_paths(by_list[path], [_NAME] if kind in NAMED_FORMATS else [])
        every_id += paths
        for record in by_list[path]:
            ids = ids_of(record, paths)
            if any(SECRET.fullmatch(str(code)) for code in ids.values()):
                continue
            for steps in _value_paths(record, paths if path else every_id, kind):
                own = {each: code for each, code in ids.items() if _may_name(each, steps)}
                key = path, steps, *((each, code_of(code, False)) for each, code in own.items())
                if key in found or len(found) <= MAX_SENSORS:
                    found.setdefault(key, []).append(_Place(record, steps, own, doubtful))
    return [
        _candidate(topic, kind, each, timezone) for each in found.values() if not _is_clock(each)
    ]


def _may_name(id_path: Steps, value_path: Steps) -> bool:
    """An id in one item of a list says nothing of the values in the other items."""
    ends = (end for end, step in enumerate(id_path[:-1], 1) if step.isdecimal())
    return all(id_path[:end] == value_path[:end] for end in ends)


def _is_clock(places: list[_Place]) -> bool:
    """Whether it counts seconds or milliseconds, as an uptime or a clock that was never set."""
    first, last = places[0], places[-1]
    start, end = first.record.at(first.steps), last.record.at(first.steps)
    if {type(start), type(end)} != {int} or start < 1000 or any(map(names_gas, first.steps)):
        return False
    seconds = last.record.message.wall - first.record.message.wall
    return seconds > 10 and any(abs((end - start) / rate - seconds) < 1.1 for rate in (1, 1000))


def _value_paths(record: PayloadRecord, ids: list[Steps], kind: str) -> list[Steps]:
    """A state is a sensor of its own only where there is no value for it to describe."""
    if kind in NAMED_FORMATS:
        faulty = _VALUE in record.leaves and record.leaves.get(("status",), GOOD) != GOOD
        return [_VALUE] if faulty or _VALUE in record.values else []
    measured = [p for p in record.values if p not in ids]
    return measured or [
        path
        for path, value in record.leaves.items()
        if role_of(path) in _FLAGS and is_reading(value) and path not in record.dates
        if not path[-1].lower().startswith("err")
    ]


def _candidate(topic: str, kind: str, places: list[_Place], timezone: str) -> Candidate:
    # The fullest of a sensor's records says most about how to read it.
    place = max(places, key=lambda each: len(each.record.context))
    record, steps, ids, doubtful = place
    candidate = Candidate(_words(topic, place), {"topic": topic})
    keys = candidate.keys
    if kind != "json":
        keys["format"] = kind
    if record.path:
        keys["records"] = join_path(record.path)
    name = ids.pop(_NAME, None) if kind in NAMED_FORMATS else None
    if where := _where(ids):
        keys["where"] = where
    if doubtful := [path for path in doubtful if path != steps][:_MAX_IDS_ASKED]:
        candidate.hints[_SHARED] = {"where": where | _where(ids_of(record, doubtful))}
    if name or steps not in ((), _VALUE):
        keys["value"] = name or join_path(steps)
    if isinstance(value := record.leaves[steps], str) and code_of(value) in SWITCH:
        keys["states"] = {word.upper(): number for word, number in SWITCH.items()}
    nearby = _nearby(record, steps)
    for path in sorted(nearby, key=nearby.__getitem__):
        flag, role = record.context[path], record.role(path)
        beside = path[:-1] == steps[:-1] and GENERIC.fullmatch("".join(steps[-1:]))
        if role is Role.UNIT and (beside or path in record.owners) and is_id(flag):
            keys.setdefault("unit", str(flag))
        elif role is Role.CALIBRATION:
            reason = "If the device sets this while it is given test gas:"
            candidate.hints[reason] = {"calibration": join_path(path)}
        elif kind != "opcua" and _is_unsettled(path[-1], flag, role):
            reason = "If this is the device's health, list its good values:"
            candidate.hints.setdefault(reason, {"quality": join_path(path), "good": [flag]})
    match kind, keys.get("unit"):
        case "senml", "/":
            keys |= {"unit": "%", "scale": 100}
        case "senml", "%":
            candidate.hints[EITHER_PERCENT] = {"scale": 100}
    if kind in NAMED_FORMATS:  # which say themselves where the times are, and have no registers
        return candidate
    if is_block(value):
        keys["registers"] = "int16"
        reason = "Look up the type of its registers, which is a guess, and their scale:"
        candidate.hints[reason] = {"scale": 0.01}
    elif type(value) is int and "".join(steps[-1:]).isdecimal():
        reason = "If these are Modbus registers, look up their type:"
        candidate.hints[reason] = {"registers": "float32", "word_order": "high_first"}
    last = places[-1].record
    still = [p for p in nearby if last.at(p) == record.at(p) and last.at(steps) != value]
    _add_times(candidate, record, nearby, still, timezone)
    return candidate


def _is_unsettled(key: str, flag: Any, role: Role | None) -> bool:
    """The agent reads a flag by convention, so only one that no convention calls good needs keys.

    A state of "ok" settles nothing: it may turn to "alarm" with the readings that matter most.
    """
    return is_id(flag) and bool(role is Role.STATE or doubts_in({key: flag, "value": 0}))


def _where(ids: dict[Steps, Any]) -> dict[str, Any]:
    return {join_path(path): code for path, code in ids.items()}


def _words(topic: str, place: _Place) -> list[str]:
    record = place.record
    names = [_NODE_PREFIX.sub("", str(code)) for code in place.ids.values() if code != ""]
    if isinstance(label := record.context.get(("DisplayName",)), str) and label.strip():
        names[:1] = [label]
    steps = [*(record.path or ()), *sorted(names, key=names_gas), *place.steps]
    words = [each for each in steps if not GENERIC.fullmatch(each)]
    if len(record.values.keys() - place.ids.keys()) == 1:
        # The gas that a record names anywhere is that of its only value.
        gases = [
            each for each in (*words[::-1], *map(str, record.leaves.values())) if names_gas(each)
        ]
        words = [each for each in words if each not in gases[:1]] + gases[:1]
    return [*topic.split("/"), *words]


def _nearby(record: PayloadRecord, steps: Steps) -> dict[Steps, Any]:
    """The keys that may describe the value, and how far each is from it."""
    distances = {}
    for path, value in record.context.items():
        owner, above = record.owners.get(path), path[:-1] == steps[: len(path) - 1]
        in_header = path in record.dates and HEADER.fullmatch(path[0])
        if (above or in_header) and owner in (None, steps) and path != steps and value is not None:
            distances[path] = not owner, -len(path) * (above and path in record.leaves)
    return distances


def _add_times(
    candidate: Candidate,
    record: PayloadRecord,
    nearby: dict[Steps, Any],
    still: list[Steps],
    timezone: str,
) -> None:
    """The `still` keys stayed the same while the value changed, as a firmware's date does."""
    keys = candidate.keys
    stamps = {
        path: record.context[path]
        for path in nearby
        if record.role(path) is Role.TIME and not OTHER_EVENT.fullmatch(path[-1])
    }
    dated = [p for p in stamps if p in record.dates and not _DAY.fullmatch(str(stamps[p]))]
    zoneless = [p for p in dated if _read_time(stamps[p], "Etc/GMT+1") != record.dates[p]]
    dates = record.dates
    if zoneless:
        local = dates | {path: _read_time(stamps[path], timezone) for path in zoneless}
        # A device sends local time, unless its time is nearer to the present as UTC.
        first, wall = zoneless[0], record.message.wall
        if timezone != "UTC" and abs(local[first] - wall) <= abs(dates[first] - wall):
            keys["timezone"], dates, zoneless = timezone, local, []
        else:
            reason = "Its times have no zone. Unless they are UTC, name it:"
            candidate.hints[reason] = {"timezone": "Asia/Shanghai"}

    def rank(path: Steps) -> tuple[object, ...]:
        """The time that is nearest to the value and, of those equally near, the earliest."""
        fixed = path in still and role_of(path) is not Role.TIME and "seen" not in path[-1].lower()
        return nearby[path], fixed, path in zoneless, dates[path], bool(SENDING.fullmatch(path[-1]))

    if dated:
        own = min(dated, key=rank)
        sent = [
            path
            for path in dated
            if path != own and (path in zoneless) == (own in zoneless)
            if role_of(path) is Role.TIME or SENDING.fullmatch(path[-1])
        ]
        if sent:
            keys["message_time"] = join_path(max(sent, key=dates.__getitem__))
    elif own := next((p for p in stamps if _read_time(stamps[p], "UTC") == UNDATABLE), ()):
        keys["time_format"] = "arrival"
        reason = "Its times cannot be read. To use them, give their pattern:"
        candidate.hints[reason] = {"time_format": "%d.%m.%Y %H:%M:%S"}
    if own and (len(stamps) > 1 or join_path(own) not in TIME_KEYS):
        keys["time"] = join_path(own)


def _read_time(stamp: Any, zone: str) -> float:
    return TimestampParser(PayloadConfig(topic="any", timezone=zone)).read(stamp, 0, 0)
