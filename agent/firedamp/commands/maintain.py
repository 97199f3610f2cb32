"""`firedamp maintain`: tell the running agent that a sensor is being calibrated."""

import argparse

from firedamp.commands.arguments import add_config_option, seconds_argument
from firedamp.errors import UserError
from firedamp.service.control import send_request
from firedamp.service.reload.last_good_config import running_settings
from firedamp.units import format_duration

MAX_SECONDS = 24 * 3600.0
"""A slip such as 30d for 30m would leave a sensor without warnings for a month."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sensor", metavar="SENSOR")
    span = parser.add_mutually_exclusive_group(required=True)
    span.add_argument(
        "--for",
        dest="seconds",
        type=seconds_argument,
        default=0.0,
        metavar="DURATION",
        help="such as 30m; at most 24h",
    )
    span.add_argument("--end", action="store_true", help="end it early")
    add_config_option(parser)


def run(arguments: argparse.Namespace) -> int:
    sensor, seconds = arguments.sensor, arguments.seconds
    if seconds > MAX_SECONDS:
        raise UserError(f"--for: at most {MAX_SECONDS / 3600:g}h; declare it again if it goes on")
    done = f"{sensor} is not in maintenance any more."
    if seconds:
        done = (
            f"{sensor} is in maintenance for {format_duration(seconds)}. Its readings enter no "
            "model; `exceeded` is still published, marked `maintenance`."
        )
    state_dir = running_settings(arguments.config).state_dir
    print(done + send_request(state_dir, maintain=sensor, seconds=seconds))
    return 0
