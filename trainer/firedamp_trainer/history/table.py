"""A history: everything that a mine's exports hold, as one table of numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firedamp.config import QuantityConfig
from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Floats, Mask, format_duration, format_local, format_time, zone_label
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.words import find_name, known_as, quoted

# A sensor counts as dead when it is silent or constant in this last share of the rows. That
# period is clipped to these bounds, so that it suits both short and long histories.
DEAD_SHARE = 0.1
DEAD_SECONDS = (86_400.0, 14 * 86_400.0)


@dataclass(frozen=True, slots=True)
class Note:
    """One sentence for the user: what was read, what was skipped, or what looks wrong."""

    kind: Literal["read", "skipped", "flag"]
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class Notes(list[Note]):
    """The notes of a reading, in the order in which they arise."""

    def read(self, text: str) -> None:
        self.append(Note("read", text))

    def skipped(self, text: str) -> None:
        self.append(Note("skipped", text))

    def flag(self, text: str) -> None:
        self.append(Note("flag", text))


@dataclass(frozen=True, slots=True)
class ExcludedPeriod:
    """A stretch of time, both ends included, for one column or, with `None`, for all."""

    column: str | None
    start: float
    end: float
    reason: str = ""
    checked: bool = False
    """It leaves nothing out, but says that the user has ruled on its likely calibrations."""


@dataclass(frozen=True, eq=False)
class History:
    """Readings in rows. Two rows share a time where a sensor gave two values at that time.

    >>> history = History(np.array([0.0, 60.0, 120.0]), {"CH4": np.array([0.3, 0.4, 0.5])}, 60.0)
    >>> history.before(120.0).column(" ch4").tolist()
    [0.3, 0.4]
    """

    times: Floats | None
    """Epoch seconds, sorted. `None` for a table with no time column, whose rows keep file order."""
    columns: dict[str, Floats]
    """NaN where nothing was measured, and within an excluded period."""
    step_seconds: float | None = None
    """The usual time between readings. `None` with fewer than two times."""
    timezone: str | None = None
    """`None` when neither the times nor the user named one, so the time of day is not known."""
    units: dict[str, str] = field(default_factory=dict)
    on_change: frozenset[str] = frozenset()
    """Columns recorded only on change, whose value holds between their readings."""
    excluded: tuple[ExcludedPeriod, ...] = ()
    set_aside: Mapping[str, Floats] = field(default_factory=dict)
    """The readings within `excluded`, NaN elsewhere, for the columns that have any."""
    notes: tuple[Note, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Each name that a config has for a column -> that column."""
    configs: Mapping[str, QuantityConfig] = field(default_factory=dict)
    """By column: its sensor in that config."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """Those that it was read with."""
    unsettled: tuple[str, ...] = ()
    """Sentences that forbid training, each naming the option that settles it."""

    def __repr__(self) -> str:
        notes = (f"\n{note}" for note in self.notes[1:])  # the first is the summary, as read
        return f"History of {self.summary()}: {quoted(self.columns)}{''.join(notes)}"

    def __len__(self) -> int:
        return len(self.times if self.times is not None else next(iter(self.columns.values())))

    def summary(self) -> str:
        """Its size, period and step."""
        text = f"{counted(len(self), 'row')} of {counted(len(self.columns), 'column')}"
        if self.times is not None and len(self):
            first, last = (format_local(time, self.timezone) for time in self.times[[0, -1]])
            text += f", {first} to {last}"
            if self.timezone not in (None, "UTC"):
                text += f" ({zone_label(self.timezone)})"
        if self.step_seconds:
            text += f", usually {format_duration(self.step_seconds)} apart"
        return text

    @property
    def frame(self) -> pl.DataFrame:
        """`time`, in the history's zone or else UTC, and each sensor, null where it has nothing."""
        frame = pl.DataFrame(self.columns, nan_to_null=True)
        if self.times is None:
            return frame
        milliseconds = pl.Series("time", np.round(self.times * 1000), pl.Int64)
        time = milliseconds.cast(pl.Datetime("ms", self.timezone or "UTC"))
        return frame.rename({"time": "time (2)"}, strict=False).insert_column(0, time)

    def require_times(self) -> Floats:
        """The times, for work that makes no sense without them."""
        if self.times is None:
            raise UserError("the table has no time column; name it with --time")
        return self.times

    def resolve(self, name: str) -> str:
        """The history's own spelling of a column's name."""
        return find_name(self.unaliased(name), self.columns)

    def has(self, name: str) -> bool:
        return known_as(self.unaliased(name), self.columns) is not None

    def unaliased(self, name: str) -> str:
        """The column that the config means by a name, whether or not the history has it."""
        known = None if name in self.columns else known_as(name, self.aliases)
        return self.aliases[known] if known else name

    def column(self, name: str) -> Floats:
        """A column's readings, less those that are excluded."""
        return self.columns[self.resolve(name)]

    def readings(self, name: str) -> tuple[Floats, Floats]:
        """A column's times and values, without the rows in which it has none.

        In a table without times, the rows' numbers stand for them.
        """
        rows = np.flatnonzero(~np.isnan(values := self.column(name)))
        return rows.astype(float) if self.times is None else self.times[rows], values[rows]

    def is_silent(self, name: str) -> bool:
        return bool(np.isnan(self.column(name)).all())

    def recorded(self, name: str) -> Floats:
        """A column as the sensor gave it, with the excluded readings back in place."""
        name = self.resolve(name)
        values, aside = self.columns[name], self.set_aside.get(name)
        return values if aside is None else np.where(np.isnan(aside), values, aside)

    def noted(self, *notes: Note) -> Self:
        """The same rows, with these notes after its own."""
        return replace(self, notes=(*self.notes, *notes))

    def before(self, time: float) -> Self:
        """The rows dated earlier than `time`."""
        return self.rows(slice(self.require_times().searchsorted(time)))

    def since(self, time: float) -> Self:
        """The rows dated `time` or later."""
        return self.rows(slice(self.require_times().searchsorted(time), None))

    def rows(self, which: slice | Mask | NDArray[np.intp]) -> Self:
        """Some of the rows, picked as from an array."""
        return replace(
            self,
            times=None if self.times is None else self.times[which],
            columns={name: values[which] for name, values in self.columns.items()},
            set_aside={name: values[which] for name, values in self.set_aside.items()},
        )

    def select(self, names: Iterable[str]) -> Self:
        """The named columns in the order given, with every row."""
        columns = {name: self.columns[name] for name in map(self.resolve, names)}
        return replace(self, columns=columns)

    def as_csv(self, **constants: str) -> str:
        """A cell is empty where nothing was measured. `constants` adds columns of text."""
        frame = pl.DataFrame(self.columns, nan_to_null=True)
        cells = pl.all().cast(str).str.strip_suffix(".0")
        times = {} if self.times is None else {"time": list(map(format_time, self.times.tolist()))}
        texts = {name: pl.lit(text) for name, text in constants.items()}
        return frame.select(*pl.DataFrame(times), cells, **texts).write_csv()

    def dead_columns(self) -> list[str]:
        """The columns that are silent, or stuck at one value, at the history's end.

        A model that used one would lack that input from its first day on the gateway.
        """
        if self.times is None or not len(self):
            return list(filter(self.is_silent, self.columns))
        end = self.times[-1]
        span = np.clip(end - self.times[int(len(self) * (1 - DEAD_SHARE))], *DEAD_SECONDS)
        # A slow sensor, such as a daily gas sample, gets time for at least 20 readings.
        tail = self.since(end - max(span, 20 * (self.step_seconds or 0.0)))
        dead = []
        for name in self.columns:
            values = tail.recorded(name)
            values = values[~np.isnan(values)]
            stuck = len(values) >= 20 and not np.ptp(values) and name not in self.on_change
            if stuck:
                # A shearer is idle every weekend, so compare with its earlier constant spells.
                changes = np.flatnonzero(np.diff(self.readings(name)[1]))
                stuck = np.diff(changes).max(initial=0) < len(values) / 2
            if stuck or not len(values):
                dead.append(name)
        return dead


def usual_interval(times: Floats) -> float:
    """The median time from one reading to the next, or the lower of the middle two. 0 with one."""
    gaps = np.diff(np.sort(times, kind="stable"))  # which is quick on times that are in order
    gaps = gaps[gaps > 0]
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0.0
