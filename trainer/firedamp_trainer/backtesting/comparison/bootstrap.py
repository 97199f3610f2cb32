"""Percentile intervals from a seeded, paired bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from firedamp.units import Floats

CONFIDENCE = 0.95
RESAMPLES = 4000
MOST_BLOCKS = 50


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def rmse_ratio(old: Floats, new: Floats, shortest_block: int) -> Interval:
    """From paired squared errors in the order of time, by a block bootstrap.

    Neighbouring errors are correlated, so whole blocks are drawn, and the same ones for both.

    >>> rmse_ratio(np.arange(100.0), 4 * np.arange(100.0), 10)
    Interval(value=2.0, low=2.0, high=2.0)
    """
    count = int(np.clip(len(old) // shortest_block, 1, MOST_BLOCKS))
    blocks = np.array([part.sum(axis=0) for part in np.array_split(np.c_[old, new], count)])
    blocks = blocks.clip(min=1e-12 * blocks.max() or 1.0)  # a model may make no error at all
    return mean_of(blocks, lambda means: np.sqrt(means[..., 1] / means[..., 0]))


def mean_of(units: Floats, figure: Callable[[Floats], Floats] = np.asarray) -> Interval:
    """Of independent units, or a `figure` that is computed from that mean.

    >>> mean_of(np.array([-60.0, -60.0]))
    Interval(value=-60.0, low=-60.0, high=-60.0)
    """
    drawn = np.random.default_rng(0).choice(units, (RESAMPLES, len(units)))
    ends = np.quantile(figure(drawn.mean(axis=1)), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(float(figure(units.mean(axis=0))), *ends.tolist())
