"""What a history is read from: paths, and the polars or pandas frames of a notebook."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from firedamp.errors import UserError
from firedamp_trainer.history.read.sheets import Sheet, typed_sheet
from firedamp_trainer.history.read.times.zones import zone_name

Source: TypeAlias = Any
"""A path, or a polars or pandas frame. pandas need not be installed, so its type has no name."""


def opened(source: Source, name: str) -> Path | Sheet:
    """A path, or a frame as a sheet of this name."""
    if isinstance(source, str | PathLike):
        return Path(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _in_its_zone(name, source.lazy().collect().get_columns())
    if not hasattr(source, "reset_index"):
        raise UserError(f"a history is read from paths or frames, not {type(source).__name__}")
    return _in_its_zone(name, _pandas_columns(source))


def _in_its_zone(name: str, columns: list[pl.Series]) -> Sheet:
    frame = pl.LazyFrame({str(i): column for i, column in enumerate(columns)})
    zones = (getattr(column.dtype, "time_zone", None) for column in columns)
    sheet = typed_sheet(name, frame, [column.name for column in columns])
    return replace(sheet, zone=next(filter(None, zones), None))


def _pandas_columns(frame: Any) -> list[pl.Series]:
    """By way of NumPy, since polars' own conversion needs pyarrow."""
    index, unnamed = frame.index, not any(frame.index.names)
    # Row numbers may have gaps, as in a filtered frame, but are far smaller than epoch times.
    numbered = unnamed and all(isinstance(row, int) and row < 1e8 for row in index[:100])
    if unnamed:
        frame = frame.rename_axis(["time" if index.dtype.kind == "M" else ""] * index.nlevels)
    frame = frame.reset_index(drop=numbered, allow_duplicates=True)
    columns = []
    for name, column in frame.items():
        if column.dtype.kind == "M":
            cells = pl.Series(column.to_numpy("datetime64[us]"))
            if column.dt.tz:
                cells = cells.dt.replace_time_zone("UTC")
                with suppress(UserError):  # the instants are right in UTC too
                    cells = cells.dt.convert_time_zone(zone_name(str(column.dt.tz)))
        else:
            cells = pl.Series(
                None, column.astype("string").to_numpy(na_value=None).tolist(), pl.String
            )
        columns.append(cells.alias(" ".join(map(str, name)) if type(name) is tuple else str(name)))
    return columns
