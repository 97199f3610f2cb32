"""Coward's triangle for a mixture of CH4, CO and H2, all in % by volume.

A point is a complex number: the fuel, plus the oxygen times i.
"""

from typing import NamedTuple

import numpy as np

AIR = 20.93j
_LOWER, _UPPER, _NOSE = (5, 12.5, 4), (15, 74.2, 74.2), (5.9, 13.8, 4.3)
_NITROGEN = (6.07, 4.13, 16.59)
"""The volumes of nitrogen that make one volume of each gas inert."""


class Mixture(NamedTuple):
    """
    >>> mixture = Mixture.of(ch4=6, o2=16, co=1, h2=0.5)
    >>> mixture.zone, round(mixture.distance, 2)
    ('explosive', -1.76)
    """

    point: complex
    lower: complex
    upper: complex
    nose: complex

    @classmethod
    def of(cls, ch4: float, o2: float, co: float, h2: float) -> "Mixture":
        """A gas below zero, and oxygen above that of air with this much fuel, are drift."""
        gases = np.maximum([ch4, co, h2], 0)
        fuel = float(gases.sum())
        shares = gases / fuel if fuel else np.array([1, 0, 0])
        lower, upper, nose = (1 / float(sum(shares / each)) for each in (_LOWER, _UPPER, _NOSE))
        inert = nose * (1 + float(shares @ _NITROGEN))
        point = complex(fuel, min(o2, _air(fuel).imag))
        return cls(point, lower + _air(lower), upper + _air(upper), nose + _air(inert))

    @property
    def zone(self) -> str:
        """More air moves the point towards fresh air, and more fuel towards pure fuel."""
        if self._left_of(self.lower, self.nose) and self._left_of(self.nose, self.upper):
            return "explosive"
        if self.point.real < self.nose.real:
            return "lean" if self._left_of(self.nose, 100) else "inert"
        return "rich" if self._left_of(AIR, self.nose) else "inert"

    @property
    def distance(self) -> float:
        """To the two sides that meet at the nose. Nothing lies beyond the third."""
        nearest = min(map(self._from_side, (self.lower, self.upper)))
        return -nearest if self.zone == "explosive" else nearest

    def _left_of(self, start: complex, end: complex) -> bool:
        return ((self.point - start) / (end - start)).imag >= 0

    def _from_side(self, corner: complex) -> float:
        point, side = self.point - self.nose, corner - self.nose
        return abs(point - side * min(max((point / side).real, 0), 1))


def _air(displaced: float) -> complex:
    """The oxygen that is left in air, of which this percentage is some other gas."""
    return AIR * (1 - displaced / 100)
