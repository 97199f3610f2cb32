"""Arguments that several subcommands share."""

import argparse
import threading
from pathlib import Path

from firedamp.units import parse_duration


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, required=True, metavar="FILE", help="the gateway's config"
    )


def seconds_argument(text: str) -> float:
    try:
        return min(parse_duration(text), threading.TIMEOUT_MAX)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
