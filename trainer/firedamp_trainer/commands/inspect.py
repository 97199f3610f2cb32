"""`firedamp inspect`: what a history holds and what looks wrong with it, or what a model is."""

import argparse
import json
import sys
import zipfile
from pathlib import Path

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp_trainer.commands.arguments import add_history_options, read_options
from firedamp_trainer.history import read_history
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import write_periods
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.history.table import ExcludedPeriod, Note
from firedamp_trainer.reports.inspection import (
    describe_history,
    describe_model,
    history_table,
    model_text,
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_options(parser, metavar="DATA|MODEL")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--calibrations",
        type=Path,
        metavar="FILE",
        help="where to list likely calibrations (default: NAME.calibrations.csv, in this folder)",
    )


def run(arguments: argparse.Namespace) -> int:
    if any(map(_is_model, arguments.data)):
        if len(arguments.data) > 1:
            raise UserError("inspect takes one model, or the files of one history")
        from firedamp.models.file import read_model  # loads LiteRT

        model = read_model(arguments.data[0])
        zone = zone_name(arguments.timezone) if arguments.timezone else model.spec.timezone
        facts = describe_model(model)
        print(json.dumps(facts, indent=2) if arguments.json else model_text(model, zone))
        return 0

    history = read_history(arguments.data, read_options(arguments), need_times=False)
    periods = find_calibrations(history)
    listing = arguments.calibrations or Path(f"{arguments.data[0].stem}.calibrations.csv")
    notes = list(history.notes)
    if periods or arguments.calibrations:
        notes.append(_list_calibrations(periods, listing, history.timezone))
    facts = describe_history(history, periods, notes)
    if arguments.json:
        print(*notes, sep="\n", file=sys.stderr)
        print(json.dumps(facts, indent=2))
    else:
        print(history_table(facts["columns"]), "", *notes, sep="\n")
    return 0


def _is_model(path: Path) -> bool:
    if path.suffix.lower() == ".firedamp":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.tflite" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _list_calibrations(periods: list[ExcludedPeriod], path: Path, timezone: str | None) -> Note:
    found = counted(len(periods), "likely calibration")
    try:
        write_periods(path, periods, timezone)
    except FileExistsError:
        return Note("flag", f"{found}; {str(path)!r} exists, and is left as it is")
    except OSError as error:
        advice = "name another with --calibrations"
        return Note("flag", f"{found}; cannot write {str(path)!r} ({error.strerror}): {advice}")
    return Note("flag", f"{found}, listed in {str(path)!r}; check them, then pass it as --exclude")
