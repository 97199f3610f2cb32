"""One source of forecasts: a first guess, improved by what the gateway has seen of its errors.

Around a trained network this is the online correction. Around persistence it is the whole of the
online learner, which needs no history.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.bands import Bands, in_widths
from firedamp.forecast.network import Network
from firedamp.forecast.ridge import Ridge
from firedamp.state import Stateful
from firedamp.stream.grid import Window
from firedamp.stream.scaler import Scaled
from firedamp.units import Floats

HALF_LIFE_HORIZONS = 250
USUAL_ERROR_WIDTHS = 0.48
"""The mean error of a Gaussian, over the half width of its 90% interval."""
LEAST_STRETCH = 0.25


class Temper(NamedTuple):
    """How readily an expert believes what it sees."""

    penalty_horizons: float
    """The ridge's penalty: about how much evidence outweighs the first guess."""
    most_error: float
    """In units. No surprise teaches more than one of this size."""


CORRECTING, FROM_SCRATCH = Temper(100, 2.0), Temper(15, 4.0)


class Opinion(NamedTuple):
    mean: Floats
    widths: Floats
    """Below the mean and above it, in the target's unit."""
    scale: tuple[float, float]
    record: NDArray[np.float32]
    """All that `learn` will need to know of it, beside the scale."""


class Verdict(NamedTuple):
    """Origins by steps, NaN where there is no truth."""

    errors: Floats
    widths_off: Floats
    """The same errors over the interval's width on their side: beyond 1 is a miss."""


class Expert(Stateful):
    STATE = ("bands", "_ridge")

    def __init__(
        self,
        network: Network,
        horizon: int,
        overlap: float,
        temper: Temper,
        calibration: Mapping[str, Any],
    ) -> None:
        self._network, self._horizon, self._most_error = network, horizon, temper.most_error
        self.bands = Bands(horizon, overlap, calibration)
        # Its outputs are a shift for each step's mean, and one stretch for all the widths.
        penalty, half_life = temper.penalty_horizons * overlap, HALF_LIFE_HORIZONS * overlap
        self._ridge = Ridge(network.clues, horizon + 1, penalty, half_life)

    def opine(self, window: Window, scaled: Scaled | None) -> Opinion | None:
        if not (guess := self._network.guess(window, scaled)):
            return None
        learned = guess.clues @ self._ridge.weights
        stretch = max(1 + learned[-1], LEAST_STRETCH)
        factors = self.bands.factors
        parts = (guess.mean, guess.widths.ravel(), factors, learned[:-1], (stretch,), guess.clues)
        return Opinion(
            guess.base + guess.unit * (guess.mean + learned[:-1]),
            guess.widths * (factors * (stretch * guess.unit)),
            (guess.base, guess.unit),
            np.concatenate(parts, dtype=np.float32),
        )

    def blank_record(self) -> NDArray[np.float32]:
        return np.zeros(5 * self._horizon + 1 + self._network.clues, np.float32)

    def learn(self, truths: Floats, scales: Floats, records: Floats) -> Verdict:
        """A row for each origin. Those with a base of NaN had no opinion."""
        if (opined := ~np.isnan(scales[:, 0])).all():
            return self._learn(truths, scales, records)
        verdict = np.full((2, *truths.shape), np.nan)
        if opined.any():
            verdict[:, opined] = self._learn(truths[opined], scales[opined], records[opined])
        return Verdict(*verdict)

    def _learn(self, truths: Floats, scales: Floats, records: Floats) -> Verdict:
        steps, base, unit = self._horizon, scales[:, :1], scales[:, 1:]
        first, below, above, factors, shift = (
            records[:, part * steps : (part + 1) * steps] for part in range(5)
        )
        stretch, clues = records[:, 5 * steps, None], records[:, 5 * steps + 1 :]
        errors = (truths - base) / unit - first - shift
        off = in_widths(errors, below * stretch, above * stretch)
        self.bands.learn(off, factors)
        if clues.size:
            # A step without a truth is taken to have come out as forecast.
            known = ~np.isnan(errors)
            shifts = np.clip(
                shift + np.where(known, errors, 0), -self._most_error, self._most_error
            )
            size = np.where(known, np.abs(off), 0).sum(1) / known.sum(1) * stretch[:, 0]
            stretches = np.minimum(size / USUAL_ERROR_WIDTHS - 1, 4)
            self._ridge.learn(clues, np.column_stack((shifts, stretches)))
        return Verdict(errors * unit, off / factors)
