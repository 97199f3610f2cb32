"""A text payload as Python values, allowing for the JSON mistakes that small devices make."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, Generic

import orjson

from firedamp.config.paths import Steps
from firedamp.decode.format import (
    ABSENT,
    MAX_DEPTH,
    MAX_PAYLOAD_BYTES,
    MAX_RECORDS,
    Reason,
    T,
    Unreadable,
)

_MAX_FLAWS = 5 * MAX_RECORDS

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRINGS = re.compile(_STRING.encode(), re.DOTALL)
_SOUND = rf"{_STRING}|(?:-?(?:0|[1-9][0-9]{{0,99}})(?:\.[0-9]++)?|true|false|null)(?![\w.+#()-])"
# A stretch of sound JSON, then a word that may not be, or a comma after the last item.
_FLAW = re.compile(rf"((?:{_SOUND}|[][{{}}:\s]|,(?!\s*+[]}}]))*+)([\w.+#()-]++|.?)", re.DOTALL)
_BYTES_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
"""Each byte that is not UTF-8 keeps a character of its own, so that two ids stay different."""
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def parse(payload: bytes) -> Any:
    """JSON, or else the bare text. Raises `Unreadable`.

    >>> parse(b'{"ch4": 0.42, "humidity": nan}'), parse(b"0,42")
    ({'ch4': 0.42, 'humidity': 'nan'}, '0,42')
    """
    if len(payload) > 2 * MAX_DEPTH:
        _check_limits(payload)
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        text = text_of(payload)
    try:
        return orjson.loads(
            _FLAW.sub(_quote_bare_word, text, _MAX_FLAWS) if text[:1] in "{[" else text
        )
    except orjson.JSONDecodeError:
        if text[:1] in "{[":
            raise Unreadable(Reason.NOT_A_NUMBER) from None
        return text


def text_of(payload: bytes) -> str:
    text = payload.decode("utf-8-sig", "surrogateescape").translate(_BYTES_AS_LATIN_1)
    return text.strip("\0 \t\r\n")  # firmware in C sends its string's closing zero


def look_up(node: Any, steps: Steps) -> Any:
    """What a path leads to, or `ABSENT`."""
    for key in steps:
        if type(node) is dict:
            node = node.get(key, ABSENT)
        elif type(node) is list and key.isdecimal() and len(key) < 9 and int(key) < len(node):
            node = node[int(key)]
        else:
            return ABSENT
    return node


def children(node: Any) -> Iterable[tuple[str, Any]]:
    """What an object or a list holds, each under its step in a path."""
    if type(node) is list:
        return ((str(index), item) for index, item in enumerate(node))
    return node.items() if type(node) is dict else ()


class PathIndex(Generic[T]):
    """Finds what is filed under the paths that a document has, however many others there are.

    >>> index = PathIndex[str]()
    >>> index.add(("values", "T1"), "corner"), index.add(("values", "T2"), "return")
    (None, None)
    >>> index.find({"values": {"T2": 0.4}})
    ['return']
    """

    def __init__(self) -> None:
        self._here: list[T] = []
        self._below: dict[str, PathIndex[T]] = {}

    def add(self, steps: Steps, item: T) -> None:
        index = self
        for key in steps:
            index = index._below.setdefault(key, PathIndex())
        index._here.append(item)

    def find(self, node: Any) -> list[T]:
        if not self._below:
            return self._here
        found = self._here.copy()
        for key, child in children(node):
            if below := self._below.get(key):
                found += below.find(child)
        return found


def _check_limits(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Unreadable(Reason.TOO_LARGE)
    if payload.count(b"{") + payload.count(b"[") > MAX_DEPTH:
        brackets = _STRINGS.sub(b"", payload).translate(None, _NOT_BRACKETS)
        depths = accumulate(1 if each in b"[{" else -1 for each in brackets)
        if max(depths, default=0) > MAX_DEPTH:
            raise Unreadable(Reason.TOO_DEEP)


def _quote_bare_word(flaw: re.Match[str]) -> str:
    """Quote a word such as nan or ovf, so that it spoils only its field. Drop a trailing comma."""
    sound, word = flaw.groups()
    return sound if word in ("", ",") else f'{sound}"{word}"'
