"""Find the spells in which a head read low, by the gateway's own check against its neighbours."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from firedamp.config import QuantityConfig
from firedamp.neighbours.check import DAY, checks_for
from firedamp.neighbours.face import alike
from firedamp.units import Floats
from firedamp_trainer.history.quality.exclusions import exclude
from firedamp_trainer.history.quality.flags import without_codes
from firedamp_trainer.history.table import ExcludedPeriod, History


class LowSpell(NamedTuple):
    """Doubts that are less than a day apart are one spell."""

    sensor: str
    reason: str
    start: float
    end: float
    detail: str
    """What was measured at the start."""
    around: Floats
    """From a day before to a day after, rows of time, reading and implied value."""


def find_low_spells(
    history: History, calibrations: Sequence[ExcludedPeriod] = ()
) -> Iterator[LowSpell]:
    """Unless its config names them, a head is checked against the three columns most like it.

    Zero gas, test gas and fault codes are no measurement of the air, at a head or its neighbours.
    """
    names, units = list(history.columns), history.units
    if history.times is None or min(len(history), len(names)) < 2:
        return
    columns = map(without_codes, exclude(history, calibrations).columns.values())
    table = pl.DataFrame([np.ceil(history.times / 120) * 120, *columns], nan_to_null=True)
    times, *means = table.group_by("column_0", maintain_order=True).mean()
    heads = {
        name: each.fill_null(strategy="forward") if name in history.on_change else each
        for name, each in zip(names, means, strict=True)
    }
    with np.errstate(all="ignore"):  # of ranks, since test gas would spoil that of the values
        likeness = (
            pl.DataFrame([each.rank() for each in heads.values()]).fill_null(strategy="mean").corr()
        )
    for name, row in zip(names, likeness.to_numpy(), strict=True):
        config = history.configs.get(name, QuantityConfig())
        if (named := getattr(config, "neighbours", None)) is None:
            others = [names[at] for at in np.argsort(-row) if row[at] > 0.3 and names[at] != name]
            others = [each for each in others if alike(units.get(name), units.get(each))][:3]
        else:
            others = [history.resolve(each) for each in named if history.has(each)]
        if len(others) < (1 if named else 2):
            continue
        held = [heads[each].fill_null(strategy="forward", limit=1) for each in others]
        for check in checks_for(config, {each: each for each in others}, bool(named)):
            trace = [(0.0, np.nan, np.nan)]
            spells: list[tuple[float, float, str]] = []
            for time, value, *readings in zip(times, heads[name], *held, strict=True):
                if value is not None:
                    sound = {n: v for n, v in zip(others, readings, strict=True) if v is not None}
                    check.compare(time - trace[-1][0], value, sound)
                    trace.append((time, value, check.implied))
                    if check.finding:
                        goes_on = spells and time - spells[-1][1] < DAY
                        start, _, detail = spells.pop() if goes_on else (time, 0, check.finding)
                        spells.append((start, time, detail))
            whole = np.array(trace)
            for start, end, detail in spells:
                around = whole[slice(*np.searchsorted(whole[:, 0], (start - DAY, end + DAY)))]
                yield LowSpell(name, check.reason, start, end, detail, around)
