"""Read every sheet of every file, and name the file or sheet in each error and note."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from firedamp.errors import UserError
from firedamp_trainer.history.read.header import NoTableError
from firedamp_trainer.history.read.layout import Export, read_export
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.read.options import Earlier, ReadOptions
from firedamp_trainer.history.read.sheets import Sheet, read_sheets
from firedamp_trainer.history.read.times.dates import DateOrderError
from firedamp_trainer.history.table import Note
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
    notes: list[Note],
) -> list[Export]:
    read: dict[Path | Sheet, list[Export]] = {}
    ambiguous: dict[Path | Sheet, DateOrderError] = {}

    def read_file(path: Path | Sheet, options: ReadOptions) -> None:
        own: list[Note] = []
        with errors_naming(path):
            read[path] = _read_as_before(path, options, earlier, need_times, own)
        for note in own:  # notes that are the same for every file are shown once
            alike = len(files) == 1 or note.kind == "read"
            notes.append(note if alike else Note(note.kind, f"{tidy(path.name)}: {note.text}"))
        check_size(rows=sum(export.rows for exports in read.values() for export in exports))

    for path in files:
        try:
            read_file(path, options)
        except DateOrderError as error:
            ambiguous[path] = error
    # With a file for each day, the file of the 13th settles the date order for that of the 3rd.
    orders = {export.date_order for exports in read.values() for export in exports} - {None}
    for path, refusal in ambiguous.items():
        if len(orders) != 1:
            raise refusal
        read_file(path, replace(options, date_order=next(iter(orders))))
    return [export for path in dict.fromkeys(files) for export in read[path]]


def _read_as_before(
    path: Path | Sheet, options: ReadOptions, earlier: Earlier, need_times: bool, notes: list[Note]
) -> list[Export]:
    """Earlier options are for files of the earlier form: those in which they find its columns."""
    if (before := replace(earlier.options, **options.given())) != options:
        with suppress(UserError):
            exports = _read_file(path, before, need_times, own := list[Note]())
            if earlier.columns & {fold(each.name) for e in exports for each in e.sensors}:
                notes += own
                return exports
        notes.append(
            Note("skipped", "the model's options for the form of a file, which do not fit")
        )
    return _read_file(path, options, need_times, notes)


def _read_file(
    path: Path | Sheet, options: ReadOptions, need_times: bool, notes: list[Note]
) -> list[Export]:
    """Every sheet that holds a table. Beside one with times, one without is a summary."""
    sheets = [path] if isinstance(path, Sheet) else read_sheets(path, options, notes)
    if len(sheets) == 1:
        return [read_export(sheets[0], options, need_times, notes)]
    exports: list[tuple[Export, list[Note]]] = []
    reasons = {}
    for sheet in sheets:
        own: list[Note] = []
        try:
            exports.append((read_export(sheet, options, need_times, own), own))
        except NoTableError as error:
            reasons[sheet.name] = str(error)
        except UserError as error:
            raise type(error)(f"sheet {sheet.name!r}: {error} (--sheet reads one alone)") from None
    if not exports:
        told = [f"sheet {name!r}: {reason}" for name, reason in reasons.items()]
        raise UserError(*told or ["every sheet is hidden; name one with --sheet"])
    dated = [(export, own) for export, own in exports if export.dated]
    for export, own in dated or exports:
        notes.append(Note("read", f"the sheet {export.name!r}"))
        notes += [
            n if n.kind == "read" else Note(n.kind, f"{export.name!r}: {n.text}") for n in own
        ]
    kept = [export for export, _ in dated or exports]
    for name in [s.name for s in sheets if s.name not in [export.name for export in kept]]:
        notes.append(Note("skipped", f"the sheet {name!r}: {reasons.get(name, 'it has no times')}"))
    return kept
