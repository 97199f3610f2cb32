"""Where the table stands in a file, and how its rows and columns are laid out."""

import random

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history.read.delimited import read_delimited
from firedamp_trainer.history.table import Notes

ROWS = ["2026-03-13 22:00,0.3,1.8", "2026-03-13 22:05,0.4,2.1", "2026-03-13 22:10,0.5,1.9"]
DATA = "\n".join(ROWS) + "\n"
CLEAN = "time,ch4,air\n" + DATA
COLUMNS = {"ch4": [0.3, 0.4, 0.5], "air": [1.8, 2.1, 1.9]}


def plain(history):
    return {name: values.tolist() for name, values in history.columns.items()}


def said(history, kind):
    return "\n".join(note.text for note in history.notes if note.kind == kind)


def long(header, row):
    cells = [
        (line.split(",")[0], name, values[i])
        for name, values in COLUMNS.items()
        for i, line in enumerate(ROWS)
    ]
    return "\n".join([header, *(row.format(t=t, n=n, v=v) for t, n, v in cells)])


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces after separators": CLEAN.replace(",", " , "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "byte-order mark before a quote": '\ufeff"time"' + CLEAN[4:],
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n,,\n  \n"),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "a title with a stray quote": 'Face 7, 12" duct\n\n' + CLEAN,
    "a title as wide as the table": "Mine,Face 7,Night shift\n" + CLEAN,
    "export details": "From,2026-03-13 22:00\nTo,2026-03-14 01:00\nRows,3\n" + CLEAN,
    "a date above the table": "2026-03-14 08:00\n" + CLEAN,
    "groups above the names": ",Gas,Ventilation\n" + CLEAN,
    "a name merged over two rows": "time,Face 7,\n,ch4,air\n" + DATA,
    "units below the names": "time,ch4,air\nUTC,%,m/s\n" + DATA,
    "limits below the names": "time,ch4,air\nalarm at,1.0,4.0\n" + DATA,
    "a logger's four header lines": "TOA5,face7,CR1000\nTIMESTAMP,ch4,air\nTS,%,m/s\n,Avg,Smp\n"
    + DATA,
    "each line in one cell": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "full-width commas": CLEAN.replace(",", "，"),
    "zeros after a power cut": CLEAN + "\0" * 200_000,
    "a date of printing": CLEAN + "2026-03-14 08:00,printed by admin\n",
    "a date of printing alone": CLEAN + "2026-03-14 08:00\n",
    "a footer": CLEAN + "Mean,0.4,1.93\n,1.2,5.8\nPrinted by admin\n",
    "a header on each page": CLEAN.replace(ROWS[1], "time,ch4,air\n" + ROWS[1]),
    "row numbers": ",time,ch4,air\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS)),
    "a column of remarks": "time,ch4,air,shift\n" + DATA.replace("\n", ",night\n"),
    "a time for each sensor": "ch4 time,ch4,air time,air\n"
    + "".join("{0},{1},{0},{2}\n".format(*row.split(",")) for row in ROWS),
    "one row a reading": long("Timestamp,TagName,Value,Quality", "{t},{n},{v},192"),
    "one row a reading, in other words": long("when,what,how much", "{t},{n},{v}"),
    "one row a reading, numbered": long("lp,czas,czujnik,wartość", "7,{t},{n},{v}"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_layout_gives_what_the_clean_file_gives(read, text):
    history = read(text)
    assert plain(history) == COLUMNS
    assert history.times.tolist() == [1773439200, 1773439500, 1773439800]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("time,ch4\n", "no rows"),
        ("time,state\n2026-03-13 22:00,ok\n", "no column holds numbers"),
        ("ch4,air\n0.3,1.8\n", "--time"),
        ("time,ch4\n22:00:00,0.3\n22:05:00,0.4\n", "no dates"),
        ("time,ch4,air\n" + DATA.replace(".", ","), "line 2.*decimal mark"),
        (CLEAN.replace("0.3", '"0.3'), "line 2.*quote"),
        (CLEAN + "time,air,ch4\n2026-03-13 22:15,1.8,0.3\n", "line 5.*another table"),
        ("from,to,ch4\n2026-03-13 22:00,2026-03-13 22:05,0.3\n", "'from', 'to'.*--time"),
        ("sensor,2026-03-13,2026-03-14,2026-03-15\nch4,1,2,3\n", "transpose"),
        ("time,ch4\n1.77344E+12,0.3\n1.77344E+12,0.4\n", "spreadsheet has rounded"),
        ("time,sensor,value\n1773439200,,0.3\n1773439200,,1.8\n", "'sensor' is empty"),
        ("time,tag,value,ms\n1773439200,,0.3,5\n1773439200,,1.8,5\n", "'tag' is empty"),
        ("<html><table><tr><td>0.3</td></tr></table></html>", "web page"),
        (
            "time ch4 air\n" + "2026-03-13T22:00 0.3 1.8\n" * 400 + "2026-03-13T22:05 2.1\n",
            "line 402",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Stężenie metanu,Prędkość powietrza", "cp1250"),
        ("上隅角甲烷,一氧化碳", "gbk"),
        ("甲烷,回风", "gbk"),
        ("T [°C],air", "cp1252"),
        ("Метан,Скорость", "cp1251"),
    ],
)
def test_names_are_read_in_their_usual_encoding(read, names, encoding):
    assert list(read(f"time,{names}\n{DATA}", saved_as=encoding).columns) == names.split(",")


@pytest.mark.parametrize("named", [None, "utf-16"])
def test_utf_16_is_read(read, named):
    assert plain(read(CLEAN, saved_as="utf-16", encoding=named)) == COLUMNS


@pytest.mark.parametrize("names", ["O₂ %,CH₄ [%]", "T [°C],→", "Q [m³/min],温度(℃)"])
def test_symbols_in_utf_8_are_not_taken_for_another_encoding(read, names):
    assert list(read(f"time,{names}\n{DATA}").columns) == names.split(",")


def test_valid_utf_8_is_never_misread(tmp_path):
    symbols = "°℃₂³→±µ‰Δ≤Ω№½×™éł温✓🔥§·–€øρT"
    pick, path = random.Random(1), tmp_path / "export.csv"
    for _ in range(100):
        names = ["".join(pick.choices(symbols, k=pick.randint(1, 8))) for _ in range(2)]
        path.write_text(f"time,{','.join(names)}\n{DATA}", encoding="utf-8")
        header = next(read_delimited(path, None, Notes())).row(0)
        assert [cell.strip() for cell in header] == ["1", "time", *names]


@pytest.mark.parametrize("encoding", ["ascii", "klingon"])
def test_a_wrong_encoding_is_refused(read, encoding):
    with pytest.raises(UserError, match=f"{encoding}.*--encoding"):
        read(f"time,stężenie,air\n{DATA}", encoding=encoding)


def test_sensors_may_be_known_by_numbers(read):
    assert list(read("time,101,102\n" + DATA).columns) == ["101", "102"]
    assert list(read("time,101,102\n1773439200,0.3,1.8\n1773439500,0.4,2\n").columns) == [
        "101",
        "102",
    ]


def test_a_file_with_no_header_loses_no_row(read):
    assert plain(read(DATA)) == {"column 2": COLUMNS["ch4"], "column 3": COLUMNS["air"]}


def test_the_header_row_can_be_named(read):
    text = "time,ch4,air\ntime,methane,speed\n" + DATA
    assert list(read(text).columns) == ["methane", "speed"]
    assert plain(read("Face 7\n" + CLEAN, header_row=2)) == COLUMNS


def test_groups_tell_equal_names_apart(read):
    assert list(read(",Corner,Return\ntime,CH4,CH4\n" + DATA).columns) == [
        "Corner CH4",
        "Return CH4",
    ]


def test_equal_names_are_both_kept(read):
    assert plain(read("time,ch4,ch4\n" + DATA)) == {
        "ch4": COLUMNS["ch4"],
        "ch4 (2)": COLUMNS["air"],
    }


def test_units_are_taken_from_names_and_from_their_own_row(read):
    assert read("time,CH4 [%],CO(GT)\n" + DATA).units == {"CH4 [%]": "%"}
    assert read("time,ch4,air\n,[%],[m/s]\n" + DATA).units == {"ch4": "%", "air": "m/s"}


def test_one_row_with_a_value_too_many_is_skipped_whole(read):
    history = read(CLEAN + "2026-03-13 22:15,0,6,2.0\n")
    assert plain(history) == COLUMNS
    assert "line 5" in said(history, "skipped")


def test_a_place_and_a_quantity_name_a_sensor_between_them(read):
    rows = [
        f"2026-03-13 22:0{m},{p},{q},{m}"
        for m in (1, 2)
        for p in ("corner", "return")
        for q in ("ch4", "co")
    ]
    history = read("\n".join(["time,place,gas,value", *rows]))
    assert list(history.columns) == ["corner ch4", "corner co", "return ch4", "return co"]
    assert len(history) == 2


def test_places_with_several_quantities_each_are_kept_apart(read):
    rows = [f"2026-03-13 22:0{m},{p},0.{m},{len(p)}" for m in (1, 2) for p in ("corner", "main")]
    history = read("\n".join(["time,place,ch4,co", *rows]))
    assert plain(history) == {
        "corner ch4": [0.1, 0.2], "corner co": [6, 6], "main ch4": [0.1, 0.2], "main co": [4, 4],
    }  # fmt: skip


def test_a_reading_that_the_system_marks_is_no_measurement_but_an_alarm_is(read):
    states = [("0.3", "正常"), ("2.0", "标校"), ("1.2", "报警"), ("0", "Bad")]
    rows = [f"2026-03-13 22:0{m},T1,{value},{state},%" for m, (value, state) in enumerate(states)]
    history = read("\n".join(["时间,测点,监测值,状态,单位", *rows]))
    np.testing.assert_equal(history.column("T1"), [0.3, 1.2])
    assert history.times.tolist() == [1773439200, 1773439320]
    assert history.units == {"T1": "%"}
    assert "2 rows" in said(history, "skipped")


def test_a_status_column_speaks_for_the_sensor_that_it_is_named_after(read):
    history = read("time,a,a status,b\n2026-03-13 22:00,1,Good,3\n2026-03-13 22:05,2,Bad,4\n")
    np.testing.assert_equal(history.columns, {"a": [1, np.nan], "b": [3, 4]})


def test_remarks_beside_one_sensors_values_name_no_sensors(read):
    rows = [f"2026-03-13 22:0{m},{m},{'ab'[m % 2]}" for m in range(4)]
    assert plain(read("\n".join(["time,value,comment", *rows]))) == {"value": [0, 1, 2, 3]}


def test_case_tells_sensors_apart_only_where_they_report_together(read):
    rows = [f"2026-03-13 22:0{m},{name},1" for m in range(3) for name in ("T", "t", "time")]
    assert list(read("\n".join(["time,sensor,value", *rows])).columns) == ["T", "t", "time"]
    rows = [f"2026-03-13 22:0{m},{name},1" for m, name in enumerate(["ch4", "CH4", "ch4"])]
    assert plain(read("\n".join(["time,sensor,value", *rows]))) == {"ch4": [1, 1, 1]}


def test_what_the_agent_exported_as_no_measurement_is_none(read):
    remarks = ["", "out of range", "maintenance", "calibrating", "undated"]
    rows = [f"2026-03-13T22:0{m}:00Z,ch4,2,{remark}" for m, remark in enumerate(remarks)]
    history = read("\n".join(["time,sensor,value,remark", *rows]))
    np.testing.assert_equal(history.column("ch4"), [2])


def test_names_guarded_against_spreadsheets_are_read_back(read):
    rows = [
        f"2026-03-13T22:00:00Z,{name},-1.5" for name in ("'-450 m", "'=x", "'quoted", "o'clock")
    ]
    assert list(read("\n".join(["time,sensor,value", *rows])).columns) == [
        "-450 m",
        "=x",
        "'quoted",
        "o'clock",
    ]


def test_control_characters_in_names_never_reach_a_terminal(read):
    assert list(read('time,"\x1b[31mch4\x07","air\nspeed"\n' + DATA).columns) == [
        "ch4",
        "air speed",
    ]


def test_a_table_without_times_keeps_its_order_and_loses_its_totals(read):
    text = "sample,day,co\n-,-,-\nA,3,20\nB,1,10\nC,3,20\nTotal,7,50\nChecked by J.\n"
    history = read(text, need_times=False)
    assert history.times is None
    assert plain(history) == {"day": [3, 1, 3], "co": [20, 10, 20]}
