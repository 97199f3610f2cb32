"""Which keys say whose a record is.

A key with a usual name, such as `sensor_id`, is taken at its word, and so is other text that
varies. A whole number or a state is mostly no name, so it counts only if it goes round in strict
turn, and otherwise the user is asked. In doubt, sensors are kept apart: a sensor that is wrongly
split goes silent, while two that are merged clear each other's alarms.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from firedamp.commission.records import MAX_KEY, PayloadRecord, is_reading
from firedamp.commission.vocabulary import CONDITION, GENERIC, Role, names_gas, role_of
from firedamp.config.paths import Steps

_MAX_KEYS_TRIED = 64
_MAX_RECORDS_JUDGED = 5000
_SERIAL = re.compile(r"\d+|[0-9a-fA-F-]{17,}")
"""16 hexadecimal digits are rather the EUI-64 of a LoRaWAN or Zigbee device."""
_ROLES_OF_IDS = (None, Role.ID, Role.SOURCE, Role.UNIT)
_ROUNDS = 3
"""A measurement does not go round the same values in strict turn this often."""


def is_id(value: Any) -> bool:
    if type(value) is float:  # a number in line protocol is one, unless it is marked
        return value.is_integer() and abs(value) < 2**53
    return type(value) is int or (type(value) is str and 0 < len(value.strip()) <= MAX_KEY)


def ids_of(record: PayloadRecord, paths: Iterable[Steps]) -> dict[Steps, Any]:
    """An id that the record lacks is "", or its sensor would also read the records that have it."""
    codes = {path: "" if record.lacks(path) else record.at(path) for path in paths}
    return {path: code for path, code in codes.items() if is_id(code) or code == ""}


def id_paths(
    records: Sequence[PayloadRecord], known: Sequence[Steps]
) -> tuple[list[Steps], list[Steps]]:
    """The keys that are ids, and those that may be. The format itself names the `known`."""
    records = records[:_MAX_RECORDS_JUDGED]
    seen = defaultdict(list)
    for record in records:
        for path, value in (record.context | record.values).items():
            if path and path not in record.dates and value not in (None, ""):
                seen[path].append(value)
    one_a_message = len({each.message for each in records}) == len(records)
    chosen, names, numbers = [], [], []
    for path, codes in seen.items():
        role, key, text = role_of(path), path[-1].lower(), not any(map(is_reading, codes))
        # Many devices number their messages. Then no number comes twice, and none is a name.
        serial = one_a_message and len(set(codes)) == len(codes) and _all(_SERIAL, codes)
        named = role is Role.ID and (len(path) == 1 or path[-2].isdecimal())
        # A number under "gas" or "ch4" is rather the reading.
        gas = not text and (key == "gas" or (not role and names_gas(key)))
        if path in known or (named and not (serial and key == "id")):
            chosen.append(path)
        elif (
            gas or GENERIC.fullmatch(key) or role not in _ROLES_OF_IDS or not all(map(is_id, codes))
        ):
            continue
        elif _all(CONDITION, codes):
            numbers.append(path)
        elif role is Role.SOURCE and len({each.at(path) for each in records}) > 1:
            chosen.append(path)
        elif text and not serial:
            names.append(path)
        else:
            numbers.append(path)
    # Of keys that tell the same records apart, a name is kept before a unit, and a number last.
    names.sort(key=lambda path: role_of(path) is Role.UNIT)
    doubtful = []
    for path in (names + numbers)[:_MAX_KEYS_TRIED]:
        groups = defaultdict(list)
        for record in records:
            if record.values.keys() - {path} and not record.lacks(path):
                groups[tuple(map(record.at, chosen))].append(record)
        mixed = [group for group in groups.values() if len({each.at(path) for each in group}) > 1]
        is_name = path in names and (mixed or _is_gas_name(*set(seen[path])))
        if is_name or any(_goes_round(path, each) for each in mixed):
            chosen.append(path)
        elif mixed:
            doubtful.append(path)
    return chosen, doubtful


def _all(pattern: re.Pattern[str], codes: list[Any]) -> bool:
    return all(pattern.fullmatch(str(each)) for each in codes)


def _is_gas_name(text: str, *others: str) -> bool:
    """A key with one value tells nothing apart yet, but may name the gas.

    It is no sentence or state, such as "CH4 normal", which would change with the gas.
    """
    stateless = not any(map(CONDITION.fullmatch, re.split(r"[\W_]+", text)))
    return names_gas(text) and " " not in text and stateless and not others


def _goes_round(path: Steps, records: list[PayloadRecord]) -> bool:
    """One round is enough if it is within one moment."""
    codes = [each.at(path) for each in records]
    count, (first, second) = len(set(codes)), records[:2]
    together = (first.message, first.dates) == (second.message, second.dates)
    return codes[count:] == codes[:-count] and (together or len(codes) >= _ROUNDS * count)
