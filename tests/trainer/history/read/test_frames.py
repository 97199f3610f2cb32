"""A notebook's frames, read as files are."""

from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history import ReadOptions, read_history

CLEAN = Path(__file__).with_name("exports") / "clean.csv"
TIMES = [1773439200 + 300 * row for row in range(3)]
COLUMNS = {"ch4": [0.3, np.nan, 1.234], "air": [2, 3, 4]}


def wide(zone=None):
    index = pd.date_range("2026-03-13 22:00", periods=3, freq="5min", tz="UTC").tz_convert(zone)
    return pd.DataFrame(COLUMNS, index)


def assert_clean(history):
    assert history.times.tolist() == TIMES
    np.testing.assert_equal(history.columns, COLUMNS)


def long():
    return wide().rename_axis("time").reset_index().melt("time", var_name="sensor")


FRAMES = {
    "an index of times": wide(),
    "a column of times, and rows out of order": wide().reset_index(names="when").iloc[::-1],
    "nullable types": wide().convert_dtypes(),
    "single precision": wide().astype("float32"),
    "one row a reading": long().astype({"sensor": "category"}),
    "an index of times and sensors": long().set_index(["time", "sensor"]),
    "two frames": [wide()[:1], wide()[1:]],
    "an unnamed index of times as text": wide().set_axis(list(wide().index.astype(str))),
    "an unnamed index of epoch seconds": wide().set_axis(TIMES),
    "row numbers with gaps": wide().reset_index(names="time").set_axis([4, 90, 17]),
    "lazy polars": pl.LazyFrame({"time": TIMES} | COLUMNS),
    "polars": pl.DataFrame({"time": TIMES} | COLUMNS),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_frame_gives_its_readings(frame):
    assert_clean(read_history(frame))


@pytest.mark.parametrize(
    ("zone", "known_as"),
    [
        (None, None),
        ("Asia/Shanghai", "Asia/Shanghai"),
        (timezone(timedelta(hours=8)), "Etc/GMT-8"),
        (timezone(timedelta(hours=5.5)), "UTC"),
    ],
)
def test_a_frame_brings_its_zone(zone, known_as):
    assert_clean(history := read_history(wide(zone)))
    assert history.timezone == known_as


def test_options_apply_to_a_frame_and_are_kept():
    options = ReadOptions(timezone="Asia/Shanghai", missing=("-200",))
    history = read_history(wide("Asia/Shanghai").tz_localize(None).fillna(-200), options)
    assert_clean(history)
    assert history.options == options


def test_a_historys_frame_reads_back():
    frame = read_history(wide("Europe/Warsaw")).frame
    assert frame.schema["time"] == pl.Datetime("ms", "Europe/Warsaw")
    assert frame["ch4"].to_list() == [0.3, None, 1.234]
    assert_clean(again := read_history(frame))
    assert again.timezone == "Europe/Warsaw"


def test_a_table_without_times_has_none_in_its_frame():
    assert read_history(pd.DataFrame(COLUMNS), need_times=False).frame.columns == list(COLUMNS)


def test_a_history_shows_its_summary_and_notes():
    first, *notes = repr(read_history(str(CLEAN))).splitlines()
    assert first.startswith("History of 36 rows of 2 columns, 2026-03-13")
    assert "read: the time from 'time'" in notes


@pytest.mark.parametrize(
    ("data", "cause"),
    [([], "no file"), (3, "not int"), (pl.DataFrame(), "frame 1"), (wide()[:0], "no rows")],
)
def test_what_holds_no_history_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        read_history(data)
