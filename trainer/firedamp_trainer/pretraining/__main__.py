"""`make surge-network` runs this. It is seeded, and reads no real row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from firedamp.forecast.surge_features import RISES
from firedamp.models.surge_network import FILE
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.export import checked, convert_function
from firedamp_trainer.pretraining.samples import samples

SEED, SENSORS, EPOCHS, BATCH = 0, 9000, 14, 1024
LAYERS = 128, 64
TEMPERATURE, ODDS = 1.6, 1.4
"""Real air is not simulated air, so the odds of each chance are tempered and then multiplied."""


def simulate(sensors: int) -> NDArray[np.float32]:
    random = np.random.default_rng(SEED)
    return np.array([row for _ in trange(sensors) for row in samples(random)])


def fit(table: NDArray[np.float32]) -> Any:
    keras.utils.set_random_seed(SEED)
    hidden = [keras.layers.Dense(units, "relu") for units in LAYERS]
    network = keras.Sequential([*hidden, keras.layers.Dense(1 + len(RISES))])
    rate = keras.optimizers.schedules.CosineDecay(2e-3, EPOCHS * len(table) // BATCH)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    network.compile(keras.optimizers.AdamW(rate, 0.05), loss, steps_per_execution=64)
    network.fit(table[:, :-2], table[:, -1], BATCH, EPOCHS, 2, sample_weight=table[:, -2])
    return network


def export(weights: list[NDArray[np.float32]], rows: NDArray[np.float32]) -> bytes:
    """The graph adds up the classes, into the chance of each rise or more."""
    above = np.tri(1 + len(RISES), dtype=np.float32)[:, 1:]

    def chances(row: Any) -> Any:
        for kernel, bias in zip(weights[:-2:2], weights[1::2], strict=False):
            row = tf.nn.relu(tf.matmul(row, kernel) + bias)
        shares = tf.nn.softmax(tf.matmul(row, weights[-2]) + weights[-1])
        reach, short = (tf.matmul(shares, each) ** (1 / TEMPERATURE) for each in (above, 1 - above))
        return reach / (reach + short / ODDS)

    return checked(convert_function(chances, rows.shape[1]), rows, chances(rows).numpy())


if __name__ == "__main__":
    table = simulate(SENSORS)
    FILE.write_bytes(export(fit(table).get_weights(), table[::1000, :-2]))
