"""`firedamp export`: the store's readings as a history that `train` reads, or its alarm changes."""

import argparse
import csv
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from math import inf, isfinite
from pathlib import Path
from typing import TextIO

from firedamp.commands.times import typed_time
from firedamp.errors import UserError
from firedamp.service.reload.last_good_config import running_settings
from firedamp.service.store.reader import FILE_NAME, STORE_ERRORS, StoreReader, is_damage
from firedamp.service.store.tables import Row, alarm_rows, reading_rows
from firedamp.units import format_local


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", type=Path, metavar="FILE")
    source.add_argument("--store", type=Path, metavar="FILE", help="a copied or set-aside store")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--events", action="store_true", help="the alarm changes, not the readings")
    what.add_argument(
        "--all", action="store_true", help="also readings that were no measurement, with a remark"
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="TIME",
        help="leave out what is dated before this, such as '2026-03-13 22:00', in local time",
    )
    parser.add_argument("--until", metavar="TIME", help="leave out what is dated from this on")
    parser.add_argument("--out", type=Path, required=True, metavar="CSV", help="or - for stdout")


def run(arguments: argparse.Namespace) -> int:
    settings = running_settings(arguments.config) if arguments.config else None
    path: Path = settings.state_dir / FILE_NAME if settings else arguments.store
    out: Path = arguments.out
    if not path.is_file():
        raise UserError(f"{path}: no store is there; `firedamp run` makes it")
    if any(given and out.resolve() == given.resolve() for given in (path, arguments.config)):
        raise UserError(f"--out: writing to {out} would destroy it")
    left_out: Counter[str] = Counter()
    try:
        reader = StoreReader(path)
    except STORE_ERRORS as error:
        raise UserError(f"{path}: {_explain(error)}") from None
    with closing(reader):
        if reader.empty:
            raise UserError(f"{path}: nothing has been stored yet")
        timezone = settings.timezone if settings else _stored_timezone(reader)
        start, end = _period(arguments, timezone)
        rows = (
            alarm_rows(reader, start, end)
            if arguments.events
            else reading_rows(reader, arguments.all, left_out, start, end)
        )
        failures: list[Exception] = []
        written = _save(_until_failure(rows, failures), out)

    summary = f"wrote {written} {'alarm changes' if arguments.events else 'readings'} to {out}"
    for word, moment in ("from", start), ("until", end):
        if isfinite(moment):
            summary += f", {word} {format_local(moment, timezone)}"
    if left_out:
        summary += "; left out " + ", ".join(f"{n} ({why})" for why, n in left_out.items())
    print(summary, file=sys.stderr)
    if failures:
        raise UserError(f"{path}: {_explain(failures[0])}; {out} holds what came before that")
    return 0


def _stored_timezone(reader: StoreReader) -> str | None:
    """A damaged snapshot must not stop an export, whose summary shows how the times were read."""
    try:
        timezone: str | None = (reader.state("snapshot")[1] or {}).get("timezone")
    except STORE_ERRORS:
        return None
    return timezone


def _period(arguments: argparse.Namespace, timezone: str | None) -> tuple[float, float]:
    start = -inf if arguments.start is None else typed_time("--from", arguments.start, timezone)
    end = inf if arguments.until is None else typed_time("--until", arguments.until, timezone)
    if start >= end:
        raise UserError(
            f"--from ({format_local(start, timezone)}) must be before --until "
            f"({format_local(end, timezone)}); a date alone is the midnight that begins it"
        )
    return start, end


def _until_failure(rows: Iterator[Row], failures: list[Exception]) -> Iterator[Row]:
    """What can be read of a damaged store is worth having."""
    try:
        yield from rows
    except STORE_ERRORS as error:
        failures.append(error)


def _save(rows: Iterator[Row], out: Path) -> int:
    if str(out) == "-":
        return _write(rows, sys.stdout)
    try:
        with out.open("w", encoding="utf-8", newline="") as file:
            return _write(rows, file)
    except OSError as error:
        raise UserError(f"{out}: {error.strerror}") from None


def _write(rows: Iterator[Row], file: TextIO) -> int:
    writer, written = csv.writer(file, lineterminator="\n"), -1
    for row in rows:
        writer.writerow(map(_cell, row))
        written += 1
    return written


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.

    >>> _cell("=1+1"), _cell("-350m level"), _cell(-0.02), _cell(True)
    ("'=1+1", "'-350m level", -0.02, 'true')
    """
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return str(value).lower() if isinstance(value, bool) else value


def _explain(error: Exception) -> str:
    if is_damage(error):
        return f"damaged, or not a store ({error})"
    return f"cannot be read ({error}); run this as the agent's user"
