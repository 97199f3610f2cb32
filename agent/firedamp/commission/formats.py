"""Recognise a payload's format, and name it even where the agent cannot read it."""

import re
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from firedamp.config.payload import FORMATS
from firedamp.decode.document import text_of
from firedamp.decode.format import Unreadable
from firedamp.decode.opcua import GOOD
from firedamp.decode.senml import STANDARD_FIELDS

_SIGNS = {
    # A format is tried if its payload has this, and taken if that gives records.
    "opcua": rb'"(NodeId|DataSetWriterId|ua-[a-z]+|[Ss](ource|erver)Timestamp)"',
    "senml": rb'"(b[ntuv]|n)"\s*:',
    "influx": rb"\A\s*[^\s{\[\"][^\n]*=",
}
_UNREADABLE = {
    # The first that fits the start of a payload names it.
    "gzip": rb"\x1f\x8b",
    "zlib": rb"\x78[\x01\x5e\x9c\xda]",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "protobuf, such as Sparkplug outside spBv1.0/": rb"\x08[\x80-\xff]{4,5}[\x01-\x7f]\x12",
    "CBOR or MessagePack": rb"\xd9\xd9\xf7|[\x81-\x9f]{0,2}[\xa1-\xbf]",
    "a raw Modbus frame": rb"[\x01-\xf7][\x03\x04][\x02-\xfa]",
    "OPC UA's binary UADP": rb"[\x91\xb1]|[\xd1\xf1][^\x80-\xbf]",
    "binary data": rb"[\x80-\xbf]|.*[\x00-\x08\x0e-\x1f\x7f].",
    "XML": rb"\s*<.*>",
    "broken JSON": rb"\s*[{\[]",
    "key=value text": rb"[\w.]+ ?[=:] ?-?\d",
    "delimited text, such as CSV": rb"(?=.*\d).*[,;\t|]",
    "hexadecimal text": rb"(?:[0-9a-fA-F]{2} ?){4,}$",
    "base64": rb"(?=.*[\d+/=])(?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$",
}
_LOOKED_AT = 4096


def parse_as(kind: str, payload: bytes) -> Any:
    """What the agent's paths lead into, for any format but Sparkplug. Raises `Unreadable`."""
    return resolve_name(FORMATS[kind]).parse(payload)


def format_of(payload: bytes) -> str:
    """
    >>> [format_of(each) for each in (b'[{"n": "ch4", "v": 1}]', b"gas ch4=1", b'{"n": 1}')]
    ['senml', 'influx', 'json']
    """
    for kind, sign in _SIGNS.items():
        with suppress(Unreadable):
            if re.search(sign, payload) and _fits(kind, payload):
                return kind
    return "json"


def _fits(kind: str, payload: bytes) -> bool:
    records = parse_as(kind, payload)
    if kind == "senml":  # with other keys, such as a quality, it is only like SenML
        text = text_of(payload)
        keys = set(re.findall(r'"([^"]*)"\s*:', text)) - {"e"}
        plain = keys <= STANDARD_FIELDS and re.search(r'"n"\s*:\s*"', text)
        # SenML counts seconds, so a larger time is another format's.
        in_seconds = all(type(r["time"]) is not float or r["time"] < 1e11 for r in records)
        return bool(records and (keys & {"bn", "bt"} or (plain and in_seconds)))
    if kind == "opcua":  # the same goes for a quality of the vendor's own
        read = any(isinstance(r["value"], int | float) or r["status"] != GOOD for r in records)
        return b'"ua-' in payload or (read and not re.search(rb'(?i)"q(uality)?"', payload))
    return bool(records)


def unreadable_format(payload: bytes) -> str | None:
    r"""What a payload that gave no sensor looks like. None for sound JSON, or a plain word.

    >>> [unreadable_format(each) for each in (b"<v>1</v>", b"\xa1\x61v\x01", b"Online")]
    ['XML', 'CBOR or MessagePack', None]
    """
    with suppress(Unreadable):
        if not isinstance(parse_as("json", payload), str):
            return None
    start = payload[:_LOOKED_AT]
    return next((name for name, sign in _UNREADABLE.items() if re.match(sign, start, re.S)), None)
