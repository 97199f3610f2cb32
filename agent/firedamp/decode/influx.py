"""InfluxDB's line protocol, read into the same records as Telegraf's JSON has."""

import re
from typing import Any

from firedamp.decode.document import text_of
from firedamp.decode.format import MAX_PAYLOAD_BYTES, Reason, Unreadable, limited
from firedamp.decode.json_format import JsonFormat

_NAME = r"(?:\\.|[^\\, =\n])++"
_VALUE = r'"(?:\\[\s\S]|[^\\"])*+"|[^",\s]++'
# Blanks and comments, a point, or the start of a broken line. Only a string may hold a newline.
_PART = re.compile(
    rf"""(?:\s++|\#.*+)++
    |(?P<measurement>(?:\\.|[^\\, \n])++)(?P<tags>(?:,{_NAME}={_NAME})*+)
    [ ]++(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)
    (?:[ ]++(?P<timestamp>-?[0-9]++))?[^\S\n]*+$
    |(?P<broken>.)""",
    re.VERBOSE | re.MULTILINE,
)
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})")
_ESCAPED = re.compile(r'\\([, ="\\])')
_INTEGER = re.compile(r"-?[0-9]{1,20}[iu]")
_FLOAT = re.compile(r"-?([0-9]++\.?+[0-9]*+|\.[0-9]++)([eE][+-]?[0-9]++)?")
_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}


class InfluxFormat(JsonFormat):
    @staticmethod
    def parse(payload: bytes) -> list[dict[str, Any]]:
        r"""A line that is broken may have been any sensor's, so the message is rejected whole.

        >>> InfluxFormat.parse(rb"gas,head=face\ 7 ch4=1.6,co=3i")
        [{'name': 'gas', 'tags': {'head': 'face 7'}, 'fields': {'ch4': 1.6, 'co': 3}}]
        """
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise Unreadable(Reason.TOO_LARGE)
        lines = (each for each in _PART.finditer(text_of(payload)) if each.lastgroup)
        return limited(map(_point, lines))


def _point(parts: re.Match[str]) -> dict[str, Any]:
    if parts["broken"]:
        raise Unreadable(Reason.WRONG_FORMAT)
    point = {
        "name": _unescape(parts["measurement"]),
        "tags": {_unescape(key): _unescape(text) for key, text in _TAG.findall(parts["tags"])},
        "fields": {_unescape(key): _value(text) for key, text in _FIELD.findall(parts["fields"])},
    }
    if parts["timestamp"]:
        point["timestamp"] = parts["timestamp"]
    return point


def _value(text: str) -> object:
    if _FLOAT.fullmatch(text):
        return float(text)
    if _INTEGER.fullmatch(text):
        return int(text[:-1])
    return _unescape(text[1:-1]) if text.startswith('"') else _BOOLEANS.get(text.lower(), text)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text
