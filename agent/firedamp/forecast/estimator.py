"""This moment's inputs in; another quantity's present value, with its interval, out."""

from collections.abc import Mapping
from math import inf, isfinite, sqrt

from firedamp.forecast.model import Model
from firedamp.messages import Estimate
from firedamp.stream.levels import Levels

RANGE_SLACK = 1e-9
"""Relative. A slot's mean of equal readings may differ from them in the last digit."""


class Estimator:
    """Every learner's graph maps scaled inputs to the scaled target's mean and variance.

    The interval is the mean, give or take the calibration's `factor` standard deviations.
    """

    def __init__(self, model: Model) -> None:
        self._model, spec = model, model.spec
        levels = Levels.load(spec.scaler)
        self._inputs, self._target = levels.select(spec.inputs), levels.select([spec.target])
        self._factor, self._coverage = spec.calibration["factor"], spec.calibration["coverage"]
        self._floor = spec.calibration.get("floor", -inf)
        self._ranges = [
            (low - RANGE_SLACK * abs(low), high + RANGE_SLACK * abs(high))
            for low, high in (spec.ranges[name] for name in spec.inputs)
        ]

    def message(
        self,
        name: str,
        values: Mapping[str, float],
        origin: float | None,
        expires: float | None,
        unit: str | None,
    ) -> Estimate:
        """`values` is keyed by the model's columns. An input that is NaN is never guessed."""
        model, columns = self._model, self._model.spec.inputs
        if missing := [column for column in columns if not isfinite(values[column])]:
            return Estimate(
                name, "no_data", origin, expires, unit, model.id, missing_inputs=missing
            )
        row = [values[column] for column in columns]
        mean, variance = model.predict(self._inputs.scale(row)).tolist()
        reach = self._factor * sqrt(abs(variance))
        figures = self._target.unscale([[mean], [mean - reach], [mean + reach]]).ravel().tolist()
        if not isfinite(sum(figures)):
            raise ArithmeticError("the estimate is not finite")
        # The graph works in 32 bits, so further digits would be noise.
        value, lower, upper = (float(f"{max(figure, self._floor):.7g}") for figure in figures)
        inside = all(low <= x <= high for x, (low, high) in zip(row, self._ranges, strict=True))
        return Estimate(
            name,
            "ok",
            origin,
            expires,
            unit,
            model.id,
            value=value,
            lower=lower,
            upper=upper,
            coverage=self._coverage,
            extrapolating=not inside,
        )
