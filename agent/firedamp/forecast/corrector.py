"""A base prediction, corrected by a ridge regression on its past errors.

Around a trained network this is the online correction. Around persistence it is the whole of the
online learner, which needs no history.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firedamp.forecast.bands import Bands, in_widths
from firedamp.forecast.base import BasePredictor
from firedamp.forecast.pending import Correction, PendingForecasts
from firedamp.forecast.records import Prediction, Task
from firedamp.forecast.ridge import Ridge
from firedamp.models.manifest import ForecastCalibration
from firedamp.scaling.scaler import Scaled
from firedamp.state import Stateful, stored
from firedamp.stream.grid import Settled, Window
from firedamp.units import Floats, Mask

HALF_LIFE_HORIZONS = 250
USUAL_ERROR_WIDTHS = 0.48
"""The mean error of a Gaussian, over the half width of its 90% interval."""
LEAST_STRETCH = 0.25


class RidgeSettings(NamedTuple):
    """How quickly a corrector learns."""

    penalty_horizons: float
    """The ridge's penalty: about how much evidence outweighs the base prediction."""
    most_error: float
    """Errors are clipped to this many spreads before the ridge learns from them."""
    origins_a_horizon: int
    """How many of its forecasts it learns from, at most."""


CORRECTING, FROM_SCRATCH = RidgeSettings(100, 2.0, 10), RidgeSettings(15, 4.0, 24)


class Residuals(NamedTuple):
    """Origins by steps, NaN where nothing was measured."""

    errors: Floats
    persistence_errors: Floats
    widths_off: Floats
    """The errors over the interval's width on their side: beyond 1 is a miss."""
    spreads: Floats
    published: Mask
    """One for each origin, as are the spreads."""


class Corrector(Stateful):
    STATE = stored(ledger="pending", bands="bands", _ridge="_ridge")

    def __init__(
        self,
        base: BasePredictor,
        task: Task,
        settings: RidgeSettings,
        calibration: ForecastCalibration,
    ) -> None:
        self._base, self._most_error = base, settings.most_error
        self.pending = PendingForecasts(task.horizon, task.step_seconds, settings.origins_a_horizon)
        overlap = self.pending.overlap
        self.bands = Bands(task.horizon, overlap, calibration)
        # Its outputs are a shift for each step's mean, and one stretch for all the widths.
        penalty, half_life = settings.penalty_horizons * overlap, HALF_LIFE_HORIZONS * overlap
        self._ridge = Ridge(base.feature_count, task.horizon + 1, penalty, half_life)

    def predict(
        self,
        window: Window,
        scaled: Scaled | None,
        guard: Callable[[Prediction], Prediction] | None,
    ) -> Prediction | None:
        """None while it is warming up. The prediction is kept, to learn from its error later.

        One that is to be published goes through a `guard`, and is scored as it comes out.
        """
        if not (made := self._base.predict(window, scaled)):
            return None
        unit, factors = made.unit, self.bands.factors
        learned = made.features.dot(self._ridge.weights)
        shift, stretch = learned[:-1], max(1 + learned.item(-1), LEAST_STRETCH)
        mean = made.mean + shift
        mean *= unit
        mean += made.base
        scale = factors * (stretch * unit)
        prediction = unguarded = Prediction(mean, made.widths * scale, unit)
        if guard and (prediction := guard(unguarded)).widths is not unguarded.widths:
            shift = shift + (prediction.mean - mean) / unit
            made = made._replace(widths=prediction.widths / scale)
        if self.pending.wants(window.slot):
            correction, last = Correction(shift, stretch, factors), window.newest[0]
            self.pending.add(window.slot, made, correction, last, published=bool(guard))
        return prediction

    def settle(self, settled: Settled) -> Residuals | None:
        """Now and then, learn from a batch of forecasts whose horizon has passed."""
        if not (due := self.pending.settle(settled)):
            return None
        errors = (due.truths - due.base) / due.unit - due.mean - due.shift
        off = in_widths(errors, due.below * due.stretch, due.above * due.stretch)
        self.bands.learn(off, due.factors)
        if self._base.feature_count:
            # A step that was not measured is taken to have come out as forecast.
            known, most = ~np.isnan(errors), self._most_error
            shifts = np.clip(due.shift + np.where(known, errors, 0), -most, most)
            size = np.where(known, np.abs(off), 0).sum(1) / known.sum(1) * due.stretch[:, 0]
            stretches = np.minimum(size / USUAL_ERROR_WIDTHS - 1, 4)
            self._ridge.learn(due.features, np.column_stack((shifts, stretches)))
        return Residuals(
            errors=errors * due.unit,
            persistence_errors=due.truths - due.last,
            widths_off=off / due.factors,
            spreads=due.unit[:, 0],
            published=due.published,
        )
