"""Neighbour-mean repair of one input's slots."""

from collections.abc import Sequence
from itertools import compress, count, pairwise
from math import isnan, nan
from statistics import median

EDGE_SLOTS = 3
"""A gap at the newest edge has no neighbour after it, so it gets the mean of this many before."""
OUTLIER_CHANGES = 8
"""An outlier stands at least this many of the series' usual changes from its neighbours."""
MOST_OUTLIERS = 3


def repair(slots: Sequence[float], max_gap: int) -> tuple[list[float], list[bool]]:
    """Fill short gaps (NaN) and replace lone outliers. Returns the values, and which are imputed.

    The result depends on `slots` alone, so it cannot know of anything after the last one.

    >>> repair([0.4, nan, 0.6, 0.4, nan], max_gap=5)
    ([0.4, 0.5, 0.6, 0.4, 0.5], [False, True, False, False, True])
    >>> repair([0.3, 0.3, 2.0, 0.3, 0.3], max_gap=5)[0]
    [0.3, 0.3, 0.3, 0.3, 0.3]
    >>> repair([0.3, 0.3, 0.3, 0.3, 2.0], max_gap=5)[0]  # it may yet prove to be a step
    [0.3, 0.3, 0.3, 0.3, 2.0]
    >>> repair([0.3, nan, nan, nan, 0.5], max_gap=2)[0]  # an outage
    [0.3, nan, nan, nan, 0.5]
    """
    measured = [index for index, value in enumerate(slots) if not isnan(value)]
    outliers = _outliers([slots[index] for index in measured])
    valid = [index for place, index in enumerate(measured) if place not in outliers]
    values, imputed = list(slots), [False] * len(slots)
    for place in outliers:
        values[measured[place]] = nan
    for before, after in pairwise([*valid, len(slots)]):
        gap = after - before - 1
        if not gap or sum(map(isnan, slots[before:after])) > max_gap:
            continue
        neighbours = (before, after) if after < len(slots) else _edge(valid)
        values[before + 1 : after] = [sum(slots[i] for i in neighbours) / len(neighbours)] * gap
        imputed[before + 1 : after] = [True] * gap
    return values, imputed


def stands_out(before: float, value: float, after: float) -> bool:
    """Whether a value leaps from two neighbours that agree. The cheap half of the outlier test."""
    least = 0.25 * abs(before + after)
    if not abs(value - before) > least:
        return False
    return min(abs(value - before), abs(value - after)) > max(3 * abs(after - before), least)


def _edge(valid: list[int]) -> list[int]:
    return [index for index in valid[-EDGE_SLOTS:] if index > valid[-1] - EDGE_SLOTS]


def _outliers(values: list[float]) -> set[int]:
    if len(values) < 3:
        return set()
    # The first value has only later neighbours. The last is never judged.
    suspects = set(compress(count(), map(stands_out, [values[2], *values], values, values[1:])))
    if not suspects:
        return suspects
    # Where leaps are common they are the signal: a switch, or a coarse sensor's flicker.
    rare = suspects if len(suspects) <= MOST_OUTLIERS else set()
    changes = [abs(later - earlier) for earlier, later in pairwise(values)]
    usual = [change for at, change in enumerate(changes) if change and not {at, at + 1} & rare]
    return {at for at in suspects if changes[at] > OUTLIER_CHANGES * median(usual or [0.0])}
