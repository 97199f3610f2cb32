"""SenML's JSON (RFC 8428): a pack of records, in which a base field holds until the next one."""

from math import isfinite, nan
from typing import Any

from firedamp.decode.document import parse
from firedamp.decode.format import MAX_NAME, Reason, Unreadable, limited
from firedamp.decode.json_format import NamedRecordsFormat
from firedamp.decode.timestamps import RelativeTime
from firedamp.decode.values import parse_number

_BASE_FIELDS = ("bn", "bt", "bu", "bv", "bver")
_VALUE_FIELDS = ("v", "vb", "vs", "vd")
STANDARD_FIELDS = {*_BASE_FIELDS, *_VALUE_FIELDS, "bs", "bct", "n", "u", "s", "t", "ut", "ct"}
_VERSIONS = (*range(11), 26)
"""RFC 8428 is version 10. RFC 9100 adds 16 for secondary units, such as ppm."""
_FIRST_ABSOLUTE_TIME = 2**28
_Record = dict[str, Any]


class SenmlFormat(NamedRecordsFormat):
    @staticmethod
    def parse(payload: bytes) -> list[_Record]:
        """The resolved records.

        >>> [one] = SenmlFormat.parse(b'[{"bn": "a/", "bt": 1.8e9, "bv": 1, "n": "ch4", "v": 0.6}]')
        >>> one["name"], one["time"], one["value"]
        ('a/ch4', 1800000000.0, 1.6)
        """
        pack = parse(payload)
        if type(pack) is dict:  # one record, or a draft before the RFC, which many devices follow
            pack = [pack, *pack["e"]] if type(pack.get("e")) is list else [pack]
        if type(pack) is not list or any(type(each) is not dict for each in pack):
            raise Unreadable(Reason.WRONG_FORMAT)
        base: _Record = {}
        by_device: dict[str, list[_Record]] = {}
        for record in limited(pack):
            base |= {key: record[key] for key in _BASE_FIELDS if key in record}
            # The RFC forbids using an unknown version, or an unknown field that ends in "_".
            if _number(base.get("bver", 0)) not in _VERSIONS or any(k[-1:] == "_" for k in record):
                raise Unreadable(Reason.WRONG_FORMAT)
            if field := next((key for key in _VALUE_FIELDS if key in record), None):
                device = _text(base.get("bn", ""))
                by_device.setdefault(device, []).append(_resolve(record, field, base))
        for records in by_device.values():
            _date_message(records)
        return [record for records in by_device.values() for record in records]


def _date_message(records: list[_Record]) -> None:
    """A device sent its pack no earlier than its newest record, which gives the others an age."""
    dated = [each for each in records if type(each["time"]) is float and isfinite(each["time"])]
    sent = max((each["message_time"] or each["time"] for each in dated), default=0.0)
    for each in dated:
        if each["time"] < sent:
            each["message_time"] = sent


def _resolve(record: _Record, field: str, base: _Record) -> _Record:
    value = None if field == "vd" else record[field]
    if field == "v" and base.get("bv"):
        # Unrounded, 0.7 + 0.1 would not reach a limit of 0.8.
        value = float(f"{_number(base['bv']) + _number(value):.14g}")
    base_time, offset = _number(base.get("bt", 0)), _number(record.get("t", 0))
    time = base_time + offset
    # A positive relative time cannot be a measurement's. Devices put their uptime there.
    age = -min(offset, time, 0.0)
    # A device's own fields are kept, so that `quality`, `calibration` and `where` can name them.
    return {key: record[key] for key in record if key not in STANDARD_FIELDS} | {
        "name": _text(base.get("bn", "")) + _text(record.get("n", "")),
        "value": value,
        "unit": record.get("u", base.get("bu")),
        "time": RelativeTime(age) if time < _FIRST_ABSOLUTE_TIME else time,
        "message_time": base_time if base_time > time >= _FIRST_ABSOLUTE_TIME else None,
    }


def _number(field: object) -> float:
    if isinstance(field, str):
        return parse_number(field)
    return float(field) if isinstance(field, int | float) else nan


def _text(field: object) -> str:
    # Cut short, since every record repeats the base name.
    return str(field)[:MAX_NAME] if isinstance(field, str | int) else ""
