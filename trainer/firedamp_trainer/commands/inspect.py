"""`firedamp inspect`: what a history holds and what looks wrong with it, or what a model is."""

import argparse
import json
import sys
import zipfile
from pathlib import Path

from firedamp.config.settings import load_settings
from firedamp.errors import UserError
from firedamp.models.file import read_model
from firedamp.text import counted
from firedamp.units import format_local
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.backtesting.learned import training_zone
from firedamp_trainer.commands.arguments import add_history_options, finite, read_from
from firedamp_trainer.history import ExcludedPeriod, History, Notes
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import write_periods
from firedamp_trainer.history.quality.low_spells import find_low_spells
from firedamp_trainer.history.read.numbers import code_values
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.history.words import find_names
from firedamp_trainer.reports.inspection import (
    describe_history,
    describe_model,
    history_table,
    model_text,
)
from firedamp_trainer.reports.page import render
from firedamp_trainer.training.configured import only_measurements

MOST_PLOTS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_options(parser, metavar="DATA|MODEL")
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--report", type=Path, metavar="FILE", help="write a page that plots heads that read low")
    add(
        "--calibrations",
        type=Path,
        metavar="FILE",
        help="where to list likely calibrations (default: NAME.calibrations.csv, in this folder)",
    )
    add = parser.add_argument_group("a config").add_argument
    add("--config", type=Path, metavar="FILE", help="read with this config's names and zone")
    add("--write-config", type=Path, metavar="FILE", help="write a config to train a face with")
    add("--target", metavar="A,B", help="the columns that it forecasts (default: the gases)")
    add("--limit", type=finite, metavar="X", help="their alarm limit (default: none)")


def run(arguments: argparse.Namespace) -> int:
    _check_options(arguments)
    settings = load_settings(arguments.config) if arguments.config else None
    if settings and arguments.timezone is None:
        arguments.timezone = settings.timezone
    if any(map(_is_model, arguments.data)):
        if arguments.write_config or arguments.report:
            raise UserError("--write-config and --report take a history, not a model")
        if len(arguments.data) > 1:
            raise UserError("inspect takes one model, or the files of one history")
        model = read_model(arguments.data[0])
        zone = zone_name(arguments.timezone) if arguments.timezone else training_zone(model)
        facts = describe_model(model)
        print(json.dumps(facts, indent=2) if arguments.json else model_text(model, zone))
        return 0

    history = read_from(arguments, need_times=False, settings=settings, verbose=False)
    periods = find_calibrations(history)
    listing = arguments.calibrations or Path(f"{arguments.data[0].stem}.calibrations.csv")
    notes = Notes(history.notes)
    if arguments.write_config:
        _write_config(arguments, history, notes)
    if periods or (arguments.calibrations and history.times is not None):
        notes.flag(_list_calibrations(periods, listing, history))
    spells, zone = list(find_low_spells(only_measurements(history), periods)), history.timezone
    for each in spells:
        when = f"from {format_local(each.start, zone)} to {format_local(each.end, zone)}"
        notes.flag(f"{each.sensor!r} {each.reason} {when}. {each.detail}")
    if arguments.report:
        longest = sorted(spells, key=lambda each: each.start - each.end)[:MOST_PLOTS]
        page = render("inspection.html", zone, title="Inspection", notes=notes, spells=longest)
        arguments.report.write_text(page, encoding="utf-8")
    facts = describe_history(history, periods, spells, notes)
    if arguments.json:
        print(*notes, sep="\n", file=sys.stderr)
        print(json.dumps(facts, indent=2))
    else:
        print(history_table(facts["columns"]), "", *notes, sep="\n")
    return 0


def _check_options(arguments: argparse.Namespace) -> None:
    path: Path | None = arguments.write_config
    if not path and (arguments.target or arguments.limit is not None):
        raise UserError("--target and --limit are for --write-config")
    if path and path.exists():
        raise UserError(f"--write-config {path}: it exists and may hold your edits; name another")
    outputs = {"--write-config": path, "--report": arguments.report}
    check_outputs(
        outputs,
        [arguments.calibrations, arguments.config, *arguments.data, *(arguments.exclude or ())],
    )


def _write_config(arguments: argparse.Namespace, history: History, notes: Notes) -> None:
    from firedamp_trainer.face.proposal import propose_config

    targets = find_names(arguments.target, history.columns) if arguments.target else []
    codes = code_values(arguments.missing or ())
    text = propose_config(history, targets, arguments.limit, codes, notes)
    arguments.write_config.write_text(text, encoding="utf-8")
    notes.flag(
        f"wrote {str(arguments.write_config)!r}; check it, then pass it to train as --config"
    )


def _is_model(path: Path) -> bool:
    if path.suffix.lower() == ".firedamp":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.tflite" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _list_calibrations(periods: list[ExcludedPeriod], path: Path, history: History) -> str:
    found = counted(len(periods), "likely calibration")
    try:
        write_periods(path, periods, history.timezone, history.require_times()[[0, -1]].tolist())
    except FileExistsError:
        return f"{found}; {str(path)!r} exists, and is left as it is"
    except OSError as error:
        advice = "name another with --calibrations"
        return f"{found}; cannot write {str(path)!r} ({error.strerror}): {advice}"
    if not periods:
        return f"no likely calibration; add any to {str(path)!r}, for --exclude"
    return f"{found}, listed in {str(path)!r}; check them, then pass it as --exclude"
