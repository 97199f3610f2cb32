"""Cut a message down to the keys that `watch` knows, each of its type and of bounded size.

A key that is missing or of the wrong type becomes None, so that a bad label hides no exceedance.
"""

from collections.abc import Callable
from math import ceil
from typing import Any, TypeAlias

import orjson

from firedamp.surface.subscriber import Message, seconds

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_STEPS = 120
"""A longer forecast is thinned evenly."""
MAX_ITEMS = 30

Reader: TypeAlias = Callable[[Any], Any]


def _text(length: int) -> Reader:
    return lambda given: given[:length] if type(given) is str else None


def _number(given: Any) -> float | None:
    return given if type(given) in (int, float) and abs(given) < 1e100 else None


def _id(given: Any) -> int | None:
    return given if type(given) is int and 0 <= given < 2**53 else None


def _flag(given: Any) -> bool:
    return given is True


def _time(given: Any) -> str | None:
    try:
        seconds(given)
    except (ValueError, TypeError, OverflowError):
        return None
    return str(given) if len(given) < 40 else None


def _record(**readers: Reader) -> Reader:
    def read(given: Any) -> Message | None:
        if type(given) is not dict:
            return None
        return {key: reader(given.get(key)) for key, reader in readers.items()}

    return read


def _list(reader: Reader, length: int | None = MAX_ITEMS) -> Reader:
    def read(given: Any) -> list[Any]:
        items = map(reader, given[:length] if type(given) is list else ())
        return [item for item in items if item is not None]

    return read


_name, _sentence, _series = _text(200), _text(1000), _list(_number, None)
_points = _list(_list(_number, 2), MAX_STEPS)
_ALL = {"schema": _id, "expires": _time}
_SENSOR = {"sensor": _name, "label": _name, "unit": _name, "time": _time, "value": _number}
_PROBLEM = {"reason": _name, "detail": _sentence, "key": _sentence}
_CHANCE = {"name": _name, "probability": _number, "seconds": _number, "earliest_seconds": _number}
_CHANCE |= {"warn_probability": _number}
_FIGURE = {"status": _name, "origin": _time, "unit": _name, "model": _name, "coverage": _number}
_FIGURE |= {"missing_inputs": _list(_name), **_PROBLEM}

# fmt: off
_KINDS = {
    "status": _record(
        **_ALL, state=_name, time=_time, version=_name, config=_name,
        refused_files=_record(config=_id, model=_id),
        problems=_list(_sentence), timezone=_name, trial=_flag,
        ready=lambda given: given is not False),
    "alarm": _record(
        **_ALL, **_SENSOR, **_PROBLEM, limit=_name, id=_id, state=_name, since=_time,
        threshold=_number, side=_name, action=_sentence, why=_sentence, maintenance=_flag,
        late=_flag, held=_flag, crossings=_id, peak=_number, out_of_range=_number,
        false_a_week=_number, forecast=_record(**_CHANCE, origin=_time, model=_name)),
    "reading": _record(
        **_ALL, **_SENSOR, min=_number, max=_number, reason=_name, maintenance=_flag,
        out_of_range=_flag, zone=_name, mixture=_record(triangle=_points, path=_points)),
    "forecast": _record(
        **_ALL, **_FIGURE, sensor=_name, step_seconds=_number, last=_number,
        mean=_series, lower=_series, upper=_series, limits=_list(_record(**_CHANCE))),
    "estimate": _record(
        **_ALL, **_FIGURE, value=_number, lower=_number, upper=_number, extrapolating=_flag),
}
# fmt: on


def parse(kind: str, payload: bytes | bytearray | str) -> Message:
    """Raises `ValueError` if it is no JSON object, or is `ok` and lacks its figures."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"over {MAX_PAYLOAD_BYTES} bytes")
    message: Message | None = _KINDS[kind](orjson.loads(payload))
    if message is None:
        raise ValueError("not a JSON object")
    if kind in ("forecast", "estimate") and not message["status"]:
        raise ValueError("no status")
    if kind == "forecast":
        _thin(message)
    elif message.get("status") == "ok" and None in map(message.get, ("value", "lower", "upper")):
        raise ValueError("no figures")
    return message


def _thin(forecast: Message) -> None:
    steps, step = len(forecast["mean"]), forecast["step_seconds"] or 0
    whole = 0 < steps == len(forecast["lower"]) == len(forecast["upper"]) and 0 < step < 1e7
    if forecast["status"] == "ok" and not whole:
        raise ValueError("no figures")
    every = ceil(steps / MAX_STEPS) or 1
    for edge in "mean", "lower", "upper":
        forecast[edge] = forecast[edge][every - 1 :: every] if whole else []
    forecast["step_seconds"] = step * every
    forecast["horizon_seconds"] = step * steps if whole else 0
    forecast["limits"] = [each for each in forecast["limits"] if each["probability"] is not None]
