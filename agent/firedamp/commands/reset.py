"""`firedamp reset`: make a forecast of the running agent forget what it has learned."""

import argparse

from firedamp.commands.arguments import add_config_option
from firedamp.service.control import send_request
from firedamp.service.reload.last_good_config import running_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("forecast", metavar="FORECAST")
    add_config_option(parser)


def run(arguments: argparse.Namespace) -> int:
    caveat = send_request(running_settings(arguments.config).state_dir, reset=arguments.forecast)
    print(f"{arguments.forecast} has forgotten what it learned on this gateway.{caveat}")
    return 0
