"""`firedamp sample`: write a simulated table to try a recipe or a preset on."""

import argparse
import sys
from pathlib import Path

from firedamp.errors import UserError
from firedamp_trainer.demo.tables import SAMPLES, TUBES

TABLES = SAMPLES | TUBES
LABEL = "simulated"
"""In every row, so that the label survives copying, sorting and renaming."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=TABLES, metavar="NAME", help=", ".join(TABLES))
    parser.add_argument("--out", type=Path, metavar="CSV", help="default: standard output")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for another table")


def run(arguments: argparse.Namespace) -> int:
    if arguments.seed < 0:
        raise UserError("--seed must be 0 or more")
    sample, out = TABLES[arguments.name], arguments.out
    table = sample.table(arguments.seed)
    if out is None:
        sys.stdout.write(table.as_csv(source=LABEL))
        return 0
    if out.is_file() and out.stat().st_size and not _is_sample(out):
        raise UserError(f"{out} exists and is no simulated sample; choose another name")
    out.write_text(table.as_csv(source=LABEL), encoding="utf-8")
    print(f"{out}: {len(table):,} simulated rows; the target is {sample.target}")
    return 0


def _is_sample(path: Path) -> bool:
    """A sample may replace another, but never a mine's own export."""
    with path.open("rb") as file:
        file.readline()
        return all(line.rstrip().endswith(f",{LABEL}".encode()) for line in file)
