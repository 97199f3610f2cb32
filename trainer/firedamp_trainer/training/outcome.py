"""What any training gives back: the model, and plain data for the terminal and the report."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from firedamp.models.manifest import Spec
from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.scores import Errors, HeldOut
from firedamp_trainer.learners.hyperparameters import Settings
from firedamp_trainer.learners.networks.samples import Rows
from firedamp_trainer.search.trials import Search


class Fit(NamedTuple):
    """A trained model, ready to be written."""

    spec: Spec
    graph: bytes
    test_input: Rows
    """One input of the graph, for the file's self-test."""


class Correlation(NamedTuple):
    """Pearson's r between an input and the target, on training rows."""

    column: str
    r: float
    band: str
    kept: bool


class Density(NamedTuple):
    """A Gaussian kernel density of one column, on training rows."""

    column: str
    values: Floats
    density: Floats
    skewness: float
    logged: bool = False
    """Whether this is the column after its log transform."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Outcome:
    job: Literal["forecast", "estimate"]
    errors: Errors
    """Of the model."""
    baseline: Errors
    """Of persistence for a forecast, of a linear fit for an estimate, on the same rows."""
    scored_on: str
    """Completes "scored on ...", such as "the last 220 rows, which it did not learn from"."""
    coverage: float | None = None
    """The share of held-out truths within the interval."""
    held_out: HeldOut | None = None
    backtest: Accuracy | None = None
    """The engine's run over the held-out rows, for the report's forecast sections."""
    rivals: tuple[Errors, ...] = ()
    """What the recipe compares the model with, on the same rows."""
    settings: Settings = field(default_factory=dict)
    """The hyperparameters that the model was trained with."""
    search: Search | None = None
    screening: tuple[Correlation, ...] = ()
    densities: tuple[Density, ...] = ()
    notes: tuple[str, ...] = ()
    interpolated: tuple[str, ...] = ()
    """Such columns of an estimate. A forecast's are in its backtest."""

    @property
    def comparison(self) -> tuple[Errors, ...]:
        """The rows of the comparison table."""
        return (self.errors, *self.rivals, self.baseline)

    def ratio(self, errors: Errors) -> float | None:
        """An RMSE over the baseline's. Below 1 is better."""
        return errors.rmse / self.baseline.rmse if self.baseline.rmse else None
