"""`firedamp watch`: show the whole mine from the surface broker, and keep the record."""

import argparse
from pathlib import Path
from typing import Any

from pydantic import ByteSize, TypeAdapter, ValidationError

from firedamp.commands.broker import add_broker_options, broker_config, mqtt_table
from firedamp.config.section import Zone
from firedamp.config.service import HttpConfig, StoreConfig
from firedamp.errors import UserError
from firedamp.service.mqtt.connection import read_password
from firedamp.surface.access import Access
from firedamp.surface.run import serve


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_broker_options(parser)
    add("--listen", default="127.0.0.1:9760", metavar="HOST:PORT", help="(default %(default)s)")
    add("--state-dir", type=Path, required=True, metavar="FOLDER", help="where the record is kept")
    add("--timezone", metavar="ZONE", help="the mine's, such as Asia/Shanghai (default: as sent)")
    add(
        "--operator-password-file",
        type=Path,
        metavar="FILE",
        help="what an operator gives to acknowledge; without it, only loopback takes that",
    )
    add(
        "--host-name",
        action="append",
        default=[],
        metavar="NAME",
        help="a dotted name by which browsers reach the page; may be repeated",
    )
    add("--max-size", default="2 GB", metavar="SIZE", help="of the store (default %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    http = _checked("--listen", HttpConfig, {"listen": arguments.listen})
    zone = _checked("--timezone", Zone | None, arguments.timezone)
    size: ByteSize = _checked("--max-size", StoreConfig, {"max_size": arguments.max_size}).max_size
    access = Access(
        http.address[0], _password(arguments.operator_password_file), arguments.host_name
    )
    serve(broker_config(mqtt_table(arguments)), http, access, arguments.state_dir, zone, size)
    return 0


def _checked(option: str, kind: Any, given: object) -> Any:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        said = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(f"{option}: {said}") from None


def _password(path: Path | None) -> str | None:
    if not path:
        return None
    password = read_password(path, "--operator-password-file").strip()
    if not 0 < len(password) <= 200 or "\n" in password:
        raise UserError(f"--operator-password-file: {path}: write one line of 1 to 200 characters")
    return password
