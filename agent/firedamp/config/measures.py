"""What a unit, as people write it, says of the values that a quantity can have."""

import re
from enum import Enum
from math import inf
from typing import NamedTuple


class Span(NamedTuple):
    lowest: float
    highest: float
    pattern: str


class Measure(Span, Enum):
    """The true values. A head may read a little beyond them.

    >>> [measure_of(unit).name for unit in ("vol %", "%/min", "°C", "mg/m³", None)]
    ['PERCENT', 'OTHER', 'DEGREES', 'CONCENTRATION', 'OTHER']
    """

    DEGREES = Span(-80.0, 1500.0, r"°|℃|℉|^deg|^[CF]$|celsius|fahrenheit")
    PPM = Span(0.0, 1e6, r"ppm")
    PERCENT = Span(0.0, 100.0, r"[%％]|\b(vol|lel)\b")
    CONCENTRATION = Span(0.0, inf, r"ppb|g/m")
    SPEED = Span(-50.0, 50.0, r"^m/s(ec)?$")
    OTHER = Span(-inf, inf, r"")


_RATE = re.compile(r"(%|％|pp[mb]|vol|lel)\s*/\s*(s|sec|min|h|hr|d)\b", re.IGNORECASE)


def measure_of(unit: str | None) -> Measure:
    if not unit or _RATE.search(unit):
        return Measure.OTHER
    return next(each for each in Measure if re.search(each.pattern, unit, re.IGNORECASE))
