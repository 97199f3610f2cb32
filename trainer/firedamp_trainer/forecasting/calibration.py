"""Where a model's intervals and probabilities start, from its errors on rows that it never saw."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.bands import COVERAGE, PATHS, in_widths, pack_paths, without_gaps


def calibrate(
    errors: NDArray[np.floating], widths: NDArray[np.floating] | None = None
) -> dict[str, Any]:
    """`Spec.calibration`, from truth less forecast by origin and step, with NaN where unknown.

    `widths` are the network's own: for each origin those below, then those above.

    >>> calibrate(np.arange(-99.0, 101.0).reshape(-1, 1))["factors"]
    [90.0]
    """
    off = np.asarray(errors, dtype=float)
    if widths is not None:
        off = in_widths(off, *np.hsplit(np.asarray(widths, dtype=float), 2))
    paths = without_gaps(off[~np.isnan(off).all(1)])
    # The conformal rank, which allows for how few errors there are.
    rank = min(int(np.ceil((len(paths) + 1) * COVERAGE)), len(paths))
    factors = np.sort(np.abs(paths), axis=0)[rank - 1]
    factors = np.maximum(factors, max(0.05 * np.abs(paths).mean(), 1e-9))
    kept = paths[np.unique(np.linspace(0, len(paths) - 1, PATHS).astype(int))]
    return {"factors": factors.tolist(), "paths": pack_paths(kept / factors)}
