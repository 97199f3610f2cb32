"""Work out from a topic's payloads which sensors it carries, and how each is read."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise, product
from typing import Any

from firedamp.commission.formats import format_of, parse_as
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
from firedamp.decode.format import Unreadable
from firedamp.decode.json_format import TIME_KEYS
from firedamp.decode.opcua import GOOD
from firedamp.decode.quality import doubts_in
from firedamp.decode.timestamps import UNDATABLE, TimestampParser
from firedamp.decode.values import code_of

_NAME, _VALUE = ("name",), ("value",)
_FLAGS = (Role.QUALITY, Role.FAULT, Role.STATE, Role.CALIBRATION)
_MAX_LEAD_SECONDS = 86400
_MAX_RECORDS_KEPT = 100
EITHER_PERCENT = (
    "SenML's unit % may be either a ratio, as RFC 8428 defines it, or percent, as many devices "
    "mean it. If it sends 0.018 for 1.8%, set"
)
_NODE_PREFIX = re.compile(r"^((ns|nsu)=[^;]*;|[^#]*#)?[sigb]=")


@dataclass
class Candidate:
    """A sensor, as far as listening can tell."""

    words: list[str]
    """To name it by, the most telling last."""
    keys: dict[str, Any]
    hints: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """Keys that only someone who knows the device can confirm, and what to look up."""


@dataclass
class _Stream:
    """The records that have carried one sensor's value."""

    steps: Steps
    ids: dict[Steps, Any]
    records: list[PayloadRecord] = field(default_factory=list)
    missing: dict[Steps, str] = field(default_factory=dict)
    """The ids that only other sensors' records have, each as the `where` that requires that."""

    def seen_at(self, path: Steps) -> list[Any]:
        found = (each.at(path) for each in self.records)
        return [each for each in found if each is not None]


def survey(topic: str, messages: Sequence[Received]) -> list[Candidate]:
    kinds = Counter(format_of(each.payload) for each in messages)
    kind = max(kinds, key=lambda each: (kinds[each], each != "json"), default="json")
    by_list: dict[Steps | None, list[PayloadRecord]] = {}
    for number, received in enumerate(messages):
        with suppress(Unreadable):
            for record in records_of(parse_as(kind, received.payload), number, received.wall):
                by_list.setdefault(record.path, []).append(record)
    found: dict[Hashable, _Stream] = {}
    known = [_NAME] if kind in NAMED_FORMATS else []
    paths_by_list = {path: id_paths(records, known) for path, records in by_list.items()}
    # A key of the message that says whose its records are is no sensor either.
    every_id = [each for paths in paths_by_list.values() for each in paths]
    for path, records in by_list.items():
        paths = paths_by_list[path]
        for record in records:
            ids = ids_of(record, paths)
            if any(SECRET.fullmatch(str(code)) for code in ids.values()):
                continue
            for steps in _value_paths(record, paths if path else every_id, kind):
                own = {each: code for each, code in ids.items() if _may_name(each, steps)}
                whose = tuple((each, code_of(code, False)) for each, code in own.items())
                if (key := (path, steps, whose)) not in found and len(found) <= MAX_SENSORS:
                    found[key] = _Stream(steps, own)
                if key in found and len(found[key].records) < _MAX_RECORDS_KEPT:
                    found[key].records.append(record)
    _require_missing_ids(found.values())
    return [_candidate(topic, kind, each) for each in found.values() if not _is_clock(each)]


def _may_name(id_path: Steps, value_path: Steps) -> bool:
    """An id in one item of a list says nothing of the values in the other items."""
    ends = (end for end, step in enumerate(id_path[:-1], 1) if step.isdecimal())
    return all(id_path[:end] == value_path[:end] for end in ends)


def _require_missing_ids(found: Iterable[_Stream]) -> None:
    """A sensor whose records lack an id would also read the records that have it."""
    alike: dict[Hashable, list[_Stream]] = {}
    for series in found:
        alike.setdefault((series.records[0].path, series.steps), []).append(series)
    for group in alike.values():
        most = max(len(each.ids) for each in group)
        for series, other in product([each for each in group if len(each.ids) < most], group):
            if series.ids.items() < other.ids.items():
                missing = (path for path in other.ids if not series.seen_at(path))
                series.missing |= dict.fromkeys(missing, "")


def _is_clock(series: _Stream) -> bool:
    """Whether it counts seconds or milliseconds, as an uptime or a clock that was never set."""
    counts = [(each.wall, each.leaves[series.steps]) for each in series.records]
    if len(counts) < 3 or any(type(count) is not int or count < 1000 for _, count in counts):
        return False
    steps = [(later - wall, more - count) for (wall, count), (later, more) in pairwise(counts)]
    return not any(map(names_gas, series.steps)) and any(
        all(rise > 0 and abs(rise / rate - seconds) < 1.1 for seconds, rise in steps)
        for rate in (1, 1000)
    )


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


def _candidate(topic: str, kind: str, series: _Stream) -> Candidate:
    record, steps, ids = series.records[0], series.steps, series.ids | series.missing
    candidate = Candidate(_words(topic, series), {"topic": topic})
    keys = candidate.keys
    if kind != "json":
        keys["format"] = kind
    if record.path:
        keys["records"] = join_path(record.path)
    name = ids.pop(_NAME, None) if kind in NAMED_FORMATS else None
    if ids:
        keys["where"] = {join_path(path): code for path, code in ids.items()}
    if name or steps not in ((), _VALUE):
        keys["value"] = name or join_path(steps)
    if isinstance(value := record.leaves[steps], str) and code_of(value) in SWITCH:
        keys["states"] = {word.upper(): number for word, number in SWITCH.items()}
    nearby = _nearby(series)
    for path, role in nearby.items():
        beside = path[:-1] == steps[:-1] and GENERIC.fullmatch("".join(steps[-1:]))
        its_unit = role is Role.UNIT and (beside or path in record.owners)
        if its_unit and is_id(unit := series.seen_at(path)[0]):
            keys.setdefault("unit", str(unit))
    if kind == "senml" and keys.get("unit") == "/":
        keys |= {"unit": "%", "scale": 100}
    elif kind == "senml" and keys.get("unit") == "%":
        candidate.hints.append(({"scale": 100}, f"{EITHER_PERCENT}:"))
    if kind not in NAMED_FORMATS:
        _add_registers(candidate, series)
        _add_times(candidate, series, nearby)
    if kind != "opcua":
        _add_flags(candidate, series, nearby)
    return candidate


def _words(topic: str, series: _Stream) -> list[str]:
    record = series.records[0]
    telling = [step for step in series.steps if not GENERIC.fullmatch(step)]
    listed = [step for step in record.path or () if not GENERIC.fullmatch(step)]
    names = [_NODE_PREFIX.sub("", str(code)) for code in series.ids.values()]
    if isinstance(label := record.context.get(("DisplayName",)), str) and label.strip():
        names[:1] = [label]
    names.sort(key=names_gas)
    if len(record.values.keys() - series.ids.keys()) == 1 and not any(map(names_gas, telling)):
        labels = (each for each in record.leaves.values() if type(each) is str and names_gas(each))
        if not telling and not any(map(names_gas, names)):
            names += islice(labels, 1)
        elif any(map(names_gas, names)):
            names, telling = [*names[:-1], *telling, names[-1]], []  # whatever its key is called
    return [*topic.split("/"), *listed, *names, *telling]


def _nearby(series: _Stream) -> dict[Steps, Role | None]:
    """The keys that may describe the value, the nearest first. Any date has the role of a time."""
    steps, distances, roles = series.steps, {}, {}
    # Records of the same size have the same keys, as a rule.
    for record in {len(each.context): each for each in series.records}.values():
        for path, value in record.context.items():
            owner, above = record.owners.get(path), path[:-1] == steps[: len(path) - 1]
            in_header = path in record.dates and bool(HEADER.fullmatch(path[0]))
            if (
                (above or in_header)
                and owner in (None, steps)
                and path != steps
                and value is not None
            ):
                roles[path] = record.role(path)
                distances[path] = not owner, path not in record.leaves, -len(path) * above
    return {path: roles[path] for path in sorted(roles, key=distances.__getitem__)}


def _add_registers(candidate: Candidate, series: _Stream) -> None:
    record, steps = series.records[0], series.steps
    in_list = bool(steps) and steps[-1].isdecimal() and (*steps[:-1], "1") in record.leaves
    words = all(type(each) is int and 0 <= each < 1 << 16 for each in series.seen_at(steps))
    if is_block(record.leaves[steps]):
        candidate.keys["registers"] = "int16"
        reason = "Look up the type of its registers, which is a guess, and their scale:"
        candidate.hints.append(({"scale": 0.01}, reason))
    elif in_list and words:
        hint = {"registers": "float32", "word_order": "high_first"}
        candidate.hints.append((hint, "If these are Modbus registers, look up their type:"))


def _add_times(candidate: Candidate, series: _Stream, nearby: dict[Steps, Role | None]) -> None:
    record, keys = series.records[0], candidate.keys
    usual = next(((key,) for key in TIME_KEYS if (key,) in record.leaves), None)
    outer = next(((key,) for key in TIME_KEYS if (key,) in record.context), None)
    default = usual or outer
    times = [path for path, role in nearby.items() if role is Role.TIME]
    dated = [p for p in times if p in record.dates and _may_date_a_value(p, record)]
    if not dated:
        path = default or next((p for p in times if role_of(p) is Role.TIME), None)
        if path and _read_time(record.context.get(path), "UTC") == UNDATABLE:
            keys |= {} if default else {"time": join_path(path)}
            keys["time_format"] = "arrival"
            hint = {"time_format": "%d.%m.%Y %H:%M:%S"}
            reason = "Its times cannot be read. To use them, give their pattern:"
            candidate.hints.append((hint, reason))
        return
    own = _own_time(series, dated)
    if own != default:
        keys["time"] = join_path(own)
    zoneless = _has_no_zone(record.context[own])
    others = [p for p in dated if p != own and _has_no_zone(record.context[p]) == zoneless]
    sent = [p for p in others if role_of(p) is Role.TIME or SENDING.fullmatch(p[-1])]
    if sent:
        if (latest := max(sent, key=record.dates.__getitem__)) != outer:
            keys["message_time"] = join_path(latest)
    elif outer in dated and outer != own:
        keys["message_time"] = join_path(own)
        reason = "Only one of its two times has a zone. Once timezone is set, change the above to:"
        candidate.hints.append(({"message_time": join_path(outer)}, reason))
    if zoneless:
        hint = {"timezone": "Asia/Shanghai"}
        candidate.hints.append((hint, "Its times have no zone. Unless they are UTC, name it:"))


def _may_date_a_value(path: Steps, record: PayloadRecord) -> bool:
    stamp = record.context[path]
    whole_day = type(stamp) is str and len(stamp.strip()) <= len("2026-03-01") and "-" in stamp
    to_come = (
        record.dates[path] > record.wall + _MAX_LEAD_SECONDS and role_of(path) is not Role.TIME
    )
    return not (whole_day or to_come or OTHER_EVENT.fullmatch(path[-1]))


def _own_time(series: _Stream, dated: list[Steps]) -> Steps:
    """The time that is nearest to the value and, of those equally near, the earliest."""
    record = series.records[0]

    def rank(path: Steps) -> tuple[object, ...]:
        stands_still = _changes(series.seen_at(series.steps)) and not _changes(series.seen_at(path))
        beside = path in record.leaves and path[:-1] == series.steps[: len(path) - 1]
        return (
            path not in record.owners,
            -len(path) * beside,
            stands_still and role_of(path) is not Role.TIME and "seen" not in path[-1].lower(),
            _has_no_zone(record.context[path]),
            record.dates[path],
            bool(SENDING.fullmatch(path[-1])),
            path[-1] in TIME_KEYS,
        )

    return min(dated, key=rank)


def _changes(values: Iterable[Any]) -> bool:
    return len(set(values)) > 1


def _add_flags(candidate: Candidate, series: _Stream, nearby: dict[Steps, Role | None]) -> None:
    """A flag is taken only with the values that a convention calls good.

    A state of "ok" settles nothing: it may turn to "alarm" with the readings that matter most.
    """
    for path, role in nearby.items():
        seen = series.seen_at(path)
        if role is Role.CALIBRATION:
            hint = {"calibration": join_path(path)}
            candidate.hints.append((hint, "If the device sets this while it is given test gas:"))
        elif role in _FLAGS and "quality" not in candidate.keys:
            good = [v for v in dict.fromkeys(seen) if not doubts_in({path[-1]: v, "value": 0})]
            keys = {"quality": join_path(path), "good": good or seen[:1]}
            if good and role is not Role.STATE:
                candidate.keys |= keys
            elif is_id(seen[0]):
                reason = "If this is the device's health, list its good values:"
                candidate.hints.append((keys, reason))


def _read_time(stamp: Any, zone: str) -> float:
    return TimestampParser(PayloadConfig(topic="any", timezone=zone)).read(stamp, 0, 0)


def _has_no_zone(stamp: Any) -> bool:
    """Whether naming a zone would change what it means."""
    return _read_time(stamp, "UTC") != _read_time(stamp, "Etc/GMT+1")
