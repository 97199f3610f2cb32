"""The one table of learners. Recipes, their checks and both pipelines read it.

To add a learner, write a `Recurrent` or a `Regressor` in a new file, and give it a line here.
"""

from dataclasses import dataclass

from firedamp_trainer.learners.estimators.backprop import BackPropagation
from firedamp_trainer.learners.estimators.kernels import (
    RadialNetwork,
    RelevanceVectors,
    SupportVectors,
)
from firedamp_trainer.learners.estimators.regression import Linear, Regressor
from firedamp_trainer.learners.networks.architectures import (
    Architecture,
    FeedForward,
    Gru,
    Lstm,
    SimpleRnn,
)


@dataclass(frozen=True)
class Learner:
    """A learner can do the jobs that it has an entry for."""

    network: Architecture | None = None
    """How it forecasts."""
    estimator: type[Regressor] | None = None
    """How it estimates."""


LEARNERS = {
    "gru": Learner(network=Gru()),
    "lstm": Learner(network=Lstm()),
    "rnn": Learner(network=SimpleRnn()),
    "bp": Learner(network=FeedForward(), estimator=BackPropagation),
    "rvm": Learner(estimator=RelevanceVectors),
    "svr": Learner(estimator=SupportVectors),
    "rbf": Learner(estimator=RadialNetwork),
    "linear": Learner(estimator=Linear),
}

AUTO_FORECAST = ("gru", "lstm", "bp")
"""`--model auto` trains these to blend. On min-max levels, with no blend, it takes the first."""
AUTO_ESTIMATE = ("linear", "rvm", "bp")
"""`--model auto` chooses among these. The simplest is first."""

# What a model may be compared with, besides the learners.
ARIMA_DIFFERENCES = {"arma": 0, "arima": 1}
VARIANTS = {"ga-bp": "bp", "bp-all-inputs": "bp", "ga-bp-all-inputs": "bp"}
"""An estimator with a genetic start, or without screening, and the learner that it is made of."""


def architecture_of(kind: str) -> Architecture:
    if not (network := LEARNERS.get(kind, Learner()).network):
        raise LookupError(f"the catalogue has no network named {kind!r}")
    return network


def estimator_of(kind: str) -> type[Regressor]:
    if not (estimator := LEARNERS.get(kind, Learner()).estimator):
        raise LookupError(f"the catalogue has no estimator named {kind!r}")
    return estimator
