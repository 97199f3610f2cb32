"""Read every sheet of every file, and name the file or sheet in each error and note."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from firedamp.errors import UserError
from firedamp_trainer.history.options import Earlier, ReadOptions
from firedamp_trainer.history.read.header import NoTableError
from firedamp_trainer.history.read.layout import Export, read_export
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.read.sheets import Sheet, read_sheets
from firedamp_trainer.history.read.times.dates import DateOrderError
from firedamp_trainer.history.table import Note, Notes
from firedamp_trainer.history.words import fold, tidy


@contextmanager
def errors_naming(path: Path | Sheet) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        name = path.name if isinstance(path, Sheet) else tidy(str(path))
        raise type(error)(f"{name}: {error}") from None


def read_files(
    files: list[Path | Sheet],
    options: ReadOptions,
    earlier: Earlier,
    need_times: bool,
    notes: Notes,
) -> list[Export]:
    read: dict[Path | Sheet, list[Export]] = {path: [] for path in files}

    def take(path: Path | Sheet, options: ReadOptions) -> None:
        with errors_naming(path):
            read[path] = _read_as_before(path, options, earlier, need_times)
        check_size(rows=sum(export.rows for export in chain(*read.values())))

    for path in read:
        with suppress(DateOrderError):
            take(path, options)
    # With a file for each day, the file of the 13th settles the date order for that of the 3rd.
    if len(orders := {export.date_order for export in chain(*read.values())} - {None}) == 1:
        options = replace(options, date_order=orders.pop())
    for path in read:
        if not read[path]:
            take(path, options)
        for export in read[path]:
            where = f"{tidy(path.name)}: " * (len(files) > 1)
            where += f"{export.name!r}: " * (len(read[path]) > 1)
            # Notes that are the same for every file are shown once.
            notes += [n if n.kind == "read" else Note(n.kind, where + n.text) for n in export.notes]
    return list(chain(*read.values()))


def _read_as_before(
    path: Path | Sheet, options: ReadOptions, earlier: Earlier, need_times: bool
) -> list[Export]:
    """Earlier options are for files of the earlier form: those in which they find its columns.

    One that names a column shows by itself whether it fits. One that says how a file is spelled
    would misread another file without a word, so it is used only where the file needs it.
    """
    named = replace(earlier.options, decimal=None, date_order=None, encoding=None, header_row=None)
    attempts = [replace(each, **options.given()) for each in (named, earlier.options)]
    if attempts[-1] == options:
        return _read_file(path, options, need_times)
    for attempt in dict.fromkeys(attempts):
        with suppress(UserError):
            exports = _read_file(path, attempt, need_times)
            if earlier.columns & {fold(each.name) for e in exports for each in e.sensors}:
                return exports
    exports = _read_file(path, options, need_times)
    exports[0].notes.skipped("the model's options for the form of a file, which do not fit")
    return exports


def _read_file(path: Path | Sheet, options: ReadOptions, need_times: bool) -> list[Export]:
    """Every sheet that holds a table. Beside one with times, one without is a summary."""
    notes = Notes()
    sheets = [path] if isinstance(path, Sheet) else read_sheets(path, options, notes)
    exports, reasons = [], {}
    for sheet in sheets:
        try:
            exports.append(read_export(sheet, options, need_times))
        except UserError as error:
            if len(sheets) == 1:
                raise
            reasons[sheet.name] = told = f"sheet {sheet.name!r}: {error}"
            if not isinstance(error, NoTableError):
                raise type(error)(f"{told} (--sheet reads one alone)") from None
    if not exports:
        raise UserError(*reasons.values() or ["every sheet is hidden; name one with --sheet"])
    kept = {each.name: each for each in [e for e in exports if e.dated] or exports}
    for sheet in sheets:
        if sheet.name not in kept:
            notes.skipped(reasons.get(sheet.name, f"sheet {sheet.name!r}: it has no times"))
        elif len(sheets) > 1:
            notes.read(f"the sheet {sheet.name!r}")
    exports = list(kept.values())
    exports[0].notes[:0] = notes
    return exports
