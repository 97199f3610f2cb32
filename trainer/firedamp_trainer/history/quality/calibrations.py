"""Find likely calibrations. They are only listed, until the user passes them to `--exclude`."""

from collections.abc import Iterator

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.history.quality.exclusions import LIKELY
from firedamp_trainer.history.quality.flags import without_codes
from firedamp_trainer.history.table import ExcludedPeriod, History

LONGEST_SECONDS = 20 * 60.0
"""Test gas is held on a head for a few minutes."""
CONTEXT_SECONDS = 30 * 60.0
"""How far to look on either side for the level that the gas interrupted."""
LEAST_SHARE = 0.2
"""Of a sensor's peaks of that height, the pulses that it takes to suspect test gas."""
MOST_A_DAY = 3


def find_calibrations(history: History) -> list[ExcludedPeriod]:
    """Brief, tall pulses from a calm level and straight back to it, that nobody has ruled on.

    Real gas clears slowly, while test gas stops as soon as the cap comes off.
    Nothing here depends on the unit, so it finds a CO head's calibrations as well.
    Excluded ones are not found again, but still show how tall test gas is.
    """
    if history.times is None:
        return []
    found: list[ExcludedPeriod] = []
    checked = [period for period in history.excluded if period.checked]
    for name, kept in history.columns.items():
        column = without_codes(history.recorded(name))
        measured = ~np.isnan(column)
        times, values = history.times[measured], column[measured]
        pulses = dict(_pulses(name, times, values))
        if pulses and _stand_out(times, values, values[list(pulses.values())]):
            found += [
                pulse
                for pulse, peak in pulses.items()
                if not np.isnan(kept[measured][peak])
                and not any(each.start <= pulse.start <= each.end for each in checked)
            ]
    return sorted(found, key=lambda pulse: pulse.start)


def _stand_out(times: Floats, values: Floats, peaks: Floats) -> bool:
    """Test gas is rare, and little else is as tall. Dust peaks all day, and sometimes sharply."""
    rivals = (np.diff(times[values > np.median(peaks) / 2]) > CONTEXT_SECONDS).sum()
    return bool(LEAST_SHARE * rivals <= len(peaks) <= MOST_A_DAY * (1 + np.ptp(times) / 86400))


def _pulses(name: str, times: Floats, values: Floats) -> Iterator[tuple[ExcludedPeriod, int]]:
    """Each with the row of its peak."""
    if len(values) < 20:
        return
    low, usual, high = np.quantile(values, [0.05, 0.5, 0.95])
    if high - low == 0 and len(np.unique(values)) <= 2:  # a switch, such as the shearer's
        return
    tall = (values > high + (high - low)) & (values > 3 * abs(usual))
    edges = np.flatnonzero(np.diff(tall, prepend=False, append=False))
    # Test gas is among a head's highest readings, unlike a small spike on a calm head.
    least_height, done = max(2 * (high - low), 0.25 * values.max()), 0
    for first, stop in zip(edges[::2], edges[1::2], strict=True):
        if first < done or (found := _pulse(times, values, first, stop)) is None:
            continue
        first, done, level = found
        if (peak := values[first:done].max()) - level >= least_height:
            reason = f"{LIKELY}: from {level:.3g} to {peak:.3g} and back"
            period = ExcludedPeriod(name, float(times[first]), float(times[done - 1]), reason)
            yield period, first + int(values[first:done].argmax())


def _pulse(times: Floats, values: Floats, first: int, stop: int) -> tuple[int, int, float] | None:
    """The rows of the pulse around some tall readings, and the level that it rose from."""
    since, until = np.searchsorted(
        times, [times[first] - CONTEXT_SECONDS, times[stop - 1] + CONTEXT_SECONDS]
    )
    # With recording on change, a calm half hour may hold no readings at all.
    since, until = max(min(since, first - 3), 0), max(until, stop + 3)
    before, after = values[since:first], values[stop:until]
    if not len(before) or not len(after):
        return None
    level, level_after = float(np.median(before)), float(np.median(after))
    height = values[first:stop].max() - level
    around = np.concatenate([before, after])
    calm = np.median(np.abs(around - level)) < 0.03 * height
    if not calm or abs(level_after - level) > 0.1 * height:
        return None
    # The flanks belong to it, and so does the dip as the head is zeroed with fresh air.
    top_first, top_last = first, stop - 1
    while first > since and abs(values[first - 1] - level) > 0.02 * height:
        first -= 1
    while stop < min(until, len(values)) and abs(values[stop] - level_after) > 0.02 * height:
        stop += 1
    step = float(np.median(np.diff(times[since:until])))
    tail = times[stop - 1] - times[top_last]
    rise = times[top_first] - times[first]
    brief = times[stop - 1] - times[first] <= LONGEST_SECONDS and step <= LONGEST_SECONDS / 2
    sharp = tail <= max(step, 180.0) and rise <= max(2 * step, 360.0)
    return (first, stop, level) if brief and sharp else None
