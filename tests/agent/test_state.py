"""The stored format. A change that fails here breaks stores in the field, unless it is migrated."""

import json
from pathlib import Path

import firedamp.decode.sparkplug.births
import firedamp.engine
from firedamp.messages import Problem
from firedamp.state import Records, Stateful, stored
from rig.drive import Drive

PINNED = json.loads(Path(__file__).with_name("stored_format.json").read_text())
FACE = """
[sensors.co]
topic = "co"
neighbours = ["co2"]
[sensors.co2]
topic = "co2"
[derived.ratio]
kind = "ratio"
inputs = { numerator = "co", denominator = "co2" }
limits.alarm = 1.0
[forecasts.co]
sensor = "co"
"""


def stateful_classes(base=Stateful):
    for kind in base.__subclasses__():
        if kind.__module__.startswith("firedamp."):
            yield kind
        yield from stateful_classes(kind)


def keys_by_path(state, path=""):
    """The keys of each object in a dump. A list of objects counts as its first."""
    if isinstance(state, list) and state:
        return keys_by_path(state[0], path)
    if not isinstance(state, dict) or state.keys() & {"float", "array", "tuple", "deque", "pairs"}:
        return {}
    found = {path or "/": " ".join(sorted(state))}
    for key, value in state.items():
        found |= keys_by_path(value, f"{path}/{key}")
    return found


def stored_keys():
    state = Drive(FACE).engine.dump() | {"births": firedamp.decode.sparkplug.births.Births().dump()}
    state["sensors"] = {"ratio": state["sensors"]["ratio"]}
    return keys_by_path(state)


def record_fields():
    fields = [field for kind in stateful_classes() for field in kind.STATE.values()]
    records = {field.kind for field in fields if isinstance(field, Records)}
    return {record.__name__: " ".join(record._fields) for record in records}


def test_the_stored_keys_are_the_pinned_ones():
    assert stored_keys() == PINNED["keys"]


def test_each_record_keeps_the_order_of_its_fields():
    assert record_fields() == PINNED["records"]


def test_an_attribute_can_be_renamed_and_its_record_can_grow():
    class Before(Stateful):
        STATE = stored(doubts="_doubts")

    class After(Stateful):
        STATE = stored(doubts=Records("_problems", Problem), count="_count")

    before, after = Before(), After()
    before._doubts, after._count = {"ch4": [("silent",)]}, 7
    after.restore(json.loads(json.dumps(before.dump())))
    [problem] = after._problems["ch4"]
    assert (problem.reason, problem.key, after._count) == ("silent", None, 7)
