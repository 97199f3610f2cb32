"""The `firedamp` command. Each subcommand is a module that is imported only when chosen."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from firedamp import __version__
from firedamp.errors import UserError

COMMANDS = {
    "run": ("firedamp.commands.run", "run the agent"),
    "watch": ("firedamp.commands.watch", "at the surface: show every face, and keep the record"),
    "discover": ("firedamp.commands.discover", "listen to a broker, then print a config"),
    "check": ("firedamp.commands.check", "find every problem with a config"),
    "export": ("firedamp.commands.export", "write the stored readings or alarm changes"),
    "maintain": ("firedamp.commands.maintain", "declare a calibration"),
    "reset": (
        "firedamp.commands.reset",
        "make the agent forget what a forecast learned, or a clock",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Chinese name on an ASCII terminal
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except UserError as error:
        problem = str(error)
    except BrokenPipeError:  # as in `firedamp inspect ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.filename is None:
            raise
        problem = f"{error.filename}: {error.strerror}"
    except KeyboardInterrupt:
        return 130
    print("firedamp:", " ".join(problem.splitlines()), file=sys.stderr)
    return 2


def _dispatch(argv: list[str]) -> int:
    chosen = argv[0] if argv else None
    commands = COMMANDS if chosen in COMMANDS else _added_commands() | COMMANDS
    parser = _Parser(prog="firedamp", description="Forecasts mine gas. It only advises.")
    parser.add_argument("--version", action="version", version=f"firedamp {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, summary) in commands.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = _import_command(name, module_name)
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    status: int = arguments.run(arguments)
    return status


def _added_commands() -> dict[str, tuple[str, str]]:
    from importlib.metadata import entry_points  # slow, and the agent's own commands need none

    tables = [point.load() for point in entry_points(group="firedamp.commands")]
    return {name: command for table in tables for name, command in table.items()}


def _import_command(name: str, module_name: str) -> ModuleType:
    if module := sys.modules.get(module_name):
        return module
    # Modules last as long as the process. Searching them for garbage took a third of a start.
    gc.disable()
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        if name in COMMANDS:
            raise
        raise UserError(
            f"`{name}` needs the trainer ({error.name} is missing): "
            'in firedamp\'s folder, run pip install ".[train]"'
        ) from None
    finally:
        gc.freeze()
        gc.enable()
