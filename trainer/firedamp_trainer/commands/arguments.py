"""The arguments that several commands share: the history to read, and the files to write."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from math import isfinite
from pathlib import Path

from firedamp.config.settings import Settings
from firedamp_trainer.api.histories import CHOICES, read
from firedamp_trainer.api.models import Model
from firedamp_trainer.history import History, ReadOptions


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
        choices=CHOICES["time_unit"],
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
        choices=CHOICES["date_order"],
        help="whether 03/04/2026 is in April (dmy) or March (mdy)",
    )
    add(
        "--decimal",
        type=lambda mark: {".": "point", ",": "comma"}.get(mark, mark.lower()),
        choices=CHOICES["decimal"],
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
    add("--sensor-column", metavar="COL", help="with one row a reading: the sensor, or none")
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


def read_from(
    arguments: argparse.Namespace,
    *,
    need_times: bool = True,
    settings: Settings | None = None,
    models: Sequence[Model] = (),
    verbose: bool = True,
) -> History:
    """Read the history that a command line names, with the options of `add_history_options`."""
    options = {each.name: getattr(arguments, each.name) for each in fields(ReadOptions)}
    return read(
        arguments.data,
        config=settings,
        like=models,
        need_times=need_times,
        verbose=verbose,
        **options,
    )


def add_limit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=finite, metavar="X", help="a high limit for the target")
    parser.add_argument("--low-limit", type=finite, metavar="X", help="a low limit for the target")


def finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ValueError(text)
    return value
