"""A warning's `why`: what was measured in the forecast's window, and never a guess at the cause."""

from collections.abc import Sequence
from functools import partial
from math import floor, log10, sqrt
from statistics import median_low

import numpy as np

from firedamp.scaling.spread import Spread
from firedamp.stream.grid import Window
from firedamp.units import TimedValue, rough_duration

ONSET_SHARE = 0.1
"""A move is timed from the last slot that had covered no more than this share of it."""
TURN_SHARE = 0.25
"""Gas that has come back by this share of a retreat is approaching the limit again."""
UNUSUAL_SPREADS = 4
"""An input is named if it has moved this many times as far as it usually does in a horizon."""
LEAST_SHARE = 0.002
"""Of an input's level. One count of a barometer is rare, and still no news."""
LEAST_HORIZONS = 2
"""With less history than this, nothing is known of what is usual."""
MOST_INPUTS = 3


class Facts:
    """`names` and `spreads` are by column. The first column is the target."""

    def __init__(
        self,
        window: Window,
        step_seconds: float,
        horizon: int,
        names: Sequence[str],
        spreads: Sequence[Spread],
    ) -> None:
        rows = np.arange(1 - len(window.values), 1)  # in slots from the origin
        target, *inputs = (
            (rows[measured].tolist(), values[measured].tolist())
            for values, measured in zip(
                window.values.T, ~(window.imputed | np.isnan(window.values)).T, strict=True
            )
        )
        self._target = [
            TimedValue(n * step_seconds, value) for n, value in zip(*target, strict=True)
        ]
        moves = filter(None, map(partial(_unusual_move, horizon), names[1:], inputs, spreads[1:]))
        self._inputs = [text for _, text in sorted(moves)[:MOST_INPUTS]]

    def why(self, threshold: float, low: bool, reading: TimedValue | None) -> str:
        return "; ".join([describe_target(self._target, threshold, low, reading), *self._inputs])


def describe_target(
    slots: Sequence[TimedValue], threshold: float, low: bool, reading: TimedValue | None = None
) -> str:
    """Its move and, unless as much again would reach the limit, how far off that is.

    >>> def slots(*values):
    ...     return [TimedValue(120 * n, value) for n, value in enumerate(values)]
    >>> describe_target(slots(0.5, 0.51, 0.5, 0.6, 0.81), threshold=1, low=False)
    'up 0.31 in 4 min'
    >>> describe_target(slots(1.4, 1.1, 0.88), threshold=1, low=False)
    'past a peak of 1.4, 0.12 below the limit'
    >>> describe_target(slots(1.6, 0.6, 0.7, 0.9), threshold=1, low=False)
    'up 0.3 in 4 min'
    >>> describe_target(slots(19.6, 19.6), threshold=19.5, low=True)
    'steady for 2 min, 0.1 above the limit'

    A slot's mean lags rising gas, so the newest `reading` counts where it is nearer to the limit:

    >>> describe_target(slots(0.5, 0.6), threshold=1, low=False, reading=TimedValue(180, 0.75))
    'up 0.1 in 2 min, 0.25 below the limit'
    """
    if not slots:
        return "no recent reading"
    side, newest = -1 if low else 1, slots[-1]
    gains = [side * (newest.value - slot.value) for slot in reversed(slots)]  # towards the limit
    gain, loss = max(gains), -min(gains)
    turned = gains.index(gain) < gains.index(-loss) and gain >= TURN_SHARE * loss
    parts, approach, least = [], 0.0, 1e-9 * abs(newest.value)  # the rounding of a slot's mean
    gap = min(side * (threshold - each.value) for each in (newest, reading or newest))
    if loss > max(gain, least) and not turned:  # a retreat is no reason to warn, and may be over
        parts.append(
            f"past a {'low' if low else 'peak'} of {_number(newest.value + side * loss, loss)}"
        )
    elif gain > least:
        back = next(n for n, each in enumerate(gains) if each / gain >= 1 - ONSET_SHARE)
        approach, span = gains[back], rough_duration(newest.time - slots[-1 - back].time, 3)
        parts.append(f"{'down' if low else 'up'} {_number(approach, approach)} in {span}")
    elif len(slots) > 1:
        parts.append(f"steady for {rough_duration(newest.time - slots[0].time, 3)}")
    if gap > approach:
        parts.append(f"{_number(gap, gap)} {'above' if low else 'below'} the limit")
    return ", ".join(parts) or "at the limit"


def _unusual_move(
    horizon: int, name: str, measured: tuple[list[int], list[float]], spread: Spread
) -> tuple[float, str] | None:
    """Its words, after a rank by which the most unusual comes first."""
    slots, values = measured
    if len(slots) < 2 or spread.changes < LEAST_HORIZONS * horizon:
        return None
    if -slots[-1] > horizon / 2:  # nobody knows where it is now
        return None
    earliest = values[: len(values) // 5 + 1]
    before, after = median_low(earliest), values[-1]
    if min(earliest) <= after <= max(earliest):  # a cycle as long as the horizon has no spread
        return None
    size = abs(after - before)
    # The spread has been learning from this very move, which matters while it rests on little.
    variance = max(spread.value**2 - size**2 * horizon / spread.changes, 0.0)
    usual = sqrt(variance * max((slots[-1] - slots[0]) / horizon, 1.0))
    if size <= max(UNUSUAL_SPREADS * usual, spread.value, LEAST_SHARE * abs(before)):
        return None
    way = "up" if after > before else "down"
    words = f"{name} {way} from {_number(before, size)} to {_number(after, size)}"
    return -size / spread.value, words


def _number(value: float, change: float) -> str:
    """With the decimals that give `change` two digits, and never an exponent.

    >>> _number(0.3149, 0.3149), _number(0.0000123, 0.0000123), _number(1013250.4, 260)
    ('0.31', '0.000012', '1013250')
    """
    decimals = max(1 - floor(log10(change)), 0)
    text = f"{value:z.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
