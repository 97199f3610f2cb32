from dataclasses import replace

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history import ExcludedPeriod, History, ReadOptions, read_history
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import write_periods
from rig.needs import real_data

START = 1773439200
TEXT = "time,=ch4,air\n" + "".join(f"{START + 60 * row},{row},2\n" for row in range(5))


def head(step_seconds, event, scale=1.0):
    """Two calm days of one sensor, with `event` (of minutes) added after the first."""
    times = np.arange(0, 2 * 86400, step_seconds, dtype=float)
    calm = np.random.default_rng(0).normal(0.2, 0.01, len(times))
    return History(times, {"ch4": scale * (calm + event((times - 86400) / 60))}, step_seconds)


@pytest.mark.parametrize(("step_seconds", "scale"), [(5, 1), (120, 1), (30, 10_000)])
def test_a_few_minutes_of_test_gas_are_found_at_any_rate_and_in_any_unit(step_seconds, scale):
    history = head(step_seconds, lambda m: np.interp(m, [0, 0.5, 4, 4.5], [0, 1.8, 1.8, 0]), scale)
    [found] = find_calibrations(history)
    assert found.start == 86400 + step_seconds
    assert 86400 + 240 <= found.end <= 86400 + 270


@pytest.mark.parametrize(
    "event",
    [
        lambda m: 0 * m,
        lambda m: 1.8 * (m > 0) * np.exp(-np.abs(m) / 4),
        lambda m: np.interp(m, [0, 15, 30], [0, 1.8, 0]),
        lambda m: 1.8 * ((m > 0) & (m < 60)),
    ],
    ids=["calm", "an outburst that clears", "a slow rise", "an hour's stopped fan"],
)
def test_real_gas_is_not_taken_for_a_calibration(event):
    assert find_calibrations(head(30, event)) == []


def test_a_sensor_that_peaks_all_day_has_no_calibrations():
    assert find_calibrations(head(30, lambda m: 1.8 * (m % 180 < 3))) == []


def test_the_eleven_crossings_at_the_real_return_are_found_and_the_corners_gas_is_not():
    history = read_history(real_data("w15117.csv"))
    found = find_calibrations(history)
    periods = [period for period in found if period.column == "044A03"]
    high = history.times[history.column("044A03") >= 1.0]
    assert len(periods) == 11
    assert all(any(p.start <= time <= p.end for p in periods) for time in high)
    assert not [period for period in found if period.column in ("044A02", "044A09")]


def test_excluded_readings_are_set_aside_and_stay_within_reach(read, tmp_path):
    period = ExcludedPeriod("=ch4", START + 60, START + 120, "test gas")
    write_periods(path := tmp_path / "periods.csv", [period])
    assert "\n'=ch4," in path.read_text(encoding="utf-8-sig")
    history = read(TEXT, exclude=(path,))
    np.testing.assert_equal(history.columns, {"=ch4": [0, np.nan, np.nan, 3, 4], "air": [2] * 5})
    assert history.before(START + 120).recorded("=ch4").tolist() == [0, 1]
    assert history.excluded == (period,)


def test_a_list_that_went_through_a_spreadsheet_is_still_read(read, tmp_path):
    (path := tmp_path / "periods.csv").write_text(
        "Sensor;Start;End;Note\r\n;;;\r\n*;13.03.2026 23:01;13.03.2026 23:02;\r\n"
        "# AIR;13.03.2026 23:00;13.03.2026 23:00;real\r\nAIR;13.03.2026 23:04;13.03.2026 23:04\r\n"
    )
    history = read(TEXT, exclude=(path,), timezone="Europe/Warsaw")
    np.testing.assert_equal(history.column("air"), [2, np.nan, np.nan, 2, np.nan])


@pytest.mark.parametrize("later_zone", [None, "Europe/Warsaw", "Asia/Shanghai"])
def test_a_local_list_reads_back_as_the_same_instants_as_the_clocks_go_back(
    read, tmp_path, later_zone
):
    change = 1792890000  # 03:00 in Warsaw becomes 02:00
    text = "time,ch4\n" + "".join(f"{change + 600 * row},1\n" for row in range(-9, 9))
    spans = (change - 1800, change - 1200), (change - 600, change), (change + 1800, change + 2400.5)
    periods = tuple(ExcludedPeriod("ch4", *span) for span in spans)
    write_periods(path := tmp_path / "periods.csv", periods, "Europe/Warsaw")
    assert "ch4,2026-10-25 02:50:00+02:00,2026-10-25 02:00:00+01:00," in path.read_text()
    with path.open("a") as file:
        file.write("ch4,2026-10-25 03:00,2026-10-25 03:10\n")
    added = ExcludedPeriod("ch4", change + 3600, change + 4200)
    assert read(text, exclude=(path,), timezone=later_zone).excluded == (*periods, added)


WALL_CLOCK = "time,ch4\n" + "".join(f"2026-03-13 22:0{row},{row}\n" for row in range(4))


@pytest.mark.parametrize("later_zone", [None, "Asia/Shanghai"])
def test_the_list_of_a_history_with_no_zone_covers_the_same_rows_in_any(read, tmp_path, later_zone):
    period = ExcludedPeriod("ch4", START + 60, START + 120)
    write_periods(path := tmp_path / "periods.csv", [period], read(WALL_CLOCK).timezone)
    history = read(WALL_CLOCK, exclude=(path,), timezone=later_zone)
    np.testing.assert_equal(history.column("ch4"), [0, np.nan, np.nan, 3])


def test_a_local_list_on_a_history_with_no_zone_is_flagged(read, tmp_path):
    write_periods(path := tmp_path / "p.csv", [ExcludedPeriod("ch4", START, START)], "Etc/GMT-8")
    notes = read(WALL_CLOCK, exclude=(path,)).notes
    assert any(note.kind == "flag" and "pass --timezone UTC+8" in note.text for note in notes)


def test_an_emptied_list_excludes_nothing(read, tmp_path):
    write_periods(path := tmp_path / "periods.csv", [])
    assert read(TEXT, exclude=(path,)).column("=ch4").tolist() == [0, 1, 2, 3, 4]


def test_a_period_that_holds_no_reading_is_flagged(read, tmp_path):
    write_periods(
        path := tmp_path / "periods.csv", [ExcludedPeriod("air", START - 3600, START - 3000)]
    )
    assert any(
        "--timezone" in n.text for n in read(TEXT, exclude=(path,)).notes if n.kind == "flag"
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [({"column": "ari"}, "line 6.*did you mean 'air'"), ({"end": START - 1}, "line 6.*no earlier")],
)
def test_a_mistake_in_the_list_is_refused_with_its_line(tmp_path, change, message):
    (data := tmp_path / "data.csv").write_text(TEXT)
    write_periods(
        path := tmp_path / "periods.csv", [replace(ExcludedPeriod("air", START, START), **change)]
    )
    with pytest.raises(UserError, match=message):
        read_history(data, ReadOptions(exclude=(path,)))


@pytest.mark.parametrize(
    "later",
    [
        TEXT.replace(",2\n", ",\n"),
        TEXT.replace(",2\n", ",offline\n"),
        "time,sensor,value,quality\n"
        + "".join(f"{START + 60 * n},=ch4,{n},192\n{START + 60 * n},air,0,0\n" for n in range(5)),
    ],
    ids=["empty", "text", "bad"],
)
def test_a_list_works_on_a_later_export_that_lacks_some_of_what_it_names(read, tmp_path, later):
    month_before = START - 30 * 86400
    periods = [
        ExcludedPeriod("=ch4", START + 60, START + 60),
        ExcludedPeriod("air", START, START + 60),
        ExcludedPeriod("=ch4", month_before, month_before + 60),
        ExcludedPeriod("removed", month_before, month_before + 60),
    ]
    write_periods(path := tmp_path / "periods.csv", periods)
    history = read(later, exclude=(path,))
    np.testing.assert_equal(history.columns, {"=ch4": [0, np.nan, 2, 3, 4]})
    assert any("3 excluded periods of other dates" in note.text for note in history.notes)
    assert not [note for note in history.notes if note.kind == "flag" and "excluded" in note.text]
