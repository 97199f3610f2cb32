"""What differs between the two kinds of forecast: the samples, the network and the scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from firedamp.errors import UserError
from firedamp.models.manifest import ChangesScaler, ForecastCalibration, MinMaxScaler, Spec
from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.history import History
from firedamp_trainer.learners.hyperparameters import Space
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.outcome import Fit, Outcome
from firedamp_trainer.training.preparation import outline

if TYPE_CHECKING:
    from firedamp_trainer.learners.networks.loop import KerasNetwork

LEAST_TO_LEARN, LEAST_TO_SCORE = 20, 5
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
    BACKTESTED = slice(None)
    """The test rows to run the engine over."""

    history: History
    recipe: Recipe
    validation_start: float
    test_start: float = inf

    def __post_init__(self) -> None:
        recipe = self.recipe
        assert recipe.step and recipe.horizon_steps, "the recipe is not prepared"
        self.target, self.step, self.horizon = recipe.target, recipe.step, recipe.horizon_steps
        self.window = self.window_of(recipe.kinds[0])  # its own networks share it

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
        return self._enough(
            self.samples_between(self.validation_start, self.test_start), "validate on"
        )

    @cached_property
    def test(self) -> Samples:
        return self._enough(self.samples_between(self.test_start, inf), "test on")

    def train(self, kinds: Sequence[str], quiet: bool = False) -> list[N]:
        """Networks that share a window. Raises `FloatingPointError` if a training diverges."""
        samples = self._enough(self.learning_samples(kinds[0]), "learn from", LEAST_TO_LEARN)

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

    def _enough(self, samples: Samples, purpose: str, least: int = LEAST_TO_SCORE) -> Samples:
        if len(samples) < least:
            raise UserError(
                f"too little history: it gives {len(samples)} unbroken windows of {self.window} "
                f"slots to {purpose}, and {least} are needed; give more rows, or check --step"
            )
        return samples

    def _spec(
        self,
        learned: History,
        networks: Sequence[N],
        scaler: ChangesScaler | MinMaxScaler,
        calibration: ForecastCalibration,
    ) -> Spec:
        values = {name: learned.readings(name)[1] for name in (self.target, *self.recipe.inputs)}
        return Spec(
            **outline(learned, self.recipe),
            learner="+".join(network.design.kind for network in networks),
            window=networks[0].design.window,
            timezone=learned.timezone,
            scaler=scaler,
            calibration=calibration,
            ranges={name: (each.min(), each.max()) for name, each in values.items() if len(each)},
            trained_until=learned.require_times()[-1],
        )
