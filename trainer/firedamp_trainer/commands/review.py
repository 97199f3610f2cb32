"""`firedamp review`: what was really published, from a gateway's store or the surface's."""

import argparse
import sqlite3
import sys
import zlib
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firedamp.commands import stores
from firedamp.service.store.reader import STORE_ERRORS
from firedamp.surface.store.reader import SurfaceReader, is_surface_store
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.quality.exclusions import read_periods
from firedamp_trainer.history.read.files import errors_naming
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.history.table import ExcludedPeriod, History
from firedamp_trainer.reports.review import lines, write_json
from firedamp_trainer.reports.review_page import write_review
from firedamp_trainer.review.findings import review
from firedamp_trainer.review.gateway import read_gateway
from firedamp_trainer.review.record import Period
from firedamp_trainer.review.surface import read_surface


def configure(parser: argparse.ArgumentParser) -> None:
    stores.add_store_options(parser, "a gateway's store.db or the surface's watch.db, or a copy")
    add = parser.add_argument
    add("--timezone", metavar="ZONE", help="for typed and shown times (default: the mine's)")
    add(
        "--exclude",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="periods of calibration, listed as for train",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add("--out", type=Path, metavar="HTML", help="default: review.html, or none with --json")


def run(arguments: argparse.Namespace) -> int:
    path, timezone = stores.find_store(arguments)
    if arguments.timezone:
        timezone = zone_name(arguments.timezone)
    out = arguments.out or (None if arguments.json else Path("review.html"))
    check_outputs({"--out": out}, [path, arguments.config, *arguments.exclude])
    with stores.explaining(path, sqlite3.Error, zlib.error), ExitStack() as stack:
        if is_surface_store(path):
            surface = stack.enter_context(closing(SurfaceReader(path)))
            timezone = timezone or surface.state("timezone")
            asked = Period(*stores.typed_period(arguments, timezone))
            record = read_surface(surface, asked)
            names = [each.name for each in surface.sensors()]
        else:
            gateway = stack.enter_context(stores.open_store(path))
            spool = Path(stack.enter_context(TemporaryDirectory()))
            with stores.explaining(path, *STORE_ERRORS):
                snapshot = gateway.state("snapshot")[1]
                timezone = timezone or snapshot.get("timezone")
                asked = Period(*stores.typed_period(arguments, timezone))
                record = read_gateway(gateway, snapshot, asked, spool)
            names = [name for face in record.faces for name in face.sensors]
        found = review(record, asked, timezone, _excluded(arguments.exclude, names, timezone))
    if out:
        write_review(out, found, timezone)
        print(f"report: {out}", file=sys.stderr)
    if arguments.json:
        write_json(found, sys.stdout)
    else:
        print(*lines(found, timezone), sep="\n")
    return 0


def _excluded(
    paths: list[Path], sensors: Iterable[str], timezone: str | None
) -> list[ExcludedPeriod]:
    times, zone = np.array([-np.inf, np.inf]), timezone or "UTC"
    history = History(times, dict.fromkeys(sensors, times), timezone=zone)
    periods = []
    for path in paths:
        with errors_naming(path):
            periods += read_periods(path, history, (), ReadOptions(timezone=zone), [])
    return [each for each in periods if not each.checked]
