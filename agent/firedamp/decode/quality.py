"""The flags that devices usually put beside a value, and what they say of it by convention."""

import re
from functools import lru_cache
from typing import Any, TypeAlias

from firedamp.config.paths import Steps
from firedamp.decode.document import children

QUALITY_KEYS = r"quality(_code)?|qual|q|质量|jako[sś][cć]"
VALID_KEYS = r"(is_)?(valid|good|ok)|validity"
FAULT_KEYS = r"(is_)?(fault|invalid|bad)|err(or)?(_code)?|故障|awaria"
STATE_KEYS = r"state|status(_code)?|状态|stan"


def words(pattern: str) -> re.Pattern[str]:
    """In any letter case, and with any usual separator or none for each `_`."""
    return re.compile(pattern.replace("_", "[_ -]?"), re.IGNORECASE)


UNCERTAIN = words(r"uncertain|0x[4-7][0-9a-f]{7}")
NOT_GOOD = words(r"bad|uncertain|0x[4-9a-f][0-9a-f]{7}")
"""How OPC spells a status that is not good."""


def _flag(keys: str, sound: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Its key may begin with what it describes: the whole device, or a value, as `ch4Quality`."""
    return (
        words(
            rf"(?:(?:sensor|device|detector)_|(.+?)(?:[\W\x5f]|(?-i:(?=[A-Z][a-z]))))??(?:{keys})"
        ),
        words(rf"good.*|ok|valid|normal|正常|success|no_(error|fault|failure)s?|{sound}"),
    )


_FLAGS = (
    # A quality of 0 or 1 is good to one vendor and bad to the next, so neither is here.
    _flag(QUALITY_KEYS, r"true|19[2-5](\.0)?|0x0+|.*\(0x0\)"),
    _flag(VALID_KEYS, r"yes|true|1(\.0)?"),
    _flag(FAULT_KEYS, r"|0(\.0)?|false|none|null|no"),
    # A state may as well be "alarm" or a mode's number, so it counts only if it names a fault.
    # A "no" or "not" turns the next word into its opposite, as does the N of NOK.
    _flag(
        STATE_KEYS,
        r"(?s:(?!\d{10}$|.*((?<![a-z])n(ot?)?_(ok|good|valid|normal|online|connected)"
        r"|(?<!\bno)(?<!\bno[ \x5f-])(?<!\bnot[ \x5f-])"
        r"(bad|uncertain|0x[4-9a-f][0-9a-f]{7}|(?<!de)fault"
        r"|fail|error|invalid|offline|disconnect|stale|time_out|故障|断线|awaria))).*)",
    ),
)
_CODE = words(r"code|symbol|name|text|value")
"""The members in which a flag that is an object says what it is."""
_NUMBER = words(r"[+-]?\.?\d(?!x)")
_PLAIN = {"v", "value"}
_MAX_TEXT = 100
Doubts: TypeAlias = dict[Steps, Any]
"""Flags that are not known to be good, each by the lower-case path of all that it describes."""


@lru_cache(4096)
def convention_of(key: str) -> tuple[Steps, re.Pattern[str]] | None:
    """For a flag's key: the value that it is named after, if any, and its sound values."""
    for keys, sound in _FLAGS:
        if named := keys.fullmatch(key):
            return (named[1].lower(),) if named[1] else (), sound
    return None


def doubts_in(node: Any, path: Steps = (), deep: bool = True) -> Doubts:
    """
    >>> doubts_in({"quality": "Good", "head": {"ch4": 0, "ch4_valid": False, "state": "alarm"}})
    {('head', 'ch4'): False}
    """
    doubts: Doubts = {}
    for key, flag in children(node):
        if convention := convention_of(key[:_MAX_TEXT]):
            owner, sound = convention
            for code in _codes(flag):
                text = str(code)[:_MAX_TEXT].strip()
                # Among named quantities, a number under Q is the airflow.
                airflow = key.upper() == "Q" and _NUMBER.match(text) and _PLAIN.isdisjoint(node)
                if not (airflow or sound.fullmatch(text)):
                    doubts.setdefault(path + owner, code)
        if deep and type(flag) in (dict, list):
            tags = key == "tags" and type(flag) is dict  # Telegraf's, which describe its fields
            doubts |= doubts_in(flag, path if tags else (*path, key.lower()))
    return doubts


def _codes(flag: Any) -> list[Any]:
    if type(flag) not in (dict, list):
        return [flag]
    return [code for key, each in children(flag) if _CODE.fullmatch(key) for code in _codes(each)]
