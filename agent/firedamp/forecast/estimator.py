"""Estimate a quantity's present value, with an interval, from the present values of others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite, sqrt

import numpy as np

from firedamp.messages import Estimate
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Model

OWN_DOUBTS = ("too uncertain", "extrapolating")
RANGE_SLACK = 1e-9
"""Of a training range. A slot's mean of equal readings may differ from them in the last digit."""


class Estimator:
    """Every learner's graph maps scaled inputs to the scaled target's mean and variance.

    The interval reaches the calibration's `factor` standard deviations each way. That holds only
    among the training rows; beyond them a kernel's variance even falls. So an input that is out
    by a tenth of its range adds a tenth of the target's range to the reach. An interval that is
    wider than that whole range says nothing, so there is then no value.
    """

    def __init__(self, model: Model) -> None:
        self._model, spec = model, model.spec
        assert isinstance(spec.scaler, MinMaxScaler)
        assert isinstance(spec.calibration, EstimateCalibration)
        levels = spec.scaler.levels()
        self._inputs, self._target = levels.select(spec.inputs), levels.select([spec.target])
        self._factor, self._coverage = spec.calibration.factor, spec.calibration.coverage
        ranges = [spec.ranges[name] for name in spec.inputs]
        self._lowest, self._highest = self._inputs.scale(list(zip(*ranges, strict=True)))

    def figures(self, row: Sequence[float]) -> tuple[float, float, float, bool]:
        """The value, its lower and upper bound, and whether it is an extrapolation."""
        scaled = self._inputs.scale(row)
        beyond = max(0.0, (self._lowest - scaled).max(), (scaled - self._highest).max())
        mean, variance = self._model.predict(scaled).tolist()
        reach = self._factor * sqrt(abs(variance)) + beyond
        value, lower, upper = self._target.unscale([[mean], [mean - reach], [mean + reach]]).flat
        return value, lower, upper, bool(beyond > RANGE_SLACK)

    def message(
        self,
        name: str,
        values: Mapping[str, float],
        origin: float | None,
        expires: float | None,
        unit: str | None,
    ) -> Estimate:
        """`values` is keyed by the model's columns. An input that is NaN is never guessed."""
        spec = self._model.spec
        message = Estimate(name, "no_data", origin, expires, unit, model=self._model.id)
        if missing := [column for column in spec.inputs if not isfinite(values[column])]:
            return replace(message, missing_inputs=missing)
        *figures, extrapolating = self.figures([values[column] for column in spec.inputs])
        if not all(map(isfinite, figures)):
            raise ArithmeticError("the estimate is not finite")
        # The graph works in 32 bits, but a value may sit on a large offset, as a pressure does.
        value, lower, upper = (float(f"{figure:.9g}") for figure in figures)
        doubts = [
            f"{column} is {values[column]:g}, and was {low:g} to {high:g} in training."
            for column, (low, high) in spec.ranges.items()
            if extrapolating and not low <= values.get(column, low) <= high
        ]
        if upper - lower > np.ptp(spec.ranges[spec.target]):
            doubts.append("Its interval is wider than the target's whole range in training.")
        else:
            message = replace(
                message, status="ok", value=value, lower=lower, upper=upper, coverage=self._coverage
            )
        reason = OWN_DOUBTS[extrapolating] if doubts else None
        return replace(
            message, extrapolating=extrapolating, reason=reason, detail=" ".join(doubts) or None
        )
