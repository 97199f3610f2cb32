"""`firedamp export`: the store's readings as a history that `train` reads, or its alarm changes."""

import argparse
import csv
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite
from pathlib import Path
from typing import TextIO

from firedamp.commands import stores
from firedamp.errors import UserError
from firedamp.service.store.reader import STORE_ERRORS
from firedamp.service.store.tables import Row, alarm_rows, reading_rows
from firedamp.units import format_local


def configure(parser: argparse.ArgumentParser) -> None:
    stores.add_store_options(parser, "a copied or set-aside store")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--events", action="store_true", help="the alarm changes, not the readings")
    what.add_argument(
        "--all", action="store_true", help="also readings that were no measurement, with a remark"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="CSV", help="or - for stdout")


def run(arguments: argparse.Namespace) -> int:
    path, timezone = stores.find_store(arguments)
    out: Path = arguments.out
    if any(given and out.resolve() == given.resolve() for given in (path, arguments.config)):
        raise UserError(f"--out: writing to {out} would destroy it")
    left_out: Counter[str] = Counter()
    with stores.open_store(path) as reader:
        timezone = timezone or stores.stored_timezone(reader)
        start, end = stores.typed_period(arguments, timezone)
        rows = (
            alarm_rows(reader, start, end)
            if arguments.events
            else reading_rows(reader, arguments.all, left_out, start, end)
        )
        # What can be read of a damaged store is worth having.
        kept = f"; {out} holds what came before that"
        with _opened(out) as file:
            writer, written = csv.writer(file, lineterminator="\n"), -1
            for row in _explained(rows, path, kept):
                writer.writerow(map(_cell, row))
                written += 1

    summary = f"wrote {written} {'alarm changes' if arguments.events else 'readings'} to {out}"
    for word, moment in ("from", start), ("until", end):
        if isfinite(moment):
            summary += f", {word} {format_local(moment, timezone)}"
    if left_out:
        summary += "; left out " + ", ".join(f"{n} ({why})" for why, n in left_out.items())
    print(summary, file=sys.stderr)
    return 0


def _explained(rows: Iterator[Row], path: Path, outcome: str) -> Iterator[Row]:
    """Only the errors of reading them are the store's."""
    with stores.explaining(path, *STORE_ERRORS, outcome=outcome):
        yield from rows


@contextmanager
def _opened(out: Path) -> Iterator[TextIO]:
    if str(out) == "-":
        yield sys.stdout
        return
    try:
        with out.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise UserError(f"{out}: {error.strerror}") from None


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.

    >>> _cell("=1+1"), _cell("-350m level"), _cell(-0.02), _cell(True)
    ("'=1+1", "'-350m level", -0.02, 'true')
    """
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return str(value).lower() if isinstance(value, bool) else value
