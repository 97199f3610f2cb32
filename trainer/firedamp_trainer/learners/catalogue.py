"""The learners of each job. Recipes, their checks and both pipelines read these tables.

To add a learner, write a `Recurrent` or a `Regressor` in a new file, and give it a line here.
"""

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

NETWORKS: dict[str, Architecture] = {
    "gru": Gru(),
    "lstm": Lstm(),
    "rnn": SimpleRnn(),
    "bp": FeedForward(),
}
"""These forecast."""
ESTIMATORS: dict[str, type[Regressor]] = {
    "bp": BackPropagation,
    "rvm": RelevanceVectors,
    "svr": SupportVectors,
    "rbf": RadialNetwork,
    "linear": Linear,
}
LEARNERS = tuple(NETWORKS | ESTIMATORS)

AUTO_FORECAST = ("gru", "lstm", "bp")
"""`--model auto` trains these to blend. On min-max levels, with no blend, it takes the first."""
AUTO_ESTIMATE = ("linear", "rvm", "bp")
"""`--model auto` chooses among these. The simplest is first."""

# What a model may be compared with, besides the learners.
ARIMA_DIFFERENCES = {"arma": 0, "arima": 1}
VARIANTS = {"ga-bp": "bp", "bp-all-inputs": "bp", "ga-bp-all-inputs": "bp"}
"""An estimator with a genetic start, or without screening, and the learner that it is made of."""
