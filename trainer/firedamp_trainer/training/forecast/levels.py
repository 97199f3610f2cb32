"""`--scaler minmax`, the papers' forecast: one network on min-max levels.

As in the papers, the network never learns from its test rows, and the table scores it alone. The
file's intervals come from the test rows, so the backtest judges a copy with those of earlier rows.
"""

import sys
from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from firedamp.forecast.on_levels import LevelScaler, is_warm
from firedamp.models.manifest import MinMaxScaler, Spec
from firedamp.scaling.levels import Levels
from firedamp.scaling.scaler import WINDOW, Scaled
from firedamp.stream.grid import Layout, Window
from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.history import History
from firedamp_trainer.history.feed import windows
from firedamp_trainer.history.words import quoted
from firedamp_trainer.learners.catalogue import ARIMA_DIFFERENCES
from firedamp_trainer.learners.hyperparameters import Range, Setting, Space
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.training.calibration import calibrate
from firedamp_trainer.training.forecast.samples import collect
from firedamp_trainer.training.forecast.scaling import MethodForecasts, Scaling
from firedamp_trainer.training.outcome import Fit, Outcome
from firedamp_trainer.training.screening import densities, log_candidates

if TYPE_CHECKING:
    from firedamp_trainer.learners.networks.on_levels import LevelsNetwork

DEFAULT_SETTINGS: dict[str, Setting] = {
    "window": 10,
    "units": 32,
    "layers": 1,
    "activation": "tanh",
    "optimizer": "adam",
    "learning_rate": 0.003,
    "dropout": 0.0,
    "batch_size": 32,
    "epochs": 50,
    "updates": 10_000,
}
SPAN = (0.0, 1.0)
MOST_TO_SCORE = 5000
"""More origins, evenly spread, would change no digit that is shown."""


class LevelsScaling(Scaling["LevelsNetwork"]):
    DEFAULT_WINDOW = int(DEFAULT_SETTINGS["window"])
    TEST_SHARE, VALIDATION_SHARE = 0.2, 0.0
    SEARCH_SPACE: ClassVar[Space] = {
        "units": Range(low=8, high=128, log=True),
        "layers": (1, 2),
        "learning_rate": Range(low=3e-4, high=0.03, log=True),
        "dropout": Range(low=0, high=0.5),
        "batch_size": Range(low=16, high=128, log=True),
    }
    BACKTESTED = slice(-MOST_TO_SCORE, None)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._learn = self.history.before(self.validation_start)
        self._outputs = 1 if self.target in self.recipe.inputs else self.horizon
        self._learning_samples: dict[int, Samples] = {}  # by window

    def learning_samples(self, kind: str) -> Samples:
        if (window := self.window_of(kind)) not in self._learning_samples:
            samples = self.samples_of(self._learn, window)
            known = ~np.isnan(samples.truths[:, : self._outputs]).all(axis=1)
            self._learning_samples[window] = samples.take(known)
        return self._learning_samples[window]

    def samples_between(self, start: float, end: float) -> Samples:
        """Only those that persistence can answer too."""
        window = max(map(self.window_of, self.recipe.trained_kinds))
        samples = self.samples_of(self.history.before(end), window)
        if len(earlier := self.history.before(start).require_times()):
            samples = samples.since(self._layout(window).slot_of(earlier[-1]) * self.step)
        samples = samples.take(~np.isnan(samples.last))
        return samples.take(slice(None, None, len(samples) // (MOST_TO_SCORE + 1) + 1))

    def samples_of(self, history: History, window: int) -> Samples:
        """Their features are whole windows in their own units, which each network scales."""
        layout = self._layout(window)

        def read(each: Window) -> Scaled | None:
            slots = each.values[-window:, layout.lead :]
            return Scaled(slots.ravel(), each.values[-1, 0], 1.0) if is_warm(slots) else None

        return collect(history, layout, self.horizon, read)

    def new_network(self, kind: str, samples: Samples) -> "LevelsNetwork":
        from firedamp_trainer.learners.networks.on_levels import LevelsNetwork

        recipe = self.recipe
        settings = DEFAULT_SETTINGS | recipe.hyperparameters(kind).given()
        design = Design.of(kind, settings, len(samples))
        scaler = LevelScaler(self._min_max(samples), recipe.inputs, self.target)
        return LevelsNetwork(design, scaler, self._outputs, self.horizon, recipe.seed)

    def rival(self, name: str) -> MethodForecasts:
        if name not in ARIMA_DIFFERENCES:
            return super().rival(name)

        from firedamp_trainer.learners import arima  # statsmodels takes seconds to import

        print(f"{name}: choosing its order", file=sys.stderr)
        (times, series), start = self._series(), monotonic()
        model = arima.fit(series[times < self.validation_start], ARIMA_DIFFERENCES[name])
        seconds = monotonic() - start
        origins = np.searchsorted(times, self.test.origins)
        p, d, q = model.model.order
        method = f"{name}({p},{d},{q})" if d else f"{name}({p},{q})"
        return MethodForecasts(
            method, arima.forecasts(model, series, self.horizon)[origins], seconds
        )

    def fit_to_test(self, networks: Sequence["LevelsNetwork"]) -> Fit:
        (network,) = networks
        features = network.features(self.test)
        if self.validation_start < self.test_start:
            earlier = self.validation
        else:
            earlier = self.learning_samples(network.design.kind).take(self.BACKTESTED)
        return Fit(self._calibrated_spec(network, earlier), network.export(features), features[-1])

    def score(self, fit: Fit, methods: Sequence[MethodForecasts], backtest: Accuracy) -> Outcome:
        learn, recipe = self._learn, self.recipe
        rows = len(self.history.since(self.test_start))
        own, *rivals = (errors_of(method, self.test) for method in methods)
        return Outcome(
            job="forecast",
            errors=own,
            baseline=persistence(self.test),
            scored_on=f"the last {rows:,} rows, after the {len(learn):,} that it learned from",
            rivals=tuple(rivals),
            densities=densities(learn, recipe.inputs, recipe.log) if recipe.densities else (),
            notes=tuple(self._notes(fit.spec, backtest.record.fallbacks)),
        )

    def fit_to_write(self, networks: Sequence["LevelsNetwork"], tested: Fit) -> Fit:
        spec = self._calibrated_spec(networks[0], self.test)
        until = float(self.history.require_times()[-1])  # its intervals are fitted to the test rows
        return tested._replace(spec=spec.model_copy(update={"trained_until": until}))

    def _layout(self, window: int) -> Layout:
        """The agent's own, whose length bears on what the imputer takes for an outlier."""
        inputs, max_gap = self.recipe.inputs, self.recipe.max_gap
        columns = tuple(dict.fromkeys((self.target, *inputs)))
        return Layout(columns, self.step, max(WINDOW, window), max_gap, len(columns) - len(inputs))

    def _series(self) -> Floats:
        """Two rows: each slot's time, and the target as it was known then. NaN in a gap."""
        slots = [
            (each.slot * self.step, np.nan if each.imputed[-1, 0] else each.values[-1, 0])
            for each in windows(self.history, self._layout(1))
        ]
        return np.array(slots).T

    def _min_max(self, samples: Samples, unit: float | None = None) -> MinMaxScaler:
        """By the repaired values, so that a lone spike does not squeeze all others together."""
        recipe, count = self.recipe, len(self.recipe.inputs)
        # The imputer cannot yet judge a window's newest slot, so its oldest is taken.
        rows, columns = samples.features[:, :count].astype(float), recipe.inputs
        if self.target not in columns:
            rows = np.column_stack([rows, np.nanmean(samples.truths, axis=1)])
            columns = (*columns, self.target)
        span = recipe.scale_to or SPAN
        levels = Levels.fit(rows, columns, span, recipe.log)
        scaled = np.ma.masked_invalid(levels.scale(rows)[:, :count])
        usual = scaled.mean(axis=0).filled(np.mean(span)).tolist()
        return MinMaxScaler.of(levels, usual, unit)

    def _calibrated_spec(self, network: "LevelsNetwork", samples: Samples) -> Spec:
        errors = samples.truths - network.forecasts(samples)
        unit = float(np.sqrt(np.nanmean(errors**2))) or 1.0
        scaler = self._min_max(self.learning_samples(network.design.kind), unit)
        return self._spec(self._learn, [network], scaler, calibrate(errors / unit))

    def _notes(self, spec: Spec, fallbacks: int) -> list[str]:
        recipe, notes = self.recipe, []
        if spec.target not in spec.inputs:
            notes.append(
                f"Persistence knows the last {spec.target}, which the model is never shown."
            )
        if recipe.densities and (
            lopsided := log_candidates(self._learn, recipe.inputs, recipe.log)
        ):
            notes.append(f"{quoted(lopsided)} would be less lopsided with --log.")
        highest, reached = spec.ranges[spec.target][1], np.nanmax(self.test.truths)
        if reached > highest:
            notes.append(
                f"The test rows reach {reached:.4g}, and the training rows only {highest:.4g}. A "
                "network on min-max levels tends to forecast too little beyond what it has seen."
            )
        if fallbacks:
            notes.append(
                f"Run on the test rows, the agent set this model aside for {fallbacks:,} "
                "forecasts, as worse than persistence. The table scores the network alone."
            )
        return notes


def errors_of(method: MethodForecasts, test: Samples) -> Errors:
    """Over the whole horizon. Also the first step's, and how many steps beat persistence."""
    extra = {}
    if test.horizon > 1:
        misses = np.ma.masked_invalid(
            [method.values - test.truths, test.last[:, None] - test.truths]
        )
        own, held = np.sqrt((misses**2).mean(axis=1)).filled(np.nan)
        extra["RMSE of step 1"] = float(own[0])
        if method.method != "persistence":
            extra["steps better"] = int((own < held).sum())
    return Errors.of(method.method, test.truths, method.values, method.seconds, extra)


def persistence(test: Samples) -> Errors:
    return errors_of(MethodForecasts("persistence", test.last[:, None], None), test)
