"""Exports of the kinds that monitoring systems write. Each holds the readings of clean.csv."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history import ReadOptions, read_history
from rig.needs import real_data

EXPORTS = Path(__file__).with_name("exports")
SPECIAL = ("ambiguous-dates.csv", "clocks-go-back.csv")


def assert_clean(history, *start):
    first = datetime(*start, tzinfo=UTC).timestamp()
    assert history.times.tolist() == [first + 300 * row for row in range(36)]
    assert history.step_seconds == 300
    clean = np.loadtxt(EXPORTS / "clean.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert np.column_stack(list(history.columns.values())).tolist() == clean.tolist()


@pytest.mark.parametrize(
    "name", sorted(p.name for p in EXPORTS.glob("[a-z]*") if p.name not in SPECIAL)
)
def test_an_export_gives_what_the_clean_file_gives(name):
    assert_clean(read_history(EXPORTS / name), 2026, 3, 13, 22)


@pytest.mark.parametrize(
    "pattern",
    ["*.dat", "*.txt", "hmi-*", "influx-*", "quality-*", "[vz]*", "t*", "*-pm-*", "names-*"],
)
def test_the_sensors_keep_their_names_and_nothing_looks_wrong(pattern):
    histories = [read_history(path) for path in EXPORTS.glob(pattern)]
    assert {tuple(history.columns) for history in histories} == {("ch4", "air")}
    assert not [note for history in histories for note in history.notes if note.kind == "flag"]


def test_a_loggers_row_of_units_gives_the_units():
    units = read_history(EXPORTS / "logger-four-header-rows.dat").units
    assert units == {"ch4": "percent", "air": "meters/second"}


def test_chinese_names_are_read_and_the_title_and_footer_accounted_for():
    history = read_history(EXPORTS / "gbk-title-and-footer.csv")
    assert list(history.columns) == ["瓦斯浓度", "风速"]
    title, footer = (note.text for note in history.notes if note.kind == "skipped")
    assert "2 lines above" in title
    assert "line 42" in footer


def test_units_in_cells_become_the_columns_units():
    assert read_history(EXPORTS / "units-in-cells.csv").units == {"ch4": "%", "air": "m/s"}


def test_ambiguous_dates_are_refused_until_their_order_is_given():
    path = EXPORTS / "ambiguous-dates.csv"
    with pytest.raises(UserError, match=r"03/04/2026.*--date-order"):
        read_history(path)
    assert_clean(read_history(path, ReadOptions(date_order="dmy")), 2026, 4, 3, 10)
    assert_clean(read_history(path, ReadOptions(date_order="mdy")), 2026, 3, 4, 10)


def test_the_hour_that_comes_twice_is_unbroken_in_its_zone():
    history = read_history(EXPORTS / "clocks-go-back.csv", ReadOptions(timezone="Europe/Warsaw"))
    assert_clean(history, 2026, 10, 24, 23, 30)


def test_the_hour_that_comes_twice_is_flagged_without_a_zone():
    notes = read_history(EXPORTS / "clocks-go-back.csv").notes
    assert any(n.kind == "flag" and "--timezone" in n.text for n in notes)


def test_the_air_quality_table_reads_as_it_was_published():
    history = read_history(real_data("air-quality.csv"), ReadOptions(missing=("-200",)))
    co = history.column("CO(GT)")
    assert (len(history), history.step_seconds, len(history.columns)) == (9357, 3600, 13)
    assert np.isfinite(co).sum() == 7674
    assert np.nanmean(co) == pytest.approx(2.1527, abs=5e-5)
    assert history.dead_columns() == ["NMHC(GT)"]
