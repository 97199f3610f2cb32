"""Which values can be measurements. With no `range`, a sensor's unit and limits decide."""

from dataclasses import dataclass
from math import inf

import numpy as np

from firedamp.config import DerivedConfig, QuantityConfig, SensorConfig
from firedamp.config.measures import MOST_DRIFT, measurable

_REGISTER_CODES = (32767, 65534, 65535, 0x7FFFFFFF, 0xFFFFFFFF, -32767, -32768)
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
    high, low = ([each.at for each in kind.values()] for kind in (config.limits, config.low_limits))
    lowest, highest = measurable(config.unit, high, low)
    if isinstance(config, DerivedConfig):  # its inputs have been checked, and it has no codes
        return Plausible(lowest, inf)
    # A value on the safe side would clear an alarm, so more codes are ruled out there.
    suspects = _SCALED_CODES + (() if config.limits else _SMALL_CODES)
    codes: set[float] = {*_REGISTER_CODES, *_NINES}
    # With an offset, 32767 may be the zero in the middle of a converter's span.
    if isinstance(config, SensorConfig) and not config.offset:
        codes.update(map(config.scaled, _REGISTER_CODES))
        suspects += tuple(map(config.scaled, _NINES))
    far = _CODE_DISTANCE * max(map(abs, high + low), default=inf)
    codes.update(code for code in suspects if abs(code) > far)
    codes.update([float(np.float32(code)) for code in codes])  # as a PLC's REAL holds them
    if lowest >= -MOST_DRIFT:
        codes.add(-1)
    return Plausible(lowest, highest, frozenset(codes))
