"""State as plain data: what JSON can hold, restored to the last bit, with no pickle.

Each class's `STATE` maps the keys of the stored format to its attributes. An attribute may be
renamed freely. A key may not: many begin with an underscore only because release 0.1.0 wrote them
so. tests/agent/test_state.py pins the keys, and the order of each record's fields.
"""

import base64
from collections import deque
from collections.abc import Iterable, Mapping
from enum import Enum
from math import isfinite
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

State: TypeAlias = dict[str, Any]


class Records(NamedTuple):
    """An attribute that holds a named tuple, or a list or dict of them.

    Fields are stored by position, so a new one goes at the end and needs a default.
    """

    attribute: str
    kind: type[tuple[Any, ...]]


def stored(**attributes: str | Records) -> Mapping[str, str | Records]:
    """Declares a stored format: each keyword is a key, and its value names the attribute."""
    return attributes


class Stateful:
    """Dumps and restores the attributes that `STATE` names.

    They may hold numbers, text, None, enums, arrays, and lists, tuples, deques and dicts of
    those. An attribute that is itself `Stateful`, or a list of such, is restored in place.

    >>> class Tally(Stateful):
    ...     STATE = stored(total="_sum")
    ...     _sum = float("inf")
    >>> Tally().dump()
    {'total': {'float': 'inf'}}
    """

    STATE: ClassVar[Mapping[str, str | Records]] = stored()

    def dump(self) -> State:
        return {
            key: _flatten(getattr(self, field if isinstance(field, str) else field.attribute))
            for key, field in self.STATE.items()
        }

    def restore(self, state: State) -> None:
        """An attribute whose key an older snapshot lacks keeps its present value."""
        for key, field in self.STATE.items():
            if key not in state:
                continue
            if isinstance(field, str):
                setattr(self, field, _revive(state[key], getattr(self, field)))
            else:
                setattr(self, field.attribute, _as_records(_revive(state[key]), field.kind))


Part = TypeVar("Part", bound=Stateful)


class Parts(dict[str, Part], Stateful):
    """Stateful things by name. The state may have other names: what it lacks starts afresh."""

    def dump(self) -> State:
        return {name: part.dump() for name, part in self.items()}

    def restore(self, state: State) -> None:
        for name in self.keys() & state:
            self[name].restore(state[name])


def _as_records(value: Any, kind: Any) -> Any:
    match value:
        case tuple():
            kinds = kind.__annotations__.values()  # a field may be a record itself
            return kind(*map(_as_records, value, kinds))
        case list():
            return [_as_records(item, kind) for item in value]
        case dict():
            return {key: _as_records(item, kind) for key, item in value.items()}
    return value


def _flatten(value: Any) -> Any:
    """The commonest kinds come first, since readings wait while a snapshot is taken."""
    match value:
        case float():
            return float(value) if isfinite(value) else {"float": repr(float(value))}
        case Enum():
            return value.value
        case int() | str() | None:
            return value
        case tuple():
            return {"tuple": _flatten_all(value)}
        case Stateful():
            return value.dump()
        case list():
            return _flatten_all(value)
        case deque():
            return {"deque": _flatten_all(value), "most": value.maxlen}
        case dict():
            return {"pairs": list(map(_flatten_all, value.items()))}
        case np.ndarray():
            data = base64.b64encode(value.tobytes()).decode()
            return {"array": data, "dtype": value.dtype.str, "shape": list(value.shape)}
        case np.generic():
            return _flatten(value.item())
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _flatten_all(values: Iterable[Any]) -> list[Any]:
    return [
        each if type(each) is int or (type(each) is float and isfinite(each)) else _flatten(each)
        for each in values
    ]


def _revive(plain: Any, present: Any = None) -> Any:
    match present:
        case Stateful():
            present.restore(plain)
            return present
        case [Stateful(), *_]:
            for part, state in zip(present, plain, strict=True):
                part.restore(state)
            return present
        case Enum():
            return type(present)(plain)
    match plain:
        case list():
            return [_revive(item) if type(item) in (list, dict) else item for item in plain]
        case {"float": text}:
            return float(text)
        case {"array": data, "dtype": dtype, "shape": shape}:
            return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
        case {"tuple": items}:
            return tuple(_revive(items))
        case {"deque": items, "most": most}:
            return deque(_revive(items), most)
        case {"pairs": pairs}:
            return {_revive(key): _revive(item) for key, item in pairs}
    return plain
