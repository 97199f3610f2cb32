"""What `export` and `review` share: which store to read, and which period of it.

`replay` takes its period in the same way.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from firedamp.errors import UserError
from firedamp.service.reload.last_good_config import running_settings
from firedamp.service.store.reader import FILE_NAME, STORE_ERRORS, StoreReader, is_damage
from firedamp.times import parse_time
from firedamp.units import format_local


def add_store_options(parser: argparse.ArgumentParser, other_stores: str) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--config", type=Path, metavar="FILE", help="the store of this gateway")
    source.add_argument("--store", type=Path, metavar="FILE", help=other_stores)
    add_period_options(parser)


def add_period_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="start",
        metavar="TIME",
        help="leave out what came before, such as '2026-03-13 22:00' in the mine's timezone",
    )
    parser.add_argument("--until", metavar="TIME", help="leave out all from this time on")


def find_store(arguments: argparse.Namespace) -> tuple[Path, str | None]:
    """Its path, and the config's timezone."""
    settings = running_settings(arguments.config) if arguments.config else None
    path: Path = settings.state_dir / FILE_NAME if settings else arguments.store
    if path.is_dir():
        raise UserError(f"{path}: that is a folder; name the store in it, such as {FILE_NAME}")
    if not path.is_file():
        raise UserError(f"{path}: no store is there; `firedamp run` makes it")
    return path, settings.timezone if settings else None


@contextmanager
def open_store(path: Path) -> Iterator[StoreReader]:
    with ExitStack() as stack:
        with explaining(path, *STORE_ERRORS):
            reader = stack.enter_context(closing(_reader(path, stack)))
        if reader.empty:
            raise UserError(
                f"{path}: nothing has been stored yet, or it was copied without {path.name}-wal"
            )
        yield reader


def _reader(path: Path, stack: ExitStack) -> StoreReader:
    """SQLite reads a write-ahead log through an index beside it, which a copy may have to make."""
    log, index = (path.with_name(path.name + end) for end in ("-wal", "-shm"))
    if index.exists() or os.access(path.parent, os.W_OK):
        return StoreReader(path)
    if not log.exists():
        return StoreReader(path, alone=True)
    folder = Path(stack.enter_context(TemporaryDirectory()))
    for file in path, log:
        shutil.copyfile(file, folder / file.name)
    return StoreReader(folder / path.name)


def stored_timezone(reader: StoreReader) -> str | None:
    """A damaged snapshot must not stop a command, whose output shows how the times were read."""
    try:
        timezone: str | None = (reader.state("snapshot")[1] or {}).get("timezone")
    except STORE_ERRORS:
        return None
    return timezone


def typed_period(arguments: argparse.Namespace, timezone: str | None) -> tuple[float, float]:
    start = -inf if arguments.start is None else parse_time(arguments.start, timezone, "--from")
    end = inf if arguments.until is None else parse_time(arguments.until, timezone, "--until")
    if start >= end:
        raise UserError(
            f"--from ({format_local(start, timezone)}) must be before --until "
            f"({format_local(end, timezone)}); a date alone is the midnight that begins it"
        )
    return start, end


@contextmanager
def explaining(path: Path, *errors: type[Exception], outcome: str = "") -> Iterator[None]:
    """Turn these errors of a store into a `UserError`."""
    try:
        yield
    except errors as error:
        why = f"cannot be read ({error}); run this as the agent's user"
        if is_damage(error):
            why = f"damaged, or not a store ({error}); copy one in use by sqlite3's VACUUM INTO"
        raise UserError(f"{path}: {why}{outcome}") from None
