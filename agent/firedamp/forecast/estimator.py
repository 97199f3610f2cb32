"""Estimate a quantity's present value, with an interval, from the present values of others."""

from collections.abc import Mapping, Sequence
from math import isfinite, sqrt

from firedamp.messages import Estimate
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Model

RANGE_SLACK = 1e-9
"""Of a training range. A slot's mean of equal readings may differ from them in the last digit."""


class Estimator:
    """Every learner's graph maps scaled inputs to the scaled target's mean and variance.

    The interval reaches the calibration's `factor` standard deviations each way. That holds only
    among the training rows; beyond them a kernel's variance even falls. So an input that is out
    by a tenth of its range adds a tenth of the target's range to the reach.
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
        model, columns = self._model.id, self._model.spec.inputs
        if missing := [column for column in columns if not isfinite(values[column])]:
            return Estimate(
                name, "no_data", origin, expires, unit, missing_inputs=missing, model=model
            )
        *figures, extrapolating = self.figures([values[column] for column in columns])
        if not all(map(isfinite, figures)):
            raise ArithmeticError("the estimate is not finite")
        # The graph works in 32 bits, but a value may sit on a large offset, as a pressure does.
        value, lower, upper = (float(f"{figure:.9g}") for figure in figures)
        interval = value, lower, upper, self._coverage
        return Estimate(name, "ok", origin, expires, unit, *interval, extrapolating, model=model)
