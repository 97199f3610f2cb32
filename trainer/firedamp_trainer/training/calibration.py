"""Where a model's intervals and probabilities start, from its errors on rows that it never saw."""

from math import ceil

import numpy as np
import scipy  # it loads `stats` on first use, which takes a second

from firedamp.forecast.bands import COVERAGE, PATHS, in_widths, pack_paths, without_gaps
from firedamp.models.manifest import ForecastCalibration
from firedamp.units import Floats
from firedamp_trainer.learners.networks.samples import Rows


def calibrate(errors: Rows, widths: Rows | None = None) -> ForecastCalibration:
    """From truth less forecast by origin and step, with NaN where unknown.

    `widths` are the network's own: for each origin those below, then those above.

    >>> calibrate(np.arange(-99.0, 101.0).reshape(-1, 1)).factors
    (90.0,)
    """
    off = np.asarray(errors, dtype=float)
    if widths is not None:
        off = in_widths(off, *np.hsplit(np.asarray(widths, dtype=float), 2))
    paths = without_gaps(off[~np.isnan(off).all(1)])
    rank = min(conformal_rank(len(paths), COVERAGE), len(paths))
    factors = np.sort(np.abs(paths), axis=0)[rank - 1]
    factors = np.maximum(factors, max(0.05 * np.abs(paths).mean(), 1e-9))
    kept = paths[np.unique(np.linspace(0, len(paths) - 1, PATHS).astype(int))]
    return ForecastCalibration(factors=factors.tolist(), paths=pack_paths(kept / factors))


def conformal_factor(scores: Floats, coverage: float) -> float:
    """How many standard deviations take in `coverage` of new errors, going by these.

    >>> conformal_factor(np.arange(1.0, 20.0), 0.9)  # the 18th of 19, as 0.9 * (19 + 1) = 18
    18.0
    """
    ordered, rank = np.sort(np.abs(scores)), conformal_rank(len(scores), coverage)
    if rank <= len(ordered):
        return float(ordered[rank - 1])
    # Too few errors to count it out, so take them to be normal.
    return max(float(ordered[-1]), float(scipy.stats.t.ppf((1 + coverage) / 2, len(ordered))))


def conformal_rank(count: int, coverage: float) -> int:
    """Which of so many sorted errors bounds `coverage` of new ones. It may exceed `count`."""
    return ceil(round((count + 1) * coverage, 9))
