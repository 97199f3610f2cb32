"""`firedamp run`: run the agent until it is told to stop."""

import argparse

from firedamp.commands.arguments import add_config_option
from firedamp.service.run import serve


def configure(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)


def run(arguments: argparse.Namespace) -> int:
    serve(arguments.config)
    return 0
