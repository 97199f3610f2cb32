"""How forecasts have lately fared beside persistence, and whether the model is still believed."""

import numpy as np

from firedamp.forecast.outlook import Score
from firedamp.state import State, Stateful
from firedamp.units import Floats

HALF_LIFE_HORIZONS = 40
EVIDENCE_HORIZONS = 15
"""The model is set aside only after it has been the worse for this long without a break."""
WORSE, RECOVERED = 1.05, 1.0
"""Ratios of the model's RMSE to that of persistence."""
NEGLIGIBLE_UNITS = 0.1
"""On a flat line persistence is perfect. A forecast this close to it is no failure."""


class Scorecard(Stateful):
    STATE = ("fallen_back", "_sums", "_worse_for")

    def __init__(self, overlap: float, can_fall_back: bool) -> None:
        self.fallen_back = False
        self.score: Score | None = None
        """Replaced whole, so that another thread may read it."""
        self._overlap, self._can_fall_back = overlap, can_fall_back
        self._sums = [0.0] * 6
        self._worse_for = 0

    def add(
        self, published: Floats, model: Floats, persistence: Floats, off: Floats, units: Floats
    ) -> None:
        """Errors by origin and step, NaN where unknown. `off` is the published ones in widths."""
        known = ~np.isnan(published + model + persistence)
        squares = [np.square(errors[known]).sum() for errors in (published, model, persistence)]
        negligible = (known * np.square(NEGLIGIBLE_UNITS * units)).sum()
        added = (*squares, negligible, (np.abs(off) <= 1).sum(), (~np.isnan(off)).sum())
        keep = 0.5 ** (len(known) / (HALF_LIFE_HORIZONS * self._overlap))
        self._sums = [keep * old + float(new) for old, new in zip(self._sums, added, strict=True)]

        _, own, held, slack, *_ = self._sums
        self._worse_for = self._worse_for + len(known) if own > WORSE**2 * held + slack else 0
        if self._worse_for >= EVIDENCE_HORIZONS * self._overlap:
            self.fallen_back = self._can_fall_back
        elif own < RECOVERED**2 * held + slack:
            self.fallen_back = False
        self._publish()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._publish()

    def _publish(self) -> None:
        published, own, held, slack, covered, truths = self._sums
        if slack:
            tiny = slack * 1e-3  # keeps a flat line's ratio finite
            ratios = (((errors + tiny) / (held + tiny)) ** 0.5 for errors in (published, own))
            self.score = Score(next(ratios), next(ratios), covered / truths, self.fallen_back)
