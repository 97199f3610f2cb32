"""What a unit, as people write it, says of the values that a quantity can have."""

import re
from collections.abc import Sequence
from enum import Enum
from math import inf
from typing import NamedTuple

DRIFT_SHARE, LEAST_DRIFT, MOST_DRIFT = 0.1, 0.05, 5.0
"""How far a head may drift below zero: this share of its lowest limit, within these bounds."""
HEADROOM, PPM_HEADROOM = 100, 1000
"""How many times its highest limit a sensor may read. A fire gives thousands of ppm of CO."""
OVERLOAD_PERCENT = 200.0
"""A percentage with no limits need not be a gas: a motor's load passes 100."""
LARGEST = 1e15


class Span(NamedTuple):
    lowest: float
    highest: float
    pattern: str


class Measure(Span, Enum):
    """The true values. A head may read a little beyond them.

    >>> [measure_of(unit).name for unit in ("vol %", "%/min", "°C", "mg/m³", "volts")]
    ['PERCENT', 'RATE', 'DEGREES', 'CONCENTRATION', 'OTHER']
    """

    RATE = -inf, inf, r"(%|％|pp[mb]|vol|lel)\s*/\s*(s|sec|min|h|hr|d)\b"
    DEGREES = -80.0, 1500.0, r"°|℃|℉|^deg|^[CF]$|celsius|fahrenheit"
    PPM = 0.0, 1e6, r"ppm"
    PERCENT = 0.0, 100.0, r"[%％]|\b(vol|lel)\b"
    CONCENTRATION = 0.0, inf, r"ppb|g/m"
    SPEED = -50.0, 50.0, r"^m/s(ec)?$"
    OTHER = -inf, inf, r""


def measure_of(unit: str | None) -> Measure:
    return next(each for each in Measure if re.search(each.pattern, unit or "", re.IGNORECASE))


def is_signed(unit: str | None, thresholds: Sequence[float]) -> bool:
    """Whether it is sure to be a quantity that goes below zero."""
    return measure_of(unit) in (Measure.RATE, Measure.DEGREES) or min(thresholds, default=1) <= 0


def measurable(
    unit: str | None, high: Sequence[float], low: Sequence[float] = ()
) -> tuple[float, float]:
    """The least and the most that a sensor with these limits can read, if it has no `range`.

    >>> measurable("%", [1.0]), measurable("%", []), measurable("%/min", [0.5])
    ((-0.1, 100.0), (-0.5, 200.0), (-100.0, 100.0))
    """
    measure, thresholds = measure_of(unit), [*high, *low]
    scale, least = max(map(abs, thresholds), default=0.0), min(thresholds, default=inf)
    most = max(measure.highest, 2 * scale)
    if measure is Measure.DEGREES:
        return min(measure.lowest, 2 * least), max(150.0, 2 * scale) if low and not high else most

    highest = HEADROOM * max(scale, 1.0) if thresholds else LARGEST
    drift = min(max(DRIFT_SHARE * least, LEAST_DRIFT), MOST_DRIFT) if thresholds else LARGEST
    if measure is Measure.PPM:
        highest = min(PPM_HEADROOM * max(scale, 10.0) if thresholds else inf, measure.highest)
        drift = min(drift, MOST_DRIFT)
    elif measure is Measure.PERCENT:
        highest, drift = (most, drift) if thresholds else (OVERLOAD_PERCENT, 0.5)
    elif measure is Measure.SPEED:
        highest = most
        if low or not high:
            drift = highest  # the air may reverse
    return -highest if is_signed(unit, thresholds) else -drift, highest
