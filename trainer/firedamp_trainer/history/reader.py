"""Files in, one history out."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.table import History


def parse_time(text: str, timezone: str | None = None) -> float:
    """Epoch seconds of a time typed on the command line."""
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone or "UTC")).timestamp()


def read_history(
    paths: Path | Sequence[Path], options: ReadOptions | None = None, *, need_times: bool = True
) -> History:
    """Read one export or several as one history."""
    options = options or ReadOptions()
    files = [paths] if isinstance(paths, Path) else paths
    frame = pl.concat([pl.read_csv(f, infer_schema_length=None) for f in files])
    first = frame.to_series()
    numeric = [c for c in frame if c.dtype.is_numeric()]
    columns = {c.name: c.cast(pl.Float64).to_numpy().copy() for c in numeric}
    if first.dtype != pl.String and not need_times:
        return History(None, columns)
    times = first.str.to_datetime(time_zone="UTC").dt.epoch("ms").to_numpy() / 1000
    return History(times, columns, float(np.median(np.diff(times))), options.timezone)


def read_from(arguments: argparse.Namespace, *, need_times: bool = True) -> History:
    """Read the history that a command line names, and tell the user what was made of it."""
    options = ReadOptions.from_arguments(arguments)
    history = read_history(arguments.data, options, need_times=need_times)
    for note in history.notes:
        print(note, file=sys.stderr)
    return history
