"""`firedamp check`: every problem with a config at once, each with its fix."""

import argparse

from firedamp.commands.arguments import add_config_option, seconds_argument
from firedamp.commission.diagnosis import Findings, diagnose
from firedamp.errors import UserError
from firedamp.text import counted


def configure(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "--listen",
        type=seconds_argument,
        metavar="SECONDS",
        help="also listen for this long, and show what each sensor delivers",
    )


def run(arguments: argparse.Namespace) -> int:
    findings = Findings()
    diagnose(arguments.config, arguments.listen, findings)
    if findings.problems:
        raise UserError(f"{counted(findings.problems, 'problem')} with {arguments.config}")
    print("No problems.")
    return 0
