"""Excel and Parquet, and the limits on a file's size."""

import gzip
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from firedamp.errors import UserError
from firedamp_trainer.history import ReadOptions, read_history
from firedamp_trainer.history.read import limits

MOMENTS = [datetime.fromisoformat("2026-03-13 22:00") + timedelta(minutes=5 * n) for n in range(4)]
TIMES = [1773439200, 1773439500, 1773439800, 1773440100]
CH4 = [0.3, 1.234, 0.5, 0.25]
TABLE = [["time", "ch4"], *zip(MOMENTS, CH4, strict=True)]


def workbook(path, sheets, **options):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm", **options}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def assert_clean(history):
    assert history.times.tolist() == TIMES
    np.testing.assert_equal(history.columns, {"ch4": CH4})


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbook_with_a_title_and_notes_gives_its_table(tmp_path, date_1904):
    rows = [["Face 7"], [], *([None, *row] for row in TABLE), [None, "Max", 1.234]]
    sheets = {"Read me": [["Face 7"], ["Exported on 2026-03-14"]], "Data": rows, "Empty": []}
    history = read_history(workbook(tmp_path / "a.xlsx", sheets, date_1904=date_1904))
    assert_clean(history)
    assert any("Read me" in note.text for note in history.notes if note.kind == "skipped")


@pytest.mark.parametrize(
    ("style", "share"),
    [(10, 0.01), ("0.000%", 0.01), ('0.000" %"', 1), (r"0.000\%", 1), ("0.0_%", 1)],
)
def test_a_percentage_is_read_as_the_workbook_shows_it(tmp_path, style, share):
    options = {"default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", options) as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": style})
        sheet.write_column(0, 0, ["time", *MOMENTS])
        sheet.write_column(0, 1, ["ch4", *(share * value for value in CH4)], shown)
        sheet.write_formula(4, 1, "=B4/2", shown, share * CH4[3])
    assert_clean(read_history(path))


def test_a_workbook_may_keep_date_and_time_apart(tmp_path):
    rows = [["date", "time", "ch4"], *([m.date(), m.time(), value] for m, value in TABLE[1:])]
    assert_clean(read_history(workbook(tmp_path / "a.xlsx", {"Data": rows})))


def test_numbers_that_a_workbook_holds_as_text_follow_its_decimal_mark(tmp_path):
    rows = [["time", "ch4", "flow"], [MOMENTS[0], "0,3", "1.200"], [MOMENTS[1], "0,4", "1.213"]]
    history = read_history(workbook(tmp_path / "a.xlsx", {"Data": rows}))
    np.testing.assert_equal(history.columns, {"ch4": [0.3, 0.4], "flow": [1200, 1213]})


def test_sheets_join_up_unless_one_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Early": TABLE[:3], "Late": [TABLE[0], *TABLE[3:]]})
    assert_clean(read_history(path))
    assert read_history(path, ReadOptions(sheet="late")).times.tolist() == TIMES[2:]
    with pytest.raises(UserError, match="'Early', 'Late'"):
        read_history(path, ReadOptions(sheet="March"))


def test_parquet_keeps_its_zone_and_its_numbers(tmp_path):
    local = [datetime.fromtimestamp(time, ZoneInfo("Asia/Shanghai")) for time in TIMES]
    frame = pl.DataFrame(
        {"ch4": pl.Series(CH4, dtype=pl.Float32), "time": local, "tags": [[1]] * 4}
    )
    frame.write_parquet(path := tmp_path / "face [7].parquet")
    assert_clean(read_history(path))


def test_text_that_is_called_xls_is_read_as_text(tmp_path):
    path = tmp_path / "export.XLS"
    path.write_text("\n".join(f"{time}\t{value}" for time, value in TABLE))
    assert_clean(read_history(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04 cut off", "workbook"),
        (b"\xd0\xcf\x11\xe0 cut off", "workbook"),
        (b"PAR1 cut off", "damaged"),
        (gzip.compress(b"time,ch4", mtime=0), "unpack"),
        (None, "No such file"),
    ],
)
def test_a_broken_file_is_named(tmp_path, content, message):
    path = tmp_path / "export.xlsx"
    if content:
        path.write_bytes(content)
    with pytest.raises(UserError, match=rf"export\.xlsx: .*{message}"):
        read_history(path)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(UserError, match="2,000,000,001 bytes"):
        read_history(path)


def test_too_many_rows_or_columns_are_refused(read):
    with pytest.raises(UserError, match="20,000,001 rows"):
        read("\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(UserError, match="2,001 columns"):
        read("time" + ",x" * 2000 + "\n1773439200" + ",1" * 2000)
    with pytest.raises(UserError, match="2,001 columns"):
        read("time,sensor,value\n" + "".join(f"1773439200,s{n},1\n" for n in range(2001)))


def test_one_far_cell_in_a_workbook_is_refused_before_it_takes_memory(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "time")
        sheet.write(1_000_000, 1_000, 1)
    with pytest.raises(UserError, match="cells"):
        read_history(path)
