"""The rows that an estimate learns from, and the ways to hold some of them out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from firedamp.engine.wiring import default_silence
from firedamp.errors import UserError
from firedamp.units import Floats
from firedamp_trainer.backtesting.trace import TimeSeries
from firedamp_trainer.history.feed import slot_means
from firedamp_trainer.history.table import History, usual_interval

Index: TypeAlias = NDArray[np.intp]
Fold: TypeAlias = tuple[Index, Index]
"""The rows to learn from, and the rows to test on."""

MIN_ROWS = 12
MAX_ROWS = 50_000
"""A longer table is thinned evenly. Models this small gain nothing from more."""


def matrix(table: History, columns: Sequence[str]) -> Floats:
    return np.column_stack([table.column(name) for name in columns])


def aligned(history: History, inputs: Sequence[str]) -> History:
    """Join sensors that report at different moments: a reading stands until its next is due.

    So a reading that was missed stays missing, unless the column is recorded only on change.
    """
    if (times := history.times) is None:
        return history
    columns = dict(history.columns)
    for name in map(history.resolve, inputs):
        read, values = history.readings(name)
        hold = 0.95 * usual_interval(read)
        if name in history.on_change:
            hold = default_silence(history.step_seconds or 0.0)
        stands = np.isnan(columns[name]) & (times - TimeSeries(read, read).at(times) <= hold)
        columns[name] = np.where(stands, TimeSeries(read, values).at(times), columns[name])
        if name in history.set_aside:
            columns[name][~np.isnan(history.set_aside[name])] = np.nan
    return replace(history, columns=columns)


def complete_rows(
    history: History, target: str, inputs: Sequence[str], step: float | None = None
) -> History:
    """The rows in which the target and every input were measured. Nothing is imputed."""
    table = history.select([target, *inputs])
    table = _slot_means(table, step) if step else table
    counts = {name: int(np.isfinite(values).sum()) for name, values in table.columns.items()}
    table = aligned(table, inputs)
    rows = np.flatnonzero(np.isfinite(matrix(table, list(table.columns))).all(axis=1))
    table = table.rows(rows[:: -(-len(rows) // MAX_ROWS) or 1])
    if (distinct := len(np.unique(_ranks(table, 0)))) < MIN_ROWS:
        scarcest = min(counts, key=counts.__getitem__)
        hint = f"; {scarcest!r} has {counts[scarcest]} values"
        raise UserError(
            f"an estimate needs at least {MIN_ROWS} different rows with the target and every "
            f"input, and there are {distinct}{hint if counts[scarcest] < len(history) else ''}"
        )
    if np.ptp(table.column(target)) == 0:
        raise UserError(f"{target!r} never changes, so there is nothing to learn")
    return table


def holdout(table: History, share: float, seed: int) -> Fold:
    """The last rows of a timed table, else rows drawn at random.

    >>> [rows.tolist() for rows in holdout(History(np.arange(5.0), {}), 0.4, seed=0)]
    [[0, 1, 2], [3, 4]]
    """
    ranks = _ranks(table, seed)
    count = ranks.max() + 1
    cut = count - max(1, round(share * count))
    return np.flatnonzero(ranks < cut), np.flatnonzero(ranks >= cut)


def folds(table: History, count: int, seed: int) -> list[Fold]:
    """Without times, each share in turn. With them, each share of the later half, from its past.

    >>> [[rows.tolist() for rows in fold] for fold in folds(History(np.arange(6.0), {}), 2, 0)]
    [[[0, 1, 2], [3]], [[0, 1, 2, 3], [4, 5]]]
    """
    ranks, timed = _ranks(table, seed), table.times is not None
    total = ranks.max() + 1
    edges = np.unique(np.linspace((total + 1) // 2 * timed, total, count + 1).astype(int))
    found = []
    for start, end in pairwise(edges):
        tested = (start <= ranks) & (ranks < end)
        found.append((np.flatnonzero(ranks < start if timed else ~tested), np.flatnonzero(tested)))
    return found


def _ranks(table: History, seed: int) -> Index:
    """The order in which to cut. Copies of a row share a rank, or one would give the other away."""
    if table.times is not None:
        return np.unique(table.times, return_inverse=True)[1]
    distinct, which = np.unique(matrix(table, list(table.columns)), axis=0, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[which.ravel()]


def _slot_means(table: History, step: float) -> History:
    if table.times is None:
        raise UserError("--step needs a table with times; name their column with --time")
    columns = {}
    for name, values in table.columns.items():
        times, columns[name] = slot_means(table.times, values, step)
    return replace(table, times=times, columns=columns, step_seconds=step, set_aside={})
