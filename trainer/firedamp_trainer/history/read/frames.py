"""What a history is read from: paths, and the polars or pandas frames of a notebook."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from firedamp.errors import UserError
from firedamp_trainer.history.read.sheets import Sheet, typed_sheet
from firedamp_trainer.history.read.times.zones import zone_name


def opened(source: object, name: str) -> Path | Sheet:
    """A path, or a frame as a sheet of this name."""
    if isinstance(source, str | PathLike):
        return Path(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return typed_sheet(name, source.lazy(), source.collect_schema().names())
    if not hasattr(source, "reset_index"):
        raise UserError(f"a history is read from paths or frames, not {type(source).__name__}")
    return _pandas_sheet(name, source)


def _pandas_sheet(name: str, frame: Any) -> Sheet:
    """By way of NumPy, since polars' own conversion needs pyarrow."""
    index, unnamed = frame.index, not any(frame.index.names)
    # Row numbers may have gaps, as in a filtered frame, but are far smaller than epoch times.
    numbered = unnamed and all(isinstance(row, int) and row < 1e8 for row in index[:100])
    if unnamed:
        frame = frame.rename_axis(["time" if index.dtype.kind == "M" else ""] * index.nlevels)
    frame = frame.reset_index(drop=numbered, allow_duplicates=True)
    columns = []
    for _, column in frame.items():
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
        columns.append(cells)
    names = [" ".join(map(str, each)) if type(each) is tuple else str(each) for each in frame]
    return typed_sheet(name, pl.LazyFrame(columns), names)
