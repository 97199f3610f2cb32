"""Notes on what looks wrong in a history. They change no reading."""

from collections.abc import Iterable, Iterator

import numpy as np

from firedamp.text import counted
from firedamp.units import Floats, format_local, rough_duration
from firedamp_trainer.history.quality.interpolation import is_interpolated
from firedamp_trainer.history.table import History
from firedamp_trainer.history.words import quoted

STUCK_SECONDS = 86_400.0
_INTERPOLATED = "{!r} looks interpolated: its straight lines leak the future; export raw readings"
_USUAL_CODES = (127, 200, 255, 999, 999.9, 9999, 99_999, 32_767, 32_768, 65_535)


def flags(history: History) -> Iterator[str]:
    """Gaps, stuck and dead sensors, likely fault codes, interpolation, and recording on change."""
    on_change, own_flags, codes = [], [], dict[float, list[str]]()
    for name in history.columns:
        times, values = history.readings(name)
        for code in (own := likely_codes(values)):
            codes.setdefault(code, []).append(name)
        if history.times is None:
            continue
        real = ~np.isin(values, own)
        if is_interpolated(times[real], values[real]):
            own_flags.append(_INTERPOLATED.format(name))
        if name not in history.on_change:
            own_flags += _stuck(name, times[real], values[real], history.timezone)
            on_change += [name] * _recorded_on_change(times, values)
    if on_change:
        yield (
            f"{quoted(on_change)}: no reading repeats the last and the times are irregular, as "
            "when only changes are recorded; if so, pass --on-change"
        )
    elif history.step_seconds and not history.on_change:
        yield from _gaps(history.require_times(), history.step_seconds, history.timezone)
    yield from own_flags
    for code, names in codes.items():
        count = sum(int((history.columns[name] == code).sum()) for name in names)
        yield (
            f"{code:.10g} looks like a code for no reading ({counted(count, 'time')} in "
            f"{quoted(names, 4)}); if so, pass --missing {code:.10g}"
        )
    if dead := history.dead_columns():
        yield f"silent or stuck at the history's end: {quoted(dead)}"


def interpolated(history: History, names: Iterable[str]) -> tuple[str, ...]:
    """Those that were flagged when the history was read, since a part may be too short to tell."""
    noted = {note.text for note in history.notes}
    return tuple(name for name in dict.fromkeys(names) if _INTERPOLATED.format(name) in noted)


def likely_codes(values: Floats) -> list[float]:
    """Extreme values that stand far from all others, and repeat or are a well-known code.

    >>> likely_codes(np.array([0.3, 0.4, -200, 0.5, 0.3, 2.0]))
    [-200.0]
    """
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 4:
        return []
    usual = np.isin(np.abs(levels), _USUAL_CODES)
    codes = []
    for end, inward in ((0, 1), (len(levels) - 1, -1)):
        for at in (end, end + inward):  # a system may have two codes, for two kinds of fault
            rest = levels[at + 1 :] if inward > 0 else levels[:at]
            gap = abs(levels[at] - levels[at + inward])
            spread = float(np.subtract(*np.quantile(rest, [0.75, 0.25])))
            negative = levels[at] <= -1 and rest[0] >= 0
            known = usual[at] and (negative or gap > 3 * spread)
            remote = negative or gap > 100 * (rest[-1] - rest[0])
            if not (known or (remote and counts[at] >= 3 and levels[at])):
                break
            codes.append(float(levels[at]))
    return codes


def without_codes(values: Floats) -> Floats:
    return np.where(np.isin(values, likely_codes(values)), np.nan, values)


def _recorded_on_change(times: Floats, values: Floats) -> bool:
    """It never repeats a value, though it is coarse enough to, and comes irregularly."""
    if len(values) < 30 or np.mean(np.diff(values) == 0) >= 0.02:
        return False
    short, long = np.quantile(np.diff(times), [0.1, 0.9])
    return bool(long > 2.5 * short and len(np.unique(values)) < len(values) / 2)


def _gaps(times: Floats, step_seconds: float, zone: str | None) -> Iterator[str]:
    spans = np.diff(times)
    gaps = spans[spans > 1.75 * step_seconds]
    if len(gaps):
        share = (gaps - step_seconds).sum() / (times[-1] - times[0])
        yield (
            f"{counted(len(gaps), 'gap')}, {share:.1%} of the time; the longest is "
            f"{rough_duration(gaps.max(), 3)} from {format_local(times[spans.argmax()], zone)}"
        )


def _stuck(name: str, times: Floats, values: Floats, zone: str | None) -> Iterator[str]:
    if len(values) < 20:
        return
    # A gap does not show that the value held, so each reading counts for at most five steps.
    spans = np.diff(times)
    watched = np.append(0, np.cumsum(np.minimum(spans, 5 * np.median(spans))))
    first = np.flatnonzero(np.append(True, np.diff(values) != 0))
    last = np.append(first[1:], len(values)) - 1
    held = np.where(last - first >= 19, watched[last] - watched[first], 0)
    if len(first) == 1:
        yield f"{name!r} is {values[0]:g} throughout"
    elif stuck := int((held >= STUCK_SECONDS).sum()):
        at = first[held.argmax()]
        yield (
            f"{name!r} has {counted(stuck, 'stuck spell')} of a day or more; the longest is "
            f"{rough_duration(held.max(), 3)} at {values[at]:g} "
            f"from {format_local(times[at], zone)}"
        )
