"""Which values can be measurements. With no `range`, a sensor's unit and limits decide."""

from dataclasses import dataclass
from math import inf

import numpy as np

from firedamp.config import DerivedConfig, QuantityConfig, SensorConfig
from firedamp.config.measures import Measure, measure_of

DRIFT_SHARE, LEAST_DRIFT, MOST_DRIFT = 0.1, 0.05, 5.0
"""How far a head may drift below zero: this share of its lowest limit, within these bounds."""
HEADROOM, PPM_HEADROOM = 100, 1000
"""How many times its highest limit a sensor may read. A fire gives thousands of ppm of CO."""
OVERLOAD_PERCENT = 200.0
"""A percentage with no limits need not be a gas: a motor's load passes 100."""
LARGEST = 1e15

_REGISTER_CODES = (32767, 65534, 65535, 2**31 - 1, 2**32 - 1, -32767, -32768)
_NINES = (9999, 99999, 999999, -9999)
"""These two kinds are fault codes that no sensor is likely to measure exactly."""
_SCALED_CODES = (
    *(code / divisor for code in _REGISTER_CODES for divisor in (10, 100, 1000)),
    *(999, 999.9, -99, -99.9, -127, -128, -999, -999.9),
)
_SMALL_CODES = (99.9, 99.99, 255)
_CODE_DISTANCE = 4
"""The last two kinds are codes only where they are this many times the largest limit."""


@dataclass(frozen=True, slots=True)
class Plausible:
    """`value in plausible` tells whether it can be a measurement.

    >>> methane = plausible_values(QuantityConfig(unit="%", limits={"alarm": 1.0}))
    >>> [value in methane for value in (-1, -0.02, 40, 655.35)]
    [False, True, True, False]
    """

    lowest: float
    highest: float
    codes: frozenset[float] = frozenset()

    def __contains__(self, value: float) -> bool:
        return self.lowest <= value <= self.highest and value not in self.codes


def plausible_values(config: QuantityConfig) -> Plausible:
    if config.range:
        return Plausible(*config.range)
    thresholds = [limit.at for limit in (*config.limits.values(), *config.low_limits.values())]
    lowest, highest = _bounds(config, thresholds)
    if isinstance(config, DerivedConfig):  # its inputs have been checked, and it has no codes
        return Plausible(lowest, inf)
    # A value on the safe side would clear an alarm, so more codes are ruled out there.
    suspects = _SCALED_CODES + (() if config.limits else _SMALL_CODES)
    codes: set[float] = {*_REGISTER_CODES, *_NINES}
    # With an offset, 32767 may be the zero in the middle of a converter's span.
    if isinstance(config, SensorConfig) and not config.offset:
        codes.update(map(config.scaled, _REGISTER_CODES))
        suspects += tuple(map(config.scaled, _NINES))
    far = _CODE_DISTANCE * max(map(abs, thresholds), default=inf)
    codes.update(code for code in suspects if abs(code) > far)
    codes.update([float(np.float32(code)) for code in codes])  # as a PLC's REAL holds them
    if lowest >= -MOST_DRIFT:
        codes.add(-1)
    return Plausible(lowest, highest, frozenset(codes))


def _bounds(config: QuantityConfig, thresholds: list[float]) -> tuple[float, float]:
    measure, scale = measure_of(config.unit), max(map(abs, thresholds), default=0.0)
    least, most = min(thresholds, default=inf), max(measure.highest, 2 * scale)
    if measure is Measure.DEGREES:
        only_cold = config.low_limits and not config.limits
        return min(measure.lowest, 2 * least), max(150.0, 2 * scale) if only_cold else most

    highest = HEADROOM * max(scale, 1.0) if thresholds else LARGEST
    drift = min(max(DRIFT_SHARE * least, LEAST_DRIFT), MOST_DRIFT) if thresholds else LARGEST
    if measure is Measure.PPM:
        highest = min(PPM_HEADROOM * max(scale, 10.0) if thresholds else inf, measure.highest)
        drift = min(drift, MOST_DRIFT)
    elif measure is Measure.PERCENT:
        highest, drift = (most, drift) if thresholds else (OVERLOAD_PERCENT, 0.5)
    elif measure is Measure.SPEED:
        highest = most
        if config.low_limits or not config.limits:
            drift = highest  # the air may reverse
    return -highest if least <= 0 else -drift, highest
