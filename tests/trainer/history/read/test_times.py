from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.errors import UserError
from firedamp.units import format_local
from firedamp_trainer.history import parse_time

TEN_PM = datetime(2026, 3, 13, 22, tzinfo=UTC).timestamp()
WARSAW = ZoneInfo("Europe/Warsaw")


def table(times, header="time"):
    return "\n".join([f"{header};ch4", *(f"{time};{row}" for row, time in enumerate(times))])


def autumn_night(minutes=20):
    start = datetime(2026, 10, 24, 23, tzinfo=UTC)
    moments = [start + timedelta(minutes=minutes * row) for row in range(240 // minutes)]
    return [m.timestamp() for m in moments], [f"{m.astimezone(WARSAW):%F %T}" for m in moments]


@pytest.mark.parametrize(
    "spelled",
    [
        "2026-03-13T22:00:00Z",
        "2026-03-14T06:00:00+08:00",
        "2026-03-13 17:00:00 -0500",
        "2026-03-13T17:00-05:00",
        "2026-03-13 18:30-0330",
        "2026-03-13 17:00-05",
        "2026-03-13 23:00:00 CET",
        "2026-03-14 06:00 GMT+8",
        "2026-03-13 22:00:00,000",
        "2026.03.13 22:00",
        "20260313T220000Z",
        "20260313220000",
        "202603132200",
        "13.03.2026 22.00.00",
        "13.03.26 22:00",
        "13. 3. 2026 22:00",
        "13-03-2026 22:00",
        "3/13/2026 10:00:00 PM",
        "13 Mar 2026 22:00",
        "13-MAR-26 10.00.00 PM",
        "March 13th, 2026 at 10:00 p.m.",
        "Fri, 13 Mar 2026 22:00:00 GMT",
        "Fri Mar 13 22:00:00 2026",
        "13 marca 2026 22:00",
        "22:00:00 13.03.2026",
        "2026年3月13日 22时00分00秒",
        "2026/3/13 下午10:00:00",
        "1773439200",
        "1773439200000000",
        "1773439200000000000",
        "46094.91667",
        "46094,9166666667",
    ],
)
def test_a_time_is_read_however_it_is_spelled(read, spelled):
    assert read(table([spelled])).times.tolist() == [TEN_PM]


def test_midnight_is_read_as_twelve_am_and_as_twenty_four(read):
    history = read(table(["3/14/2026 12:00 AM", "3/13/2026 24:00", "3/14/2026 12:00 PM"]))
    assert (history.times - TEN_PM).tolist() == [7200, 7200, 14 * 3600]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Data;Godzina", ["13.03.2026;22:00", "13.03.2026;22:05"]),
        ("Time;Date", ["10:00 PM;2026-03-13 00:00:00", "10:05 PM;2026-03-13 00:00:00"]),
        ("Date;Time", ["20260313;220000", "20260313;220500"]),
        ("Date;Time", ["46094;0,916667", "46094;0,920139"]),
        ("Date;Time", ["13.03.26;22.00.00", "13.03.26;22.05.00"]),
        ("date;time", ["2026-03-13;22:00", ";22:05"]),
        ("year;month;day;hour;minute;second", ["2026;3;13;22;0;0", "2026;3;13;22;5;0"]),
    ],
)
def test_a_time_may_be_spread_over_columns(read, header, rows):
    history = read(table(rows, header))
    assert (history.times.tolist(), list(history.columns)) == ([TEN_PM, TEN_PM + 300], ["ch4"])


def test_readings_that_run_through_midnight_settle_the_date_order(read):
    times = ["03/04/2026 23:50", "03/04/2026 23:55", "04/04/2026 00:00", "04/04/2026 00:05"]
    assert read(table(times)).times[0] == datetime(2026, 4, 3, 23, 50, tzinfo=UTC).timestamp()


def test_daily_dates_that_could_be_monthly_are_refused(read):
    with pytest.raises(UserError, match="--date-order"):
        read(table(["01/01/2026", "02/01/2026", "03/01/2026"]))


def test_one_file_settles_the_date_order_of_another(read):
    history = read(
        table(["03/03/2026 22:00"]), table(["13/03/2026 22:00"]), table(["04/03/2026 22:00"])
    )
    assert ((history.times - TEN_PM) / 86400).tolist() == [-10, -9, 0]


def test_a_wrong_date_order_is_refused_rather_than_losing_rows(read):
    with pytest.raises(UserError, match=r"13/03/2026.*--date-order"):
        read(table(f"{day}/03/2026" for day in range(10, 20)), date_order="mdy")


def test_a_time_column_in_an_unknown_spelling_is_not_passed_over(read):
    with pytest.raises(UserError, match="2026-W11-5"):
        read(table(["2026-W11-5", "2026-W11-6"]), need_times=False)


def test_a_count_is_a_time_only_with_its_unit(read):
    with pytest.raises(UserError, match="--time-unit"):
        read(table([1, 2, 3], "day"))
    history = read(table([1, 2, 3], "day"), time_unit="d")
    assert (history.times.tolist(), history.timezone) == ([86400, 172800, 259200], None)


def test_the_zone_is_known_only_if_the_file_or_the_user_names_one(read):
    assert read(table(["2026-03-13 22:00"])).timezone is None
    assert read(table(["2026-03-13T22:00Z"])).timezone == "UTC"
    history = read(table(["2026-03-14 06:00"]), timezone="asia/shanghai")
    assert (history.timezone, history.times[0]) == ("Asia/Shanghai", TEN_PM)
    assert read(table(["2026-03-13T22:00Z"]), timezone="UTC+8").times[0] == TEN_PM


def test_a_mistyped_zone_gets_the_nearest(read):
    with pytest.raises(UserError, match="did you mean 'Europe/Warsaw'"):
        read(table(["2026-03-13 22:00"]), timezone="Warsaw")


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_clocks_going_back_are_followed_in_either_direction(read, minutes, direction):
    expected, local = autumn_night(minutes)
    history = read(table(local[::direction]), timezone="Europe/Warsaw")
    assert history.times.tolist() == expected
    assert history.column("ch4").tolist() == list(range(len(local)))[::direction]


def test_each_sensor_has_its_own_way_through_the_repeated_hour(read):
    expected, local = autumn_night()
    rows = [f"{time},{name},{row}" for name in "ab" for row, time in enumerate(local)]
    history = read("\n".join(["time,sensor,value", *rows]), timezone="Europe/Warsaw")
    assert history.times.tolist() == expected
    assert history.column("b").tolist() == list(range(12))


def test_a_repeated_hour_that_was_sorted_together_is_not_guessed_at(read):
    expected, local = autumn_night()
    history = read(table(sorted(local)), timezone="Europe/Warsaw")
    assert history.times.tolist() == expected[:3] + expected[9:]
    assert any("6 rows" in note.text and "went back" in note.text for note in history.notes)


def test_times_in_the_hour_that_spring_leaves_out_are_reported(read):
    history = read(table(f"2026-03-29 0{hour}:30" for hour in range(5)), timezone="Europe/Warsaw")
    assert np.diff(history.times).tolist() == [3600] * 3
    assert any("go forward" in note.text for note in history.notes)


def test_typed_times_are_in_the_historys_zone_unless_they_name_one():
    assert parse_time("2026-03-13 23:00", "Europe/Warsaw") == TEN_PM
    assert parse_time("2026-03-13T22:00:00Z", "Europe/Warsaw") == TEN_PM
    assert parse_time("2026-03-13", None) == TEN_PM - 22 * 3600


@pytest.mark.parametrize("text", ["yesterday", "03/04/2026", "2026-02-30", "", "12"])
def test_a_typed_time_that_is_unclear_is_refused(text):
    with pytest.raises(UserError, match="no clear time"):
        parse_time(text, None)


@settings(max_examples=40)
@given(
    st.integers(4 * 10**8, 3 * 10**9),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%c"]),
)
def test_what_strftime_writes_reads_back(seconds, pattern):
    assert parse_time(datetime.fromtimestamp(seconds, UTC).strftime(pattern), None) == seconds


def test_a_printed_time_typed_back_is_the_same_instant_as_the_clocks_change():
    for change in (1774746000, 1792890000):  # March and October 2026, in Warsaw
        for instant in range(change - 5400, change + 5400, 1800):
            assert parse_time(format_local(instant, "Europe/Warsaw"), "Asia/Shanghai") == instant
    assert parse_time("2026-10-25 03:00", "Europe/Warsaw") == 1792890000 + 3600
    assert parse_time("1792890000", "Europe/Warsaw") == 1792890000


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("2026-10-25 02:30", r"comes twice.*02:30:00\+01:00"), ("2026-03-29 02:30", "go forward")],
)
def test_a_typed_time_that_the_clocks_repeat_or_skip_is_refused(typed, cause):
    with pytest.raises(UserError, match=cause):
        parse_time(typed, "Europe/Warsaw")
