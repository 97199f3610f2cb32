"""Tell whether an export joined its readings with straight lines.

Each row of such a line is computed from a later reading, so a forecast is shown its own answer.
Smooth real gas is nearly straight too, but it bends all along. Joined readings bend at corners.
"""

import numpy as np

from firedamp.units import Floats

SAMPLE_ROWS = 2000
LONGEST_LINE_ROWS = 60


def is_interpolated(times: Floats, values: Floats) -> bool:
    """By the first and the last rows, since a history may join two exports."""
    for part in slice(SAMPLE_ROWS), slice(-SAMPLE_ROWS, None):
        seconds, first = np.unique(times[part], return_index=True)
        levels = np.unique(values[part])
        if len(seconds) < 100 or len(levels) < 5:
            continue
        # In units of the last digit and of the step, where rounding is an error of up to a half.
        heights = values[part][first] / max(np.diff(levels).min(), 1e-6 * np.abs(levels).max())
        rows = (seconds - seconds[0]) / np.median(np.diff(seconds))
        if _has_corners(rows, heights) or _has_even_corners(rows.round(), heights):
            return True
    return False


def _has_corners(rows: Floats, heights: Floats) -> bool:
    """Most of the bending is in sudden turns, and the slope holds from each turn to the next.

    The slopes must vary, which those of a machine that runs to and fro do not.
    """
    slopes = np.diff(heights) / np.diff(rows)
    bends, turns = abs(np.diff(slopes)), abs(slopes[3:-1] - slopes[1:-3])
    at = np.flatnonzero((bends[:-3] < 1.5) & (bends[3:] < 1.5) & (turns > 2.5))
    lines = np.diff(at) > 2
    first, last = slopes[at[:-1] + 3][lines], slopes[at[1:] + 1][lines]
    return bool(
        len(np.unique(first.round())) >= 8
        and np.median(abs(last - first)) < 1.5
        and turns[at].sum() > bends[bends > 1.5].sum()
    )


def _has_even_corners(rows: Floats, heights: Floats) -> bool:
    """Rounding hides gentle corners. But lines between every nth row then give back the others,
    and lines between the rows halfway along do not.
    """

    def miss(length: int, phase: int) -> float:
        """Along the lines that climb by more than the last digit, if there are many kinds."""
        at = np.flatnonzero((rows - phase) % length == 0)
        climbs = np.diff(heights[at]).round()
        steep = abs(climbs) > 1
        if len(np.unique(heights[at[1:]][steep] + 1j * climbs[steep])) < max(15, steep.sum() / 8):
            return np.nan
        inside = at[0] + np.flatnonzero(np.repeat(steep, np.diff(at)))
        misses = abs(heights - np.interp(rows, rows[at], heights[at]))[inside]
        return float(misses.clip(max=1).mean()) * length / (length - 1)  # no corner misses

    for length in range(2, min(LONGEST_LINE_ROWS + 1, len(rows) // 20)):
        half = length // 2
        bends = heights[2 * half :] - 2 * heights[half:-half] + heights[: -2 * half]
        phase = int(np.bincount(rows[half:-half].astype(int) % length, bends**2).argmax())
        best = miss(length, phase)
        if best < 0.33 and miss(length, phase + half) > max(1.5 * best, 0.45):
            return True
    return False
