"""A payload's records, each with its plain values sorted into measurements and the rest."""

import re
from collections.abc import Iterator
from itertools import islice
from math import isfinite
from typing import Any, NamedTuple

from firedamp.commission.formats import parse_as
from firedamp.commission.listening import Received
from firedamp.commission.vocabulary import DATING, OTHER_EVENT, SECRET, SENDING, Role, role_of
from firedamp.config.paths import Steps
from firedamp.config.payload import PayloadConfig
from firedamp.decode.document import children
from firedamp.decode.format import ABSENT, Unreadable
from firedamp.decode.json_format import inherited
from firedamp.decode.registers import as_list
from firedamp.decode.timestamps import AT_ARRIVAL, TimestampParser
from firedamp.decode.values import code_of, parse_number

MAX_SENSORS = 2000
MAX_KEY = 200
SWITCH = {"on": 1, "off": 0}
_MAX_CONTEXT = 128
_NEAR_SECONDS = 5 * 365 * 86400
_SUFFIXED = re.compile(r"(.+)[_. -][^\W_]+")
_NO_SETTINGS = PayloadConfig(topic="any")


class PayloadRecord(NamedTuple):
    message: Received
    nodes: tuple[Any, Any]
    """The record and its message, as the agent's decoder has them."""
    path: Steps | None
    """Of the list that it is in. None if it is the message, or the message is that list."""
    leaves: dict[Steps, Any]
    """Its own plain values."""
    values: dict[Steps, Any]
    """Those that may be measurements."""
    context: dict[Steps, Any]
    """The others, after those of its message."""
    dates: dict[Steps, float]
    """Those of the context that are dates."""
    owners: dict[Steps, Steps]
    """The value that a key such as `ch4_time` or `ch4_quality` is named after."""

    def at(self, path: Steps) -> Any:
        return self.leaves.get(path, self.context.get(path))

    def lacks(self, path: Steps) -> bool:
        return inherited(*self.nodes, path) in (ABSENT, None)

    def role(self, path: Steps) -> Role | None:
        if path in self.dates:
            return Role.TIME
        owner = self.owners.get(path)
        return role_of((path[-1][len(owner[-1]) + 1 :],) if owner else path)


def records_of(kind: str, received: Received) -> Iterator[PayloadRecord]:
    """A message that cannot be read in that format has none."""
    try:
        document = parse_as(kind, received.payload)
    except Unreadable:
        return
    lists: dict[Steps, list[Any]] = {}
    message = _record(received, (document, document), None, lists)
    if () not in lists:
        yield message
    # One of the message's own values may number its device.
    context = dict(islice((message.context | message.values).items(), _MAX_CONTEXT))
    dates = dict(islice(message.dates.items(), _MAX_CONTEXT))
    for path, items in lists.items():
        for item in items[: MAX_SENSORS + 1]:
            if isinstance(item, dict):
                own = _record(received, (item, document), path or None, None)
                yield own._replace(context=context | own.context, dates=dates | own.dates)


def date_of(path: Steps, stamp: Any, wall: float) -> float | None:
    """A number is a date if it is near the present, or if its key says that it is one."""
    if isinstance(stamp, int | float) and stamp < 1e9:
        return None
    time = TimestampParser(_NO_SETTINGS).read(stamp, 0, wall)
    if time >= AT_ARRIVAL:
        return None
    key = "".join(path[-1:])
    named = role_of(path) is Role.TIME or any(
        each.fullmatch(key) for each in (DATING, OTHER_EVENT, SENDING)
    )
    return time if named or not is_reading(stamp) or abs(time - wall) < _NEAR_SECONDS else None


def is_reading(value: Any) -> bool:
    if isinstance(value, str):
        return isfinite(parse_number(value)) or code_of(value) in SWITCH or is_block(value)
    return value is not None


def is_block(value: Any) -> bool:
    """Whether it is a quoted list of registers, such as "[160]"."""
    words = as_list(value) if isinstance(value, str) else []
    return bool(words) and all(type(each) is int for each in words)


def _record(
    message: Received, nodes: tuple[Any, Any], at: Steps | None, lists: dict[Steps, Any] | None
) -> PayloadRecord:
    leaves = dict(_leaves(nodes[0], (), lists))
    record = PayloadRecord(message, nodes, at, leaves, {}, {}, {}, {})
    for path, value in leaves.items():
        role = role_of(path)
        if role is Role.BOOKKEEPING:
            continue
        if (date := date_of(path, value, message.wall)) is not None:
            record.dates[path] = date
        # A number under "gas" may well be the reading, and Q is the symbol of airflow.
        quantity = role is Role.SOURCE and path[-1].lower() == "gas"
        quantity |= role is Role.QUALITY and type(value) is float and not value.is_integer()
        measured = date is None and (role is None or quantity) and is_reading(value)
        (record.values if measured else record.context)[path] = value
    for path in filter(None, leaves):
        if (parts := _SUFFIXED.fullmatch(path[-1])) and (*path[:-1], parts[1]) in record.values:
            record.owners[path] = (*path[:-1], parts[1])
            if record.role(path) and path in record.values:
                record.context[path] = record.values.pop(path)
    return record


def _leaves(node: Any, path: Steps, lists: dict[Steps, Any] | None) -> Iterator[tuple[Steps, Any]]:
    """Each plain value by its path. Lists of records are put into `lists` instead."""
    if isinstance(node, list) and node and isinstance(node[0], dict) and lists is not None:
        lists[path] = node
    elif isinstance(node, dict | list):
        for key, child in children(node[:64] if isinstance(node, list) else node):
            if len(key) <= MAX_KEY and not SECRET.fullmatch(key):
                yield from _leaves(child, (*path, key), lists)
    else:
        yield path, node
