"""A history as the agent would receive it: as slots and windows."""

from collections.abc import Iterator
from heapq import merge
from itertools import pairwise

import numpy as np

from firedamp.engine.wiring import default_silence
from firedamp.stream.grid import ROUNDING_SECONDS, Grid, Layout, Window
from firedamp.units import Floats
from firedamp_trainer.history.table import History


def windows(history: History, layout: Layout) -> Iterator[Window]:
    """The agent's window for each closed slot. Every reading arrives at its own time."""
    hold = default_silence(layout.step_seconds)
    grid = Grid(layout, [hold * (name in history.on_change) for name in layout.columns])
    runs = (_runs(history, name, layout.step_seconds) for name in layout.columns)
    for row, _, name, (*earlier, value) in merge(*runs):
        time, column = history.require_times().item(row), layout.columns.index(name)
        if grid.due < time:
            yield from grid.tick(time)
        grid.add(column, time, value, earlier)
        yield from grid.advance(time, time) if column == layout.lead else grid.poll()
    yield from grid.tick(grid.due) if grid.due < np.inf else ()


def slot_means(times: Floats, values: Floats, step: float) -> tuple[Floats, Floats]:
    """The end of each slot that has a row, and the mean of its readings, as on the gateway.

    >>> slot_means(np.array([8.0, 10.0, 30.0]), np.array([0.3, 0.5, np.nan]), 10)
    (array([10., 30.]), array([0.4, nan]))
    """
    slots, which = np.unique(_slots(times, step), return_inverse=True)
    read = np.isfinite(values)
    sums, counts = (np.bincount(which[read], w, len(slots)) for w in (values[read], None))
    return step * slots, sums / np.where(counts, counts, np.nan)


def _slots(times: Floats, step: float) -> Floats:
    slots: Floats = np.ceil((times - ROUNDING_SECONDS) / step)
    return slots


def _runs(history: History, name: str, step: float) -> Iterator[tuple[int, int, str, list[float]]]:
    """A column's readings, a slot at a time, after the row and column of the last of them.

    A reading at a slot's very end comes by itself, since the slot may have closed by then.
    """
    place = list(history.columns).index(name)
    rows = np.flatnonzero(~np.isnan(history.columns[name]))
    times, values = history.readings(name)
    following = np.append(times[1:] + 2 * ROUNDING_SECONDS, np.inf)
    lasts = np.flatnonzero(_slots(times, step) != _slots(following, step))
    for before, last in pairwise([-1, *lasts.tolist()]):
        yield rows.item(last), place, name, values[before + 1 : last + 1].tolist()
