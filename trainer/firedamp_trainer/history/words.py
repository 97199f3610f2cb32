"""Names as people vary them, and the words that exports use in English, Polish and Chinese."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable

from firedamp.errors import UserError, did_you_mean
from firedamp.text import fold as fold


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


TIME = _words(
    "time timestamp datetime dateandtime date ts t day utc localtime timeutc epoch unixtime "
    "unix tstamp timestring sourcetimestamp sourcetime lastchanged "
    "czas data godzina dataiczas dataigodzina dataczas czaspomiaru zeit datum uhrzeit "
    "zeitstempel время дата 时间 日期 时刻 日期时间 时间戳 监测时间 采集时间 记录时间 数据时间"
)
SENSOR = _words(
    "sensor sensorid sensorname tag tagid tagname varname variable channel point pointid "
    "pointname field metric parameter device deviceid czujnik idczujnika nazwaczujnika symbol "
    "entity entityid tagpath itemid nodeid "
    "parametr 测点 测点号 测点编号 测点名称 传感器 传感器名称 传感器编号 点号"
)
VALUE = _words(
    "value val varvalue reading measurement wartość wartosc pomiar odczyt wert messwert "
    "tagval tagvalue floatvalue realvalue "
    "значение 值 数值 监测值 测量值 实时值 检测值"
)
UNIT = _words("unit units uom jednostka einheit 单位")
# Parts of a status column's name. What is left of it is a filler, or the name of its sensor.
VALIDITY = re.compile("(?<!in)valid(?:ity)?|isgood|^good$|gültig(?:keit)?|有效性?")
INVALIDITY = re.compile("^(?:is)?(?:bad|invalid|questionable)$")
QUALITY = re.compile(
    f"{VALIDITY.pattern}|{INVALIDITY.pattern}|quality|integrity|qualität|jakość|качество|质量码?|品质"
)
_STATUS = f"(?:{QUALITY.pattern}|status|state|flag|stan|sts|qc|q$|状态)(?:code|flag)?s?"
_ABOUT = "(?:is|tag|var|opc|ua|data|value|point|sensor|数据)*"
REMARK = _words("remark remarks comment comments note notes shift operator uwagi zmiana 备注 班次")
COUNTER = _words("no nr lp id index row record 序号 编号") | {""}
SUMMARY = _words(
    "total totals sum mean average avg min max minimum maximum median count std stddev suma "
    "razem średnia maksimum summe mittelwert итого 合计 总计 平均 平均值 最大值 最小值"
)
# What a monitoring system writes beside a reading that is no measurement. An alarm is one.
NO_MEASUREMENT = (
    r"(?i)^(?:bad|fault|invalid|error|offline|disconnect|calibrat(?:i|e?$)|maintenance"
    r"|uncertain|doubtful|questionable|stale|unavailable|no ?data|not ?connected"
    r"|comm\w* ?(?:fail|err)|i/o timeout|fail|schlecht|ungültig|zł[ya]$|无效"
    r"|(?:sensor|device) ?fail|config\w* ?error|out ?of ?service|last ?(?:known|usable)"
    r"|out of range$|undated$|not ?(?:good|valid|ok)|nok$|suspect"
    r"|awaria|błąd|kalibracja|故障|断线|标校|调校|校准)"
)

_KNOWN_UNIT = re.compile(
    r"(?i)(?:vol\.?-?)?[%‰](?:vol|ch4|lel|rh|dgw|v/v)?|vol|pp[mb]v?|°[cfk]?|deg[cf]|[hkm]?pa|m?bar"
    r"|mm(?:hg|h2o)|(?:[ckm]?m|m3|ft|l)/(?:s|min|h)|[mμun]?g/m3|[ckm]?m|m?[av]|k?w|hz|rpm|[ckfs]"
    r"|percent|volts?|celsius|(?:met(?:er|re)s?|m)(?:/|per)sec(?:ond)?"
)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")


def word(name: str) -> str:
    """A name as the lists above spell it.

    >>> word("Date/Time (UTC)"), word("_value")
    ('datetime', 'value')
    """
    return re.sub(r"[\W_]", "", _BRACKETED.sub("", fold(name)))


def called(listed: Container[str], names: Iterable[str]) -> list[str]:
    """The names that one of the lists above has."""
    return [name for name in names if word(name) in listed]


def is_unnamed(name: str) -> bool:
    """Whether a column's name was made up, here or by pandas."""
    return re.fullmatch(r"column \d+|Unnamed.*", name) is not None


def tidy(name: str) -> str:
    """A name on one line, with no control characters, however the file stored its accents."""
    name = re.sub(r"\x1b\[[\d;]*m", "", unicodedata.normalize("NFC", name))
    return " ".join("".join(c if c.isprintable() else " " for c in name).split())


def is_status(name: str) -> bool:
    """Whether a column's name says that it holds a status, and not whose.

    >>> is_status("TagQuality"), is_status("Sts_01"), is_status("Fan status"), is_status("Q")
    (True, True, False, False)
    """
    # Q alone is the symbol for airflow.
    return bool(
        re.fullmatch(rf"(?!q\d*$){_ABOUT}{_STATUS}{_ABOUT}(?:id|text|string|\d*)", word(name))
    )


def status_stems(name: str) -> list[str]:
    """What is left of a name that ends or begins as a status does: whose status it may be.

    >>> status_stems("Distance status"), status_stems("Quality CH4"), status_stems("Distance")
    (['distance'], ['ch4'], [])
    """
    forms = (f"(.*?){_STATUS}", f"{_STATUS}(.+)")
    return [found[1] for form in forms if (found := re.fullmatch(form, word(name)))]


def is_unit(text: str) -> bool:
    """Whether this is a unit that mines measure in, bracketed or not."""
    return _KNOWN_UNIT.fullmatch(fold(text).strip("()[]")) is not None


def unit_in(name: str) -> str | None:
    """The unit in a column's name.

    >>> unit_in("CH4 [%]"), unit_in("CO(GT)")
    ('%', None)
    """
    found = _BRACKETED.search(name.replace("（", "(").replace("）", ")"))
    return found[1].strip() if found and is_unit(found[1]) else None


def known_as(name: str, names: Collection[str]) -> str | None:
    """`name` if it is among `names`, or else the only one that differs by case and spaces."""
    alike = [name] if name in names else [each for each in names if fold(each) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def find_name(name: str, known: Collection[str]) -> str:
    """The one of `known` that the user means by `name`."""
    if (found := known_as(name, known)) is not None:
        return found
    # "CH4" is no near miss of "CH4 at the return [%]" by its letters, but it is to the user.
    within = [each for each in known if fold(each) == fold(name)]
    within = within or [each for each in known if fold(name) and fold(name) in fold(each)]
    hint = f" (did you mean {' or '.join(map(repr, within[:3]))}?)" if within else ""
    hint = hint or did_you_mean(name, known) or f"; there are {quoted(known)}"
    raise UserError(f"there is no column {name!r}{hint}")


def find_names(listed: str | None, names: Collection[str]) -> list[str]:
    """The names in a comma-separated list, or the one name that holds a comma itself."""
    if not listed:
        return []
    parts = [listed] if known_as(listed, names) else listed.split(",")
    return [find_name(name, names) for name in parts]


def quoted(texts: Iterable[str], most: int = 12) -> str:
    """Text from a file for a one-line message, with any control character escaped."""
    listed = list(texts)
    shown = ", ".join(repr(text[:60]) for text in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"
