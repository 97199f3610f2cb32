"""Several networks as one graph: their mean, and a summary of their hidden layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firedamp_trainer.learners.export import checked, convert_function
from firedamp_trainer.learners.networks.architectures import Dense
from firedamp_trainer.learners.networks.layers import finish, mean_of
from firedamp_trainer.learners.networks.on_changes import ChangesNetwork
from firedamp_trainer.learners.networks.ops import COLUMNS, ONE_ROW
from firedamp_trainer.learners.networks.samples import Rows

COMPONENTS = 12
"""Of the hidden layers. With them the agent's linear correction can reweigh what is not linear."""
COMPONENT_SIZE, FORECAST_GAIN = 0.7, 3.0
"""The ridge shrinks larger features less, and should learn first how far to trust the mean."""
_SUMMARISED_ROWS = 8192


class Blend:
    def __init__(self, members: Sequence[ChangesNetwork], trust: float = 1.0) -> None:
        self.members = members
        self.trust = trust
        """The share of the networks' changes that it forecasts."""
        hidden = sum(2 * member.design.units for member in members)
        self.summary_size = len(_summarised_steps(members[0].horizon)) + min(COMPONENTS, hidden)

    def predict(self, features: Rows) -> tuple[Rows, Rows]:
        """The forecasts, and the hidden layers side by side."""
        raws, hidden = zip(*(member.predict(features) for member in self.members), strict=True)
        return np.asarray(finish(COLUMNS, np.mean(raws, axis=0), self.trust)).T, np.vstack(hidden).T

    def export(self, features: Rows) -> bytes:
        """The summary is fitted to these rows, and the graph checked on some of them."""
        features = features[:: 1 + len(features) // _SUMMARISED_ROWS]
        forecasts, hidden = self.predict(features)
        joined = np.hstack((forecasts, hidden))
        kernel, bias = _summary(joined, forecasts.shape[1])
        expected = np.hstack((forecasts, joined @ kernel + bias))
        networks = [member.network() for member in self.members]

        def run(row: Any) -> Any:
            raw, hidden = mean_of(ONE_ROW, networks, row)
            forecast = finish(ONE_ROW, raw, self.trust)
            return ONE_ROW.join([forecast, ONE_ROW.dense(Dense(kernel, bias), forecast, hidden)])

        return checked(convert_function(run, features.shape[1]), features, expected)


def _summarised_steps(horizon: int) -> list[int]:
    return sorted({min(1, horizon - 1), horizon // 3, horizon - 1})


def _summary(joined: Rows, outputs: int) -> tuple[Rows, Rows]:
    """A linear map to three steps of the mean, and the hidden layers' principal components."""
    hidden, horizon = joined[:, outputs:].astype(float), outputs // 3
    centre = hidden.mean(0)
    variances, axes = np.linalg.eigh((hidden - centre).T @ (hidden - centre) / len(hidden))
    variances, axes = variances[-COMPONENTS:], axes[:, -COMPONENTS:]
    # The floor keeps a component that hardly varies from being blown up into noise.
    axes = axes * COMPONENT_SIZE / np.sqrt(np.maximum(variances, 1e-3))
    steps = _summarised_steps(horizon)
    kernel = np.zeros((joined.shape[1], len(steps) + axes.shape[1]), np.float32)
    kernel[steps, range(len(steps))] = FORECAST_GAIN
    kernel[outputs:, len(steps) :] = axes
    return kernel, np.concatenate((np.zeros(len(steps)), -centre @ axes), dtype=np.float32)
