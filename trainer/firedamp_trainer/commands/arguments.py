"""The arguments that several commands share: the history to read, and the files to write."""

import argparse
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from math import isfinite
from pathlib import Path
from typing import Any

from firedamp.config.settings import Settings
from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp_trainer.backtest.learned import training_zone
from firedamp_trainer.history import History, ReadOptions, read_history


def add_history_options(parser: argparse.ArgumentParser, metavar: str = "DATA") -> None:
    """Add the positional `data` and the options for reading it."""
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar=metavar,
        help="one or more exports: CSV, TSV, Excel or Parquet",
    )
    add = parser.add_argument_group("reading the data").add_argument
    add("--time", metavar="COL", help="the time column, or two as DATE,TIME")
    add(
        "--time-unit",
        choices=["ms", "s", "m", "h", "d"],
        help="for a time column that counts from a start, such as the day of an experiment",
    )
    add(
        "--timezone",
        metavar="ZONE",
        help="the mine's zone, such as Europe/Warsaw, for times that name none and for all that "
        "is shown (default: the config's, or else the model's)",
    )
    add(
        "--date-order",
        type=str.lower,
        choices=["dmy", "mdy", "ymd"],
        help="whether 03/04/2026 is in April (dmy) or March (mdy)",
    )
    add(
        "--decimal",
        type=lambda mark: {".": "point", ",": "comma"}.get(mark, mark.lower()),
        choices=["point", "comma"],
        help="whether 1,234 is above a thousand (point) or below two (comma)",
    )
    add(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a code that stands for no reading, such as -200; may be repeated",
    )
    add("--encoding", metavar="NAME", help="the text's encoding, such as gbk or cp1250")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header-row", type=int, metavar="N", help="the line that names the columns; 0 for none")
    add("--sensor-column", metavar="COL", help="with one row a reading: the sensor's name")
    add("--value-column", metavar="COL", help="with one row a reading: the value")
    add("--quality-column", metavar="COL", help="the column that says whether a reading is good")
    add(
        "--good",
        action="append",
        metavar="CODE",
        help="the status of a good reading, such as 0; may be repeated, and others are skipped",
    )
    add(
        "--exclude",
        action="append",
        type=Path,
        metavar="FILE",
        help="periods that are no measurement, such as the calibrations that inspect lists",
    )
    add(
        "--on-change",
        action="append",
        metavar="A,B",
        help="columns that were recorded only when they changed, or 'all'",
    )


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    """The options on a command line that `add_history_options` set up."""
    given: dict[str, Any] = {}
    for option in fields(ReadOptions):
        if (value := getattr(arguments, option.name, None)) is not None:
            given[option.name] = tuple(value) if isinstance(value, list) else value
    return ReadOptions(**given)


def read_from(
    arguments: argparse.Namespace,
    *,
    need_times: bool = True,
    settings: Settings | None = None,
    models: Iterable[Model] = (),
) -> History:
    """Read the history that a command line names, and print its notes.

    Its zone is `--timezone`, or else the config's, or else the first that a model keeps. With a
    config, both names of a sensor are one column.
    """
    # A model keeps "UTC" whenever its history's times had offsets, which says nothing of the mine.
    kept = [zone for zone in map(training_zone, models) if zone != "UTC"]
    zones = [arguments.timezone, settings.timezone if settings else None, *kept]
    zone = next((zone for zone in zones if zone is not None), None)
    options = replace(read_options(arguments), timezone=zone)
    history = read_history(arguments.data, options, need_times=need_times, face=settings)
    print(*history.notes, sep="\n", file=sys.stderr)
    return history


def add_limit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=finite, metavar="X", help="a high limit for the target")
    parser.add_argument("--low-limit", type=finite, metavar="X", help="a low limit for the target")


def limits_from(arguments: argparse.Namespace) -> dict[str, dict[str, float]]:
    """Those options, as the keys of a sensor."""
    return {
        "limits": {} if arguments.limit is None else {"alarm": arguments.limit},
        "low_limits": {} if arguments.low_limit is None else {"low": arguments.low_limit},
    }


def finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ValueError(text)
    return value


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before the work starts, any output that cannot be written or would replace a file
    that the command reads or writes. `outputs` is keyed by option.
    """
    taken = {Path(path).resolve() for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise UserError(f"{option} {path}: that is a folder; name a file")
        if not path.parent.is_dir():
            raise UserError(f"{option} {path}: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UserError(f"{option} {path}: no permission to write there")
        if path.resolve() in taken:
            raise UserError(
                f"{option} {path}: this command reads or writes that file already, "
                "and would overwrite it"
            )
        taken.add(path.resolve())
