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
    """Its key may begin with a value's, as in `ch4_quality` or `ch4Quality`."""
    return words(rf"(?:(.+?)(?:[\W\x5f]|(?-i:(?=[A-Z][a-z]))))??(?:{keys})"), words(sound)


_FLAGS = (
    # A quality of 0 or 1 is good to one vendor and bad to the next, so neither is here.
    _flag(QUALITY_KEYS, r"good.*|ok|valid|normal|正常|true|19[2-5](\.0)?|0x0+|.*\(0x0\)"),
    _flag(VALID_KEYS, r"good|ok|valid|yes|true|1(\.0)?"),
    _flag(FAULT_KEYS, r"|0(\.0)?|false|none|null|ok|success|no(_error|_fault)?"),
    # A state may as well be "alarm" or a mode's number, so it counts only if it names a fault.
    _flag(
        STATE_KEYS,
        r"(?s)no_(error|fault)|(?!\d{10}$|.*(bad|uncertain|0x[4-9a-f][0-9a-f]{7}|(?<!de)fault"
        r"|fail|error|invalid|offline|disconnect|stale|time_out|故障|断线|awaria)).*",
    ),
)
_PLAIN = {"v", "value"}
_MAX_TEXT = 100
Doubts: TypeAlias = dict[Steps, Any]
"""Flags that are not known to be good, each by the path of all that it describes."""


@lru_cache(4096)
def convention_of(key: str) -> tuple[Steps, re.Pattern[str]] | None:
    """For a flag's key: the value that it is named after, if any, and its sound values."""
    for keys, sound in _FLAGS:
        if named := keys.fullmatch(key):
            return (named[1],) if named[1] else (), sound
    return None


def doubts_in(node: Any, path: Steps = (), deep: bool = True) -> Doubts:
    """
    >>> doubts_in({"quality": "Good", "head": {"ch4": 0, "ch4_valid": False, "state": "alarm"}})
    {('head', 'ch4'): False}
    """
    doubts: Doubts = {}
    for key, flag in children(node):
        if type(flag) in (dict, list):
            tags = key == "tags" and type(flag) is dict  # Telegraf's, which describe its fields
            if deep:
                doubts |= doubts_in(flag, path if tags else (*path, key))
        elif type(node) is dict and (convention := convention_of(key[:_MAX_TEXT])):
            owner, sound = convention
            # Among named quantities, a number under Q is the airflow.
            airflow = key.upper() == "Q" and type(flag) in (int, float) and not _PLAIN & node.keys()
            if not (airflow or sound.fullmatch(str(flag)[:_MAX_TEXT].strip())):
                doubts.setdefault(path + owner, flag)
    return doubts
