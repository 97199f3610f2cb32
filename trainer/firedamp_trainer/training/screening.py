"""A look at the inputs before training: which go with the target, and which want a log.

The results are plain data, for the report to plot.
"""

from collections.abc import Collection, Iterable

import numpy as np
import scipy  # it loads `stats` on first use, which takes a second

from firedamp.scaling.levels import Levels
from firedamp.units import Floats
from firedamp_trainer.history import History
from firedamp_trainer.training.outcome import Correlation, Density

BANDS = ((0.8, "very strong"), (0.6, "strong"), (0.4, "moderate"), (0.2, "weak"), (0, "very weak"))
"""The lowest |r| of each, from Gao et al. on shaft air temperature."""
CURVE_POINTS = 128
DENSITY_ROWS = 5000
"""A longer column is thinned to this many quantiles, which draw the same curve."""
LOPSIDED = 1.0
"""A skewness that is commonly called high."""


def band_of(r: float) -> str:
    """
    >>> band_of(-0.8), band_of(0.79), band_of(0.2), band_of(0.19)
    ('very strong', 'strong', 'weak', 'very weak')
    """
    return next(name for lowest, name in BANDS if abs(r) >= lowest)


def correlations(
    history: History, target: str, inputs: Iterable[str], threshold: float | None = None
) -> tuple[Correlation, ...]:
    """Each input's Pearson r with the target, strongest first. The strongest is always kept.

    >>> columns = {"a": np.array([1, 2, 2, 1]), "b": np.array([8, 6, 4, 2]), "y": np.arange(4)}
    >>> found = correlations(History(None, columns), "y", ["a", "b"], 0.2)
    >>> [(each.column, round(each.r, 6), each.kept) for each in found]
    [('b', -1.0, True), ('a', 0.0, False)]
    """
    found = {name: _pearson(history.column(name), history.column(target)) for name in inputs}
    ranked = sorted(found.items(), key=lambda pair: -abs(pair[1]))
    return tuple(
        Correlation(name, r, band_of(r), rank == 0 or abs(r) >= (threshold or 0))
        for rank, (name, r) in enumerate(ranked)
    )


def densities(
    history: History, columns: Iterable[str], log: Collection[str]
) -> tuple[Density, ...]:
    """A curve for each column that varies. One in `log` has a second, scaled to [0, 1]."""
    found = []
    for name, values in _varying(history, columns).items():
        if len(values) > DENSITY_ROWS:
            values = np.quantile(values, np.linspace(0, 1, DENSITY_ROWS))
        found.append(_density(name, values, logged=False))
        if name in log:
            found.append(_density(name, _logged(values), logged=True))
    return tuple(found)


def log_candidates(history: History, columns: Iterable[str], log: Collection[str]) -> list[str]:
    """The columns outside `log` that are lopsided, and lose at least half of that under the log."""
    return [
        name
        for name, values in _varying(history, columns).items()
        if name not in log
        and scipy.stats.skew(values) > max(LOPSIDED, 2 * abs(scipy.stats.skew(_logged(values))))
    ]


def _varying(history: History, columns: Iterable[str]) -> dict[str, Floats]:
    """The readings of those columns that vary."""
    readings = {name: history.readings(name)[1] for name in columns}
    return {name: values for name, values in readings.items() if _varies(values)}


def _pearson(x: Floats, y: Floats) -> float:
    """0 where it is undefined, as for a constant column."""
    both = np.isfinite(x) & np.isfinite(y)
    x, y = x[both], y[both]
    return float(np.corrcoef(x, y)[0, 1]) if _varies(x) and _varies(y) else 0.0


def _varies(values: Floats) -> bool:
    """By more than rounding does."""
    return len(values) > 2 and bool(np.ptp(values) > 1e-12 * np.abs(values).max())


def _logged(values: Floats) -> Floats:
    rows = values[:, None]
    return Levels.fit(rows, ["x"], log=["x"]).scale(rows).ravel()


def _density(name: str, values: Floats, logged: bool) -> Density:
    # Scott's rule, since no fixed bandwidth suits both metres and a trace gas in %.
    kernel = scipy.stats.gaussian_kde(values)
    margin = 3 * kernel.factor * values.std(ddof=1)
    grid = np.linspace(values.min() - margin, values.max() + margin, CURVE_POINTS)
    return Density(name, grid, kernel(grid), float(scipy.stats.skew(values)), logged)
