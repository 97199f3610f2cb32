"""Several networks as one graph: their mean, and a summary of their hidden layers."""

from collections.abc import Sequence

import numpy as np

from firedamp_trainer.learners.backend import keras
from firedamp_trainer.learners.export import export
from firedamp_trainer.learners.member import Member, Rows

COMPONENTS = 12
"""Of the hidden layers. With them the agent's linear correction can reweigh what is not linear."""
COMPONENT_SIZE, FORECAST_GAIN = 0.7, 3.0
"""Larger clues are shrunk less by the ridge, which should learn first how far to trust the mean."""
_SUMMARISED_ROWS = 8192


class Blend:
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        hidden = sum(2 * member.design.units for member in members)
        self.summary_size = len(_telling_steps(members[0].shape.horizon)) + min(COMPONENTS, hidden)

    def predict(self, features: Rows) -> Rows:
        forecasts = [member.predict(features)[0] for member in self.members]
        mean: Rows = np.mean(forecasts, axis=0)
        return mean

    def export(self, features: Rows) -> bytes:
        """The summary is fitted to these rows, and the graph checked on some of them."""
        features = features[:: 1 + len(features) // _SUMMARISED_ROWS]
        forecasts, hidden = zip(*(m.predict(features) for m in self.members), strict=True)
        joined = np.hstack((np.mean(forecasts, axis=0), *hidden))
        outputs = forecasts[0].shape[1]
        kernel, bias = _summary(joined, outputs)

        source = keras.Input(features.shape[1:], batch_size=1)
        parts = [member.for_export()(source) for member in self.members]
        mean = sum((part[0] for part in parts[1:]), parts[0][0]) / len(parts)
        summarise = keras.layers.Dense(len(bias))
        summary = summarise(keras.ops.concatenate([mean, *(part[1] for part in parts)], 1))
        summarise.set_weights([kernel, bias])
        model = keras.Model(source, keras.ops.concatenate([mean, summary], 1))
        return export(model, features, np.hstack((joined[:, :outputs], joined @ kernel + bias)))


def _telling_steps(horizon: int) -> list[int]:
    return sorted({min(1, horizon - 1), horizon // 3, horizon - 1})


def _summary(joined: Rows, outputs: int) -> tuple[Rows, Rows]:
    """A linear map to three steps of the mean, and the hidden layers' principal components."""
    hidden, horizon = joined[:, outputs:].astype(float), outputs // 3
    centre = hidden.mean(0)
    variances, axes = np.linalg.eigh((hidden - centre).T @ (hidden - centre) / len(hidden))
    variances, axes = variances[-COMPONENTS:], axes[:, -COMPONENTS:]
    # The floor keeps a component that hardly varies from being blown up into noise.
    axes = axes * COMPONENT_SIZE / np.sqrt(np.maximum(variances, 1e-3))
    steps = _telling_steps(horizon)
    kernel = np.zeros((joined.shape[1], len(steps) + axes.shape[1]), np.float32)
    kernel[steps, range(len(steps))] = FORECAST_GAIN
    kernel[outputs:, len(steps) :] = axes
    return kernel, np.concatenate((np.zeros(len(steps)), -centre @ axes), dtype=np.float32)
