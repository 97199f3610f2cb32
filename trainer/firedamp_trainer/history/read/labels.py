"""Tell a table with one row a reading from one with a column for each sensor."""

import re
from typing import NamedTuple

import polars as pl

from firedamp.errors import UserError
from firedamp_trainer.history import words
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.header import Body
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.read.numbers import has_fractions, holds_codes, holds_numbers
from firedamp_trainer.history.read.times.cells import as_numbers, mostly

_MARKER = r"^\$\w+\$$"  # an HMI's own event, logged as a sensor, such as WinCC's $RT_OFF$
_MOST_TURNS = 64


class Labels(NamedTuple):
    """The sensors in a sheet that has one row a reading."""

    columns: list[str]
    """The columns that name the sensor between them, such as a place and a quantity."""
    values: list[str]
    """The columns that hold its readings."""
    unit: str | None
    """The column that holds their unit."""
    codes: pl.Series
    """Each row's sensor, as an enum in the order of first mention. Null where it names none."""


def find_labels(body: Body, times: pl.Series, options: ReadOptions) -> Labels | None:
    """The sensors that the rows name, or `None` if the sheet is wide."""
    if options.sensor_column == "none":
        return None
    status = words.find_names(options.quality_column, body.cells)
    about = words.called(words.UNIT | words.REMARK, body.cells) + status
    names = [name for name in body.cells if name not in about and not words.is_status(name)]
    numeric = [name for name in names if holds_numbers(body.cells[name])]
    values = words.find_names(options.value_column, body.cells) or _value_column(body, numeric)
    columns = words.find_names(options.sensor_column, body.cells) or _label_columns(
        body, times, [name for name in names if name not in values], numeric, values
    )
    if not columns:
        if options.value_column:
            raise UserError("no column names the sensors; pass --sensor-column")
        return None
    rest = [name for name in body.cells if name not in columns]
    units = [name for name in rest if words.word(name).endswith(tuple(words.UNIT))]
    unit = units[0] if len(units) == 1 else None  # of several, none is the whole row's
    if not values:
        values = [n for n in numeric if n in rest and words.word(n) not in words.COUNTER]
        # Beside a unit, "AnalogValue" is the reading, and the other numbers describe it.
        values = [name for name in values if unit and words.word(name).endswith("value")] or values
    parts = [body.cells[name] for name in columns]
    label = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()
    check_size(columns=label.n_unique() * len(values))
    return Labels(columns, values, unit, _sensors_named(label, times))


def _sensors_named(label: pl.Series, times: pl.Series) -> pl.Series:
    """Labels as sensors, each under its first spelling."""
    raw = label.unique(maintain_order=True)
    exact = {cell: words.tidy(unguarded(re.sub(_MARKER, "", cell))) for cell in raw}
    first = {words.fold(name): name for name in reversed(exact.values())}
    names = {cell: first[words.fold(name)] for cell, name in exact.items()}
    # "CH4" is "ch4" typed another way, but "T" and "t" that report together are two sensors.
    if names != exact and _slots(times, label) > _slots(times, label.replace(names)) + 1:
        names = exact
    sensors = pl.Enum(list(dict.fromkeys(filter(None, names.values()))))
    return label.replace(names).cast(sensors, strict=False)


def _slots(*columns: pl.Series) -> int:
    """How many rows these columns tell apart."""
    return pl.DataFrame([column.alias("") for column in columns]).n_unique()


def unguarded(name: str) -> str:
    """A name without the apostrophe that kept a spreadsheet from running it as a formula.

    >>> unguarded("'-450 level"), unguarded("'t Hart")
    ('-450 level', "'t Hart")
    """
    return re.sub(r"^'(?=[=+\-@\s])", "", name)


def _value_column(body: Body, numeric: list[str]) -> list[str]:
    """The column that is called the value. Home Assistant calls it the state."""
    ids = [n for n in words.called(words.SENSOR, body.cells) if not has_fractions(body.cells[n])]
    measured = set(numeric) - {*ids, *words.called(words.COUNTER, numeric)}
    called = words.called(words.VALUE, body.cells) or [
        name
        for name, cells in body.cells.items()
        if words.is_status(name)
        and not words.QUALITY.search(words.word(name))
        and (ids and has_fractions(cells) if measured else cells.str.contains(r"^-?\d").any())
    ]
    return sorted(called, key=lambda name: name not in numeric)[:1]


def _label_columns(
    body: Body, times: pl.Series, names: list[str], numeric: list[str], values: list[str]
) -> list[str]:
    """A column that is called the sensor, and whichever others tell rows of one time apart."""
    cells, half = body.cells, len(times) / 2

    def slots(columns: list[str]) -> int:
        return _slots(times, *map(cells.__getitem__, columns))

    called = words.called(words.SENSOR, names)
    # A sensor's name comes before its number. Beside no value, any other number is a reading.
    names = [
        n for n in names if cells[n].count() > half and (values or n in called or n not in numeric)
    ]
    names.sort(key=lambda name: (name not in called, name in numeric))
    chosen = [
        name
        for name in names
        if (values and name in called)
        or (name not in numeric and (values or _alternates(cells[name], name in called, numeric)))
    ]
    chosen = (
        chosen[:1] if set(chosen) & set(called) else sorted(chosen, key=lambda n: -slots([n]))[:1]
    )
    for name in names:
        if (
            name not in chosen
            and cells[name].n_unique() <= half
            and slots([*chosen, name]) > 1.2 * slots(chosen)
        ):
            chosen.append(name)
    if values and called and not chosen and slots([]) < 1.5 * half:
        raise UserError(f"{called[0]!r} is empty, so the sensors cannot be told apart")
    return [name for name in cells if name in chosen]


def _alternates(cells: pl.Series, called: bool, numeric: list[str]) -> bool:
    """Whether a few labels are called sensors, or alternate beside one column of numbers.

    Sensors alternate from row to row, and shifts do not.
    """
    half = len(cells) / 2
    return 1 < cells.n_unique() <= half and (
        called or (len(numeric) == 1 and len(cells.rle()) > half)
    )


def find_turns(body: Body) -> str | None:
    """A column that may say which tube one analyser is drawing from, in a sheet read as wide.

    Most of its codes have a usual successor, and each lasts as long as the others, give or take a
    lost row. And another column is far steadier from round to round than from turn to turn.
    """
    head = {name: cells.head(5_000) for name, cells in body.cells.items()}
    for name, cells in head.items():
        lengths, turns = cells.rle().struct.unnest()
        if len(turns) < 3 * turns.n_unique() or not holds_codes(cells, _MOST_TURNS):
            continue
        successors = turns.shift(-1).to_frame().group_by(turn=turns)
        usual = successors.agg(pl.all().unique_counts().max() / pl.len())[turns.name]
        even = ((lengths.cast(float) - lengths.median()).abs() - 1) / lengths.median() <= 0.15
        if mostly(usual > 0.7) and even.sum() > 0.75 * len(even):
            ends = lengths.cum_sum() - 1
            for other in head.keys() - {name}:
                gas = pl.DataFrame({"turn": turns, "gas": as_numbers(head[other]).gather(ends)})
                leap = pl.col("gas").diff().abs()
                if gas.select(leap.mean() > 3 * leap.over("turn").mean()).item():
                    return name
    return None
