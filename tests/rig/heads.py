"""Simulated heads in one air stream, read every two minutes."""

import numpy as np

HOUR, DAY = 30, 720
"""In readings."""


def shifts(days, seed=0, count=3):
    """A row a head. Gas comes in passes for six hours, and then the face stands for two."""
    random, row = np.random.default_rng(seed), np.arange(round(days * DAY))
    gas = 0.08 + (row % (8 * HOUR) < 6 * HOUR) * (0.3 + 0.1 * np.sin(row / 4))
    gains = np.array([1, 0.8, 0.6, 0.7])[:count, None]
    return (gains * gas + random.normal(0, 0.008, (count, len(row)))).round(2)
