"""Load a history: read its files, set the excluded periods aside, and flag what looks wrong."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from math import inf, nextafter

from firedamp.config import Face
from firedamp.errors import UserError
from firedamp_trainer.history.names import aliases_of, rename, with_sensors
from firedamp_trainer.history.options import Earlier, ReadOptions
from firedamp_trainer.history.quality.exclusions import exclude, read_periods
from firedamp_trainer.history.quality.flags import flags
from firedamp_trainer.history.read.files import errors_naming, read_files
from firedamp_trainer.history.read.frames import opened
from firedamp_trainer.history.read.layout import Export
from firedamp_trainer.history.read.merge import merge
from firedamp_trainer.history.read.sheets import Sheet
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.history.table import ExcludedPeriod, History, Note, Notes
from firedamp_trainer.history.words import find_names, fold


def read_history(
    data: object,
    options: ReadOptions | None = None,
    *,
    need_times: bool = True,
    face: Face | None = None,
    earlier: Earlier = Earlier(),  # noqa: B008
) -> History:
    """Read one or more paths or frames as a history, with one column for each sensor of `face`."""
    sources = data if isinstance(data, list | tuple) else [data]
    if not (files := [opened(each, f"frame {number}") for number, each in enumerate(sources, 1)]):
        raise UserError("there is no file to read")
    options = options or ReadOptions()
    if options.timezone is not None:
        options = replace(options, timezone=zone_name(options.timezone))
    kept = {k: v for k, v in earlier.options.given().items() if k not in options.given()}
    listed = ", ".join(f"--{key.replace('_', '-')}" for key in kept)
    notes = Notes([Note("read", f"with the model's {listed}")] if kept else [])
    # These two are true of the sensors, whatever file their readings are in.
    whole = replace(options, **kept)
    options = replace(options, missing=whole.missing, on_change=whole.on_change)
    face = face or Face()
    aliases = aliases_of(face)
    exports = read_files(files, options, earlier, need_times, notes)
    for export in exports:
        rename(export, aliases, notes)
    history = with_sensors(merge(exports, notes, options.timezone, aliases), face, aliases)

    _flag_apart(exports, history, notes)
    if history.times is not None and not options.time_unit:
        kept_in = next((file.zone for file in files if isinstance(file, Sheet)), None) or "UTC"
        zone = options.timezone or (kept_in if all(export.zoned for export in exports) else None)
        history = replace(history, timezone=zone)
        if zone is None:
            notes.read(
                "times with no zone as UTC; pass --timezone, and a model can use the time of day"
            )
    held = [name for name in options.on_change if "on_change" not in kept or history.has(name)]
    unsettled = tuple(dict.fromkeys(text for export in exports for text in export.unsettled))
    history = replace(history, on_change=_on_change(held, history), unsettled=unsettled)
    periods = _declared_elsewhere(exports, history)
    named = {fold(name) for export in exports for name in export.names}
    for path in options.exclude:
        with errors_naming(path):
            periods += read_periods(path, history, named, options, notes)
    if periods or options.exclude:
        history = exclude(history, periods)
    notes[:] = Note("read", history.summary()), *notes, *history.notes
    notes += [Note("flag", text) for text in (*unsettled, *flags(history))]
    notes.sort(key=lambda note: ("read", "skipped", "flag").index(note.kind))
    return replace(history, notes=tuple(dict.fromkeys(notes)), options=whole)


def _flag_apart(exports: list[Export], history: History, notes: Notes) -> None:
    """Where one file's columns end and another's begin, they may be the same sensors."""
    tables = [(each.name, {fold(sensor.name) for sensor in each.sensors}) for each in exports]
    dead = set(map(fold, history.dead_columns())) if len(tables) > 1 else set()
    for (one, ours), (other, theirs) in permutations(tables, 2):
        if ours <= dead and not theirs <= dead and not ours & theirs:
            notes.flag(
                f"{one!r} and {other!r} share no column; if they have other names for the "
                "same sensors, pass a --config that gives each its `column`"
            )
            return


def _declared_elsewhere(exports: list[Export], history: History) -> list[ExcludedPeriod]:
    """The calibrations that one file marks, and of which another still has the readings."""
    periods = []
    for period in (period for export in exports for period in export.calibrations):
        if period.column and history.has(period.column):
            column = history.resolve(period.column)
            rows = history.since(period.start).before(nextafter(period.end, inf))
            if not rows.is_silent(column):
                periods.append(replace(period, column=column))
    return periods


def _on_change(listed: Sequence[str], history: History) -> frozenset[str]:
    if any(fold(names) == "all" for names in listed):
        return frozenset(history.columns)
    known = dict.fromkeys([*history.columns, *history.aliases])
    named = (name for names in listed for name in find_names(names, known))
    return history.on_change.union(map(history.resolve, named))
