"""`firedamp reset`: make the running agent forget what it has learned of a forecast or a clock."""

import argparse

from firedamp.commands.arguments import add_config_option
from firedamp.service.control import send_request
from firedamp.service.reload.last_good_config import running_settings


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("forecast", metavar="FORECAST", nargs="?")
    what.add_argument(
        "--clock",
        metavar="SENSOR",
        help="its clock was set back; first make sure that it is not sending a backlog",
    )
    add_config_option(parser)


def run(arguments: argparse.Namespace) -> int:
    state_dir, sensor = running_settings(arguments.config).state_dir, arguments.clock
    caveat = send_request(state_dir, reset=arguments.forecast, clock=sensor)
    done = f"{arguments.forecast} has forgotten what it learned on this gateway."
    if sensor:
        done = f"{sensor} can be clear once its timestamps have kept pace again."
    print(done + caveat)
    return 0
