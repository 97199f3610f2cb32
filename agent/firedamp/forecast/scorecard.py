"""The recent error of forecasts beside that of persistence, which decides when to fall back."""

from math import log
from typing import NamedTuple

import numpy as np

from firedamp.forecast.corrector import Residuals
from firedamp.forecast.records import RecentAccuracy
from firedamp.state import Stateful, stored
from firedamp.units import Floats

HALF_LIFE_HORIZONS = 40
EVIDENCE_HORIZONS = 15
"""The fallback takes over only after the model has been worse for this long without a break."""
WORSE, RECOVERED = 1.05, 1.0
"""Ratios of the model's RMSE to that of persistence."""
NEGLIGIBLE_SPREADS = 0.1
"""On a flat line persistence is perfect. A forecast this close to it is no failure."""
ALLOWANCE_HORIZONS = 6
"""A new model is allowed this many horizons of errors of one spread, and less as it ages."""


class _Sums(NamedTuple):
    """Fading sums over the steps that were measured. The first three are of squared errors."""

    errors: float
    persistence: float
    negligible: float
    covered: float
    steps: float

    @property
    def error_ratio(self) -> float:
        tiny = self.negligible * 1e-3  # keeps a flat line's ratio finite
        return float(((self.errors + tiny) / (self.persistence + tiny)) ** 0.5)


class Scorecard(Stateful):
    STATE = stored(
        fallen_back="fallen_back",
        _own="_model_sums",
        _published="_published_sums",
        _worse_for="_worse_for",
    )

    def __init__(self, overlap: float, can_fall_back: bool) -> None:
        self.fallen_back = False
        self._overlap, self._can_fall_back = overlap, can_fall_back
        self._model_sums, self._published_sums = np.zeros(5), np.zeros(5)  # as in `_Sums`
        self._worse_for = 0

    @property
    def needs_fallback(self) -> bool:
        return self._can_fall_back and (self.fallen_back or self._worse_for > 0)

    def add(self, residuals: Residuals) -> None:
        """Of the model's forecasts, published or not."""
        tallies = _tallies(residuals)
        keep = 0.5 ** (len(residuals.published) / (HALF_LIFE_HORIZONS * self._overlap))
        self._model_sums = keep * self._model_sums + tallies.sum(1)
        self._published_sums = keep * self._published_sums + tallies.dot(residuals.published)

        sums = _Sums(*self._model_sums.tolist())
        slack = sums.negligible
        horizons = sums.steps / (residuals.errors.shape[1] * self._overlap)
        youth = max(1 - horizons * log(2) / HALF_LIFE_HORIZONS, 0)
        allowance = youth * ALLOWANCE_HORIZONS * slack / NEGLIGIBLE_SPREADS**2 / max(horizons, 1)
        worse = sums.errors > WORSE**2 * sums.persistence + slack + allowance
        self._worse_for = self._worse_for + len(residuals.published) if worse else 0
        if self._worse_for >= EVIDENCE_HORIZONS * self._overlap:
            self.fallen_back = self._can_fall_back
        elif sums.errors < RECOVERED**2 * sums.persistence + slack:
            self.fallen_back = False

    def add_published(self, residuals: Residuals) -> None:
        """Of the fallback's forecasts."""
        self._published_sums = self._published_sums + _tallies(residuals).dot(residuals.published)

    @property
    def score(self) -> RecentAccuracy | None:
        """The sums are replaced whole, so another thread may ask."""
        model, published = _Sums(*self._model_sums.tolist()), _Sums(*self._published_sums.tolist())
        if not published.negligible:
            return None
        coverage = published.covered / published.steps
        return RecentAccuracy(published.error_ratio, model.error_ratio, coverage, self.fallen_back)


def _tallies(residuals: Residuals) -> Floats:
    """A row for each field of `_Sums`, and a column for each origin."""
    errors, persistence = residuals.errors, residuals.persistence_errors
    known = ~np.isnan(errors + persistence)
    negligible = np.broadcast_to(NEGLIGIBLE_SPREADS * residuals.spreads[:, None], known.shape)
    parts = np.array((errors, persistence, negligible, np.abs(residuals.widths_off) <= 1, known))
    tallies: Floats = np.square(parts).sum(2, where=known)
    return tallies
