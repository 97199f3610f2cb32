"""What differs between the two kinds of forecast: the samples, the network and the scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from firedamp.models.manifest import ChangesScaler, ForecastCalibration, MinMaxScaler, Spec
from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.history import History
from firedamp_trainer.learners.hyperparameters import Space
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.forecast.samples import LEAST_TO_LEARN, LEAST_TO_SCORE, enough
from firedamp_trainer.training.outcome import Fit, Outcome

if TYPE_CHECKING:
    from firedamp_trainer.learners.networks.loop import KerasNetwork

N = TypeVar("N", bound="KerasNetwork")


class MethodForecasts(NamedTuple):
    """One method's forecasts for the test samples."""

    method: str
    values: Floats
    seconds: float | None
    """Spent on fitting."""


@dataclass
class Scaling(ABC, Generic[N]):
    """One history, cut in time into rows to learn from, to validate on and to test on."""

    DEFAULT_WINDOW: ClassVar[int]
    TEST_SHARE: ClassVar[float]
    VALIDATION_SHARE: ClassVar[float]
    SEARCH_SPACE: ClassVar[Space]
    BACKTESTED_ROWS: ClassVar[int | None] = None
    """The most test rows to run the engine over."""

    history: History
    recipe: Recipe
    validation_start: float
    test_start: float = inf

    def __post_init__(self) -> None:
        recipe = self.recipe
        assert recipe.target and recipe.step and recipe.horizon_steps, "the recipe is not prepared"
        self.target, self.step, self.horizon = recipe.target, recipe.step, recipe.horizon_steps

    def window_of(self, kind: str) -> int:
        return self.recipe.hyperparameters(kind).window or self.DEFAULT_WINDOW

    @abstractmethod
    def learning_samples(self, kind: str) -> Samples:
        """Those whose truths all come before `validation_start`."""

    @abstractmethod
    def samples_between(self, start: float, end: float) -> Samples:
        """Those whose truths lie between two times, for any of the recipe's networks."""

    @abstractmethod
    def new_network(self, kind: str, samples: Samples) -> N:
        """Untrained."""

    @abstractmethod
    def fit_to_test(self, networks: Sequence[N]) -> Fit:
        """A model of these networks that owes nothing to the test rows."""

    @abstractmethod
    def score(self, fit: Fit, methods: Sequence[MethodForecasts], backtest: Accuracy) -> Outcome:
        """The comparison table. `methods` are the recipe's own networks, and then the rivals."""

    @abstractmethod
    def fit_to_write(self, networks: Sequence[N], tested: Fit) -> Fit:
        """The model for the file, which may use the test rows too."""

    @cached_property
    def validation(self) -> Samples:
        return self._held_out(self.validation_start, self.test_start, "validate on")

    @cached_property
    def test(self) -> Samples:
        return self._held_out(self.test_start, inf, "test on")

    def train(self, kinds: Sequence[str], quiet: bool = False) -> list[N]:
        """Networks that share a window. Raises `FloatingPointError` if a training diverges."""
        window = self.window_of(kinds[0])
        samples = enough(self.learning_samples(kinds[0]), LEAST_TO_LEARN, "learn from", window)

        from firedamp_trainer.learners.networks.loop import fit  # imports TensorFlow

        networks = [self.new_network(kind, samples) for kind in kinds]
        fit(networks, samples, label=None if quiet else ", ".join(kinds))
        return networks

    def test_forecasts(self, network: N) -> MethodForecasts:
        if not np.isfinite(values := network.forecasts(self.test)).all():
            raise FloatingPointError("the forecasts diverged")
        return MethodForecasts(network.design.kind, values, network.seconds)

    def rival(self, name: str) -> MethodForecasts:
        return self.test_forecasts(*self.train([name]))

    def _held_out(self, start: float, end: float, purpose: str) -> Samples:
        window = self.window_of(self.recipe.kinds[0])
        return enough(self.samples_between(start, end), LEAST_TO_SCORE, purpose, window)

    def _spec(
        self,
        learned: History,
        networks: Sequence[N],
        scaler: ChangesScaler | MinMaxScaler,
        calibration: ForecastCalibration,
    ) -> Spec:
        recipe = self.recipe
        columns = {name: learned.columns[name] for name in (self.target, *recipe.inputs)}
        return Spec(
            job="forecast",
            learner="+".join(network.design.kind for network in networks),
            target=self.target,
            inputs=recipe.inputs,
            unit=learned.units.get(self.target),
            derived=recipe.derived,
            step_seconds=self.step,
            window=networks[0].design.window,
            horizon=self.horizon,
            max_gap=recipe.max_gap,
            timezone=learned.timezone,
            scaler=scaler,
            calibration=calibration,
            ranges={
                name: (np.nanmin(values), np.nanmax(values))
                for name, values in columns.items()
                if not np.isnan(values).all()
            },
            trained_until=float(learned.require_times()[-1]),
        )
