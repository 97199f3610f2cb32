"""Which keys say whose a record is.

A key with a usual name, such as `sensor_id`, is taken at its word. Any other key is judged by what
its values do. In doubt, sensors are kept apart: a sensor that is wrongly split goes silent, while
two that are merged clear each other's alarms.
"""

import re
from collections.abc import Hashable, Sequence
from itertools import islice, pairwise
from math import isfinite
from statistics import fmean
from typing import Any

from firedamp.commission.records import MAX_KEY, PayloadRecord
from firedamp.commission.vocabulary import CONDITION, GENERIC, Role, names_gas, role_of
from firedamp.config.paths import Steps
from firedamp.decode.values import code_of, parse_number

_MAX_KEYS_TRIED = 64
_MAX_RECORDS_JUDGED = 5000
_SERIAL = re.compile(r"\d+|[0-9a-fA-F-]{17,}")
"""16 hexadecimal digits are rather the EUI-64 of a LoRaWAN or Zigbee device."""
_SMOOTHER = 4
"""Telling sensors apart shrinks the steps between their values by at least this factor."""
_CERTAIN_TURNS, _LIKELY_TURNS = 12, 6
"""A measurement does not go round the same values in strict order for this long. Less will do
beside a key such as `value`, which needs another to say what it is the value of."""


def is_id(value: Any) -> bool:
    if type(value) is float:  # a number in line protocol is one, unless it is marked
        return value.is_integer() and abs(value) < 2**53
    return type(value) is int or (type(value) is str and 0 < len(value.strip()) <= MAX_KEY)


def ids_of(record: PayloadRecord, paths: Sequence[Steps]) -> dict[Steps, Any]:
    return {path: code for path in paths if is_id(code := record.at(path))}


def id_paths(records: Sequence[PayloadRecord], known: Sequence[Steps] = ()) -> list[Steps]:
    """`known` are those that the format itself names."""
    records = records[:_MAX_RECORDS_JUDGED]
    seen: dict[Steps, dict[Any, list[int]]] = {}  # path -> value -> the messages that had it
    for record in records:
        for path, value in (record.context | record.values).items():
            if is_id(value) and path not in record.dates:
                seen.setdefault(path, {}).setdefault(value, []).append(record.message)
    for record in records:
        for path, value in record.values.items():
            if type(value) is float and not is_id(value):
                seen.pop(path, None)
    measured = {path for record in records for path in (*record.values, *record.owners)}
    chosen = [*known]
    chosen += [p for p, values in seen.items() if p not in known and _is_named_id(p, values)]
    others = [
        p for p, values in seen.items() if p not in chosen and _may_be_id(p, values, p in measured)
    ]
    # A tag that some records lack tells them from the rest.
    chosen += [
        p
        for p, values in seen.items()
        if p[:-1] == ("tags",) and p not in chosen and not _is_state(values)
        if sum(map(len, values.values())) < len(records)
    ]
    # Of keys that tell the same records apart, the one that tells most apart is kept.
    others.sort(key=lambda p: (role_of(p) is Role.UNIT, not _is_text(seen[p]), -len(seen[p])))
    for path in islice(others, _MAX_KEYS_TRIED):
        groups = _grouped(records, chosen)
        unnamed = all(_lacks_gas(seen.get(each, ())) for each in chosen)
        if (unnamed and not _lacks_gas(seen[path]) and len(seen[path]) == 1) or any(
            _separates(path, group, _is_text(seen[path])) for group in groups
        ):
            chosen.append(path)
    return chosen


def _grouped(records: Sequence[PayloadRecord], paths: list[Steps]) -> list[list[PayloadRecord]]:
    groups: dict[Hashable, list[PayloadRecord]] = {}
    for record in records:
        groups.setdefault(tuple(ids_of(record, paths).items()), []).append(record)
    return list(groups.values())


def _is_text(values: dict[Any, list[int]]) -> bool:
    return all(type(each) is str and not isfinite(parse_number(each)) for each in values)


def _lacks_gas(values: Any) -> bool:
    return not any(names_gas(str(each)) for each in values)


def _is_serial(values: dict[Any, list[int]]) -> bool:
    """Many devices number their messages. Then no number comes twice, and none is a name."""
    messages = [number for numbers in values.values() for number in set(numbers)]
    once_each = len(values) == len(messages) == len(set(messages))
    return once_each and all(_SERIAL.fullmatch(str(each)) for each in values)


def _is_named_id(path: Steps, values: dict[Any, list[int]]) -> bool:
    if role_of(path) is Role.SOURCE:
        if role_of(path[-1:]) is Role.STATE and _is_state(values):
            return False
        return len(values) > 1 and (path[-1].lower() != "gas" or _is_text(values))
    if role_of(path) is not Role.ID or (len(path) > 1 and not path[-2].isdecimal()):
        return False
    return not (path[-1].lower() == "id" and _is_serial(values))


def _may_be_id(path: Steps, values: dict[Any, list[int]], measured: bool) -> bool:
    if not path or role_of(path) not in (None, Role.ID, Role.SOURCE, Role.UNIT):
        return False
    if GENERIC.fullmatch(path[-1]) or (measured and names_gas(path[-1])) or _is_serial(values):
        return False
    if len(values) == 1:  # it tells nothing apart yet, but may name the gas
        return not _lacks_gas(values) and _is_one_name(str(*values))
    return not _is_state(values)


def _is_state(values: dict[Any, list[int]]) -> bool:
    return all(CONDITION.fullmatch(str(each)) for each in values)


def _is_one_name(text: str) -> bool:
    """It is no sentence or state, such as "CH4 normal", which would change with the gas."""
    return " " not in text and not any(map(CONDITION.fullmatch, re.split(r"[\W_]+", text)))


def _separates(path: Steps, records: list[PayloadRecord], is_text: bool) -> bool:
    """Whether these records, which no other key tells apart, are of several sensors."""
    records = [each for each in records if path in each.leaves or path in each.context]
    codes = [code_of(each.at(path), any_case=False) for each in records]
    count, changes = len(set(codes)), sum(a != b for a, b in pairwise(codes))
    if count < 2 or not any(each.values.keys() - {path} for each in records):
        return False
    if _come_together(records, codes):
        return True
    if is_text:
        # A word that changes once and stays, while the values go smoothly on, is a mode.
        return changes >= count or len(codes) == count or _is_smoother_apart(records, codes, path)
    if len(codes) < 2 * count or changes < 2 * count - 1:
        return False
    nameless = any(GENERIC.fullmatch(each[-1]) for each in records[0].values if len(each) == 1)
    enough = _LIKELY_TURNS if nameless else _CERTAIN_TURNS
    in_turn = codes[count:] == codes[:-count] and len(codes) >= enough
    return in_turn or (changes >= len(codes) / 4 and _is_smoother_apart(records, codes, path))


def _come_together(records: list[PayloadRecord], codes: list[Hashable]) -> bool:
    """Whether each message holds the same codes, once each, in records of one moment."""
    moments: dict[Hashable, list[Hashable]] = {}
    for record, code in zip(records, codes, strict=True):
        times = [value for path, value in record.context.items() if role_of(path) is Role.TIME]
        moments.setdefault((record.message, *record.dates.values(), *times), []).append(code)
    every = set(codes)
    return all(len(each) == len(set(each)) == len(every) for each in moments.values())


def _is_smoother_apart(records: list[PayloadRecord], codes: list[Hashable], path: Steps) -> bool:
    """Whether any measurement's values go more smoothly within each code than across them."""
    for measured in islice((each for each in records[0].values if each != path), _MAX_KEYS_TRIED):
        numbers = (parse_number(str(each.values.get(measured))) for each in records)
        series = [(code, n) for code, n in zip(codes, numbers, strict=True) if abs(n) < 1e100]
        apart: dict[Hashable, list[float]] = {}
        for code, number in series:
            apart.setdefault(code, []).append(number)
        within = [abs(b - a) for each in apart.values() for a, b in pairwise(each)]
        across = [abs(b - a) for (one, a), (other, b) in pairwise(series) if one != other]
        if within and across and fmean(across) > _SMOOTHER * fmean(within):
            return True
    return False
