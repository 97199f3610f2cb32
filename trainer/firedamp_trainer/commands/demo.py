"""`firedamp demo`: simulate two faces and a goaf, train on one, and watch the real agents warn."""

import argparse
import math
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from firedamp.errors import UserError
from firedamp_trainer.demo.show import show

MAX_SPEED = 600


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--seconds",
        type=float,
        default=math.inf,
        metavar="N",
        help="stop this long after the pages are up (default: at Ctrl-C)",
    )
    add("--speed", type=float, default=20, metavar="X", help="times real time (default: 20)")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.seconds > 0:
        raise UserError("--seconds must be above 0")
    if not 1 <= arguments.speed <= MAX_SPEED:
        raise UserError(f"--speed must be from 1 to {MAX_SPEED}")
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    with TemporaryDirectory(prefix="firedamp-demo-") as folder, suppress(KeyboardInterrupt):
        show(Path(folder), arguments.speed, arguments.seconds)
    print("\nThe demo is over, and its simulated data is removed.")
    return 0
