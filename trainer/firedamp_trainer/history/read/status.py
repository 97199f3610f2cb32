"""Status columns: which readings the file itself marks as no measurement.

A status is applied if both its sensor and its codes are known, and otherwise it is flagged.
"""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from string import digits

import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp_trainer.history import words
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.header import Body
from firedamp_trainer.history.read.labels import Labels
from firedamp_trainer.history.read.numbers import has_fractions, holds_codes
from firedamp_trainer.history.read.times.cells import mostly, sample_of
from firedamp_trainer.history.table import Notes

_OPC_GOOD = range(192, 220)  # in the low byte; the bytes above it are the vendor's
_OPC_UNDEFINED = {*range(128, 192), *range(196, 216)}
_OPC_UA_UNCERTAIN = 0x4000_0000  # the top two of 32 bits are 00 for good
_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}
_LAST_PART = re.compile(r"[ ._/:-][^\W\d_]+$")


def screen(
    body: Body, labels: Labels | None, options: ReadOptions, notes: Notes
) -> tuple[Body, pl.Series]:
    """Empty the cells that a status marks, and tell which rows lost a reading."""
    cells, marked = dict(body.cells), pl.repeat(False, len(body.lines), eager=True)
    doubted, settled = {}, []
    for name, columns in _status_columns(body, labels, options).items():
        status = body.cells[name]
        bad, understood = _bad_codes(name, status.drop_nulls(), options.good)
        if not understood or (bad and not columns):
            doubted[name] = columns or (labels and labels.values)
        elif columns:
            settled.append(columns)
            if any(isinstance(_code(cell), int) for cell in sample_of(status)):
                del cells[name]  # or it would be read as a sensor
                notes.read(f"{name!r} as the readings' status")
        if bad and columns:
            flagged = status.is_in(bad).fill_null(False)
            said = f"{counted(int(flagged.sum()), 'row')} in which {name!r} says"
            notes.skipped(f"the readings of {said} {words.quoted(bad, 3)}")
            cells |= {each: cells[each].set(flagged, None) for each in columns if each in cells}
            marked |= flagged
    for name, about in doubted.items():
        if about not in settled:
            notes.flag(_doubt(name, body.cells[name]))
    return replace(body, cells=cells), marked


def _status_columns(
    body: Body, labels: Labels | None, options: ReadOptions
) -> dict[str, list[str]]:
    """Each status column, with the columns that it speaks for: none if that cannot be told."""
    names = list(body.cells)
    values = labels.values if labels else names
    found = plain = words.find_names(options.quality_column, names)
    suspects = []
    if not found:
        coded = [
            n
            for n in names
            if values != [n]
            and holds_codes(body.cells[n])
            and not words.is_unit(body.units.get(n, ""))
        ]
        found = [name for name in coded if words.status_stems(name)]
        plain = [name for name in found if words.is_status(name)]
        if labels and "remark" in names:  # `firedamp export --all`
            plain.append("remark")
        if labels and not plain:
            suspects = [name for name in coded if _marks_a_few(name, body, labels)]
            plain = suspects if options.good and len(suspects) == 1 else []
    sensors = [name for name in values if name not in plain]
    subjects = {name: [] for name in suspects} if labels else _one_beside_each(plain, names)
    for name in found + plain:
        rates = _rates_readings(name, body.cells[name])
        if own := _named_by(name, sensors, rates):
            subjects[name] = own
        elif name in plain:
            # A quality is the whole row's, but a status may be one machine's.
            whole = rates or labels or options.good or options.quality_column or len(sensors) == 1
            subjects[name] = subjects.get(name) or (sensors if whole else [])
        elif rates:
            subjects[name] = []
    if options.good and not any(subjects.values()):
        raise UserError("--good needs a status column; name it with --quality-column")
    return subjects


def _marks_a_few(name: str, body: Body, labels: Labels) -> bool:
    """Whether a column mostly holds one code, and another in some of a sensor's rows."""
    sample = sample_of(body.cells[name])
    if (
        words.word(name) in words.REMARK
        or has_fractions(sample)
        or not mostly(sample == sample.mode()[0])
    ):
        return False
    pairs = pl.DataFrame({"sensor": labels.codes, "code": body.cells[name]}).drop_nulls().unique()
    return bool(pairs["sensor"].is_duplicated().any())


def _named_by(status: str, sensors: list[str], rates: bool) -> list[str]:
    """The column "CH4" for "CH4 status". A quality also finds a lone "CH4.PV" or "CH4_pct"."""
    stems = set(words.status_stems(status)) - {""}
    others = [name for name in sensors if name != status]
    found = [name for name in others if re.sub("valuey?$", "", words.word(name)) in stems]
    if rates and not found:
        found = [name for name in others if words.word(_LAST_PART.sub("", name)) in stems]
    return found if len(found) == 1 else []


def _one_beside_each(statuses: list[str], names: list[str]) -> dict[str, list[str]]:
    """Status columns of one name, if each stands after a sensor, or each before one."""
    if len(statuses) < 2 or len({words.word(name).rstrip(digits) for name in statuses}) > 1:
        return {}
    pairs = pairwise(names if names[0] in statuses else reversed(names))
    found = {name: [other] for name, other in pairs if name in statuses and other not in statuses}
    return found if len(found) == len(statuses) else {}


def _rates_readings(name: str, status: pl.Series) -> bool:
    """Whether a column says how good readings are, and not what a machine is doing."""
    return bool(words.QUALITY.search(words.word(name)) or status.str.contains("(?i)^good").any())


def _bad_codes(name: str, status: pl.Series, good: tuple[str, ...]) -> tuple[list[str], bool]:
    """The cells of a status column that mark a reading, and whether all others mean good.

    >>> _bad_codes("Quality", pl.Series(["192", "216", "24", "0"]), ())
    (['0', '24'], True)
    >>> _bad_codes("Status", pl.Series(["0", "1", "Bad"]), ())
    (['Bad'], False)
    """
    codes = {cell: _code(cell) for cell in status.unique().sort()}
    worded = [cell for cell in codes if re.match(words.NO_MEASUREMENT, cell)]
    if name == "remark":
        return worded, True
    numbers = {code for code in codes.values() if isinstance(code, int)}
    standard = _standard_bad_codes(words.word(name), numbers, status) if numbers else None
    given = {_code(code) for listed in good for code in listed.split(",")}
    if given and (standard is None or given & numbers):
        return [cell for cell, code in codes.items() if code not in given], True
    if standard is not None:
        return [cell for cell, code in codes.items() if code in standard] + worded, True
    # Numbers and letters differ by vendor, and so does a quality's second word for good.
    kept = {words.fold(cell) for cell in codes if cell not in worded}
    odd = r"(?!good|ok)" if words.QUALITY.search(words.word(name)) and len(kept) > 1 else "[a-z]$"
    return worded, not numbers and not any(re.match(odd, code) for code in kept)


def _standard_bad_codes(word: str, codes: set[int], status: pl.Series) -> set[int] | None:
    """The codes that are not good in OPC, in OPC UA or as a validity, if they fit one of these."""
    quality = words.QUALITY.search(word)
    # OPC UA's codes have their meaning in the upper 16 bits, and may be written with a sign.
    bad = {code for code in codes if code % 2**32 >= _OPC_UA_UNCERTAIN}
    if bad and all(abs(code) > 0xFFFF for code in codes - {0}):
        return bad
    if {code % 2**16 for code in codes} & {192, 216} and not codes & _OPC_UNDEFINED:
        bad = {code for code in codes if code < 0 or code % 256 not in _OPC_GOOD}
        # In a status word of a vendor's own, 192 is two bits that are seldom set.
        if quality or not mostly([_code(cell) in bad for cell in sample_of(status)]):
            return bad
    if codes & {-1, 0, 1}:
        if words.INVALIDITY.search(word):
            return codes - {0}
        if words.VALIDITY.search(word) or (quality and status[0].lower() in _TRUTH):
            return {0}
    return None


def _code(cell: str) -> int | str:
    """A code, however it is written.

    >>> [_code(cell) for cell in ("192", "1,92E+02", "0xC0", "TRUE", " Good")]
    [192, 192, 192, 1, 'good']
    """
    text = words.fold(cell).replace("16#", "0x")
    with suppress(ValueError, OverflowError):
        number = float.fromhex(text) if text.startswith("0x") else float(text.replace(",", "."))
        if number.is_integer():
            return int(number)
    return _TRUTH.get(text, text)


def _doubt(name: str, status: pl.Series) -> str:
    counts = status.drop_nulls().sort().alias("code").value_counts(sort=True)
    shown = ", ".join(f"{code[:20]!r} in {counted(n, 'row')}" for code, n in counts[:5].rows())
    return (
        f"{name!r} looks like a status ({shown}), but its meaning is not certain, so readings in "
        "doubt are kept; name the codes of a good reading with --good, and the column with "
        "--quality-column"
    )
