"""The store's readings and alarm changes as the rows of a table, with its header first."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

import orjson

from firedamp.events import Reading
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import Remark, date_of, unpack_entries
from firedamp.units import format_time

_ALARM_KEYS = ("time", "sensor", "limit", "state", "value", "threshold", "side")
_ALARM_DETAILS = (
    "maintenance", "reason", "id", "detail", "key", "late", "held", "crossings",
    "label", "unit", "since", "why", "action",
)  # fmt: skip
_FORECAST_KEYS = {
    "forecast": "name",
    "forecast_origin": "origin",
    "probability": "probability",
    "seconds_to_limit": "seconds",
    "model": "model",
}
Row = Iterable[object]


def reading_rows(
    reader: StoreReader, every: bool, left_out: Counter[str], start: float, end: float
) -> Iterator[Row]:
    """Readings that were no measurement are counted in `left_out`, unless `every` is set."""
    yield ("time", "sensor", "value", *["remark"] * every)
    for packed in reader.log(start=start, end=end):
        try:
            entries = unpack_entries(packed)
        except zlib.error:
            left_out["damaged commits"] += 1
            continue
        for event, remark in entries:
            if not isinstance(event, Reading) or remark is Remark.REPEAT:
                continue
            if not start <= (time := date_of(event)) < end:
                continue
            why = remark.name.lower().replace("_", " ") if remark else ""
            if why and not every:
                left_out[why] += 1
                continue
            yield (format_time(time), event.sensor, event.value, *[why] * every)


def alarm_rows(reader: StoreReader, start: float, end: float) -> Iterator[Row]:
    yield (*_ALARM_KEYS, *_FORECAST_KEYS, *_ALARM_DETAILS)
    for _, payload in reader.changes():
        alarm = orjson.loads(payload)
        if not start <= datetime.fromisoformat(alarm["time"]).timestamp() < end:
            continue
        forecast = alarm["forecast"] or {}
        yield (
            *map(alarm.get, _ALARM_KEYS),
            *map(forecast.get, _FORECAST_KEYS.values()),
            *map(alarm.get, _ALARM_DETAILS),
        )
