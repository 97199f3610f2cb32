"""Percentile intervals from a seeded, paired bootstrap."""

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
    sums = np.vstack([blocks.sum(axis=0), _resampled(blocks).sum(axis=1)])
    sums = np.maximum(sums, 1e-12 * sums.max() or 1.0)  # a model may make no error at all
    ratios = np.sqrt(sums[:, 1] / sums[:, 0])
    return _interval(ratios[0], ratios[1:])


def mean_of(differences: Floats) -> Interval:
    """From independent pairs.

    >>> mean_of(np.array([-60.0, -60.0]))
    Interval(value=-60.0, low=-60.0, high=-60.0)
    """
    return _interval(differences.mean(), _resampled(differences).mean(axis=1))


def _resampled(units: Floats) -> Floats:
    return units[np.random.default_rng(0).integers(len(units), size=(RESAMPLES, len(units)))]


def _interval(value: float, resampled: Floats) -> Interval:
    tail = (1 - CONFIDENCE) / 2
    return Interval(float(value), *np.quantile(resampled, [tail, 1 - tail]).tolist())
