"""`firedamp review`: what was really published, from a gateway's store or the surface's."""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from firedamp.commands import stores
from firedamp.errors import UserError
from firedamp.service.store.reader import STORE_ERRORS
from firedamp.surface.store.reader import SurfaceReader, is_surface_store
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.reports.review import figures, lines
from firedamp_trainer.reports.review_page import write_review
from firedamp_trainer.review.findings import review
from firedamp_trainer.review.gateway import read_gateway
from firedamp_trainer.review.record import Period
from firedamp_trainer.review.surface import read_surface


def configure(parser: argparse.ArgumentParser) -> None:
    stores.add_store_options(parser, "a gateway's store.db or the surface's watch.db, or a copy")
    add = parser.add_argument
    add("--timezone", metavar="ZONE", help="for typed and shown times (default: the mine's)")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--out", type=Path, metavar="HTML", help="default: review.html, or none with --json")


def run(arguments: argparse.Namespace) -> int:
    path, timezone = stores.find_store(arguments)
    if arguments.timezone:
        timezone = zone_name(arguments.timezone)
    out = arguments.out or (None if arguments.json else Path("review.html"))
    check_outputs({"--out": out}, [path, arguments.config])
    if is_surface_store(path):
        with closing(SurfaceReader(path)) as surface:
            timezone = timezone or surface.timezone
            asked = Period(*stores.typed_period(arguments, timezone))
            record = read_surface(surface, asked)
    else:
        with stores.open_store(path) as gateway:
            try:
                snapshot = gateway.state("snapshot")[1]
                timezone = timezone or snapshot.get("timezone")
                asked = Period(*stores.typed_period(arguments, timezone))
                record = read_gateway(gateway, snapshot, asked)
            except STORE_ERRORS as error:
                raise UserError(f"{path}: {stores.explain(error)}") from None
    if not record.faces:
        raise UserError(f"{path}: nothing has been stored yet")

    found = review(record, asked, timezone)
    if out:
        write_review(out, found, timezone)
        print(f"report: {out}", file=sys.stderr)
    print(json.dumps(figures(found)) if arguments.json else "\n".join(lines(found, timezone)))
    return 0
