import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from rig.drive import T0, Drive

AT_ARRIVAL, UNDATABLE = (None, False), (None, True)
CLOCKS_GO_BACK = datetime.fromisoformat("2026-10-25T01:00Z").timestamp()


def decode(decoder, stamp, now, wall, value=0.4):
    return decoder.decode("t", json.dumps({"value": value, "ts": stamp}).encode(), now, wall)


def dates(stamps, every=10, wall=T0, **keys):
    """Each reading's time, and whether it may be of any age."""
    decoder = Decoder({"s": SensorConfig(topic="t", **keys)})
    found = [decode(decoder, s, n * every, wall + n * every)[-1] for n, s in enumerate(stamps)]
    return [(each.time, each.stored) for each in found]


@pytest.mark.parametrize(
    ("stamp", "keys"),
    [
        *[(int(T0) * 1000**power, {}) for power in range(4)],
        ("1772352000000", {}),
        (1.772352e12, {}),
        ("2026-03-01T08:00:00.000000000Z", {}),
        ("2026-03-01t08:00:00z", {}),
        ("2026-03-01 16:00:00+0800", {"timezone": "Europe/Warsaw"}),
        ("2026-03-01 16:00:00 +08:00", {}),
        ("2026-03-01 08:00:00 UTC", {"timezone": "Europe/Warsaw"}),
        ("2026-03-01 08:00", {}),
        ("2026/3/1 9:00:00", {"timezone": "Europe/Warsaw"}),
        (20260301160000, {"timezone": "Asia/Shanghai"}),
        ("20260301T080000Z", {}),
        ("01.03.2026 09:00", {"timezone": "Europe/Warsaw", "time_format": "%d.%m.%Y %H:%M"}),
    ],
)
def test_one_moment_however_it_is_spelled(stamp, keys):
    assert dates([stamp], **keys) == [(T0, False)]


def test_a_named_unit_reads_dates_before_2001():
    assert dates([631_152_000], time_format="s") == [(631_152_000, False)]


@pytest.mark.parametrize(
    "stamp", ["soon", "", "01/03/2026 08:00", "9999-12-31T23:59:59Z", -5, 1e30, True, {"s": 1}]
)
def test_a_reading_with_an_unreadable_time_is_kept_as_of_any_age(stamp):
    assert dates([stamp]) == [UNDATABLE]
    assert dates([stamp], time_format="arrival") == [AT_ARRIVAL]


@pytest.mark.parametrize("stamp", ["soon", 0, 4_070_908_800, "0001-01-01T00:00:00Z", 1e30])
def test_a_wild_time_raises_an_alarm_and_cannot_clear_it(stamp):
    config = {"topic": "t", "limits": {"alarm": 1.0}}
    decoder = Decoder({"ch4": SensorConfig(**config)})
    drive = Drive('[sensors.ch4]\ntopic = "t"\nlimits = { alarm = 1.0 }')
    states = []
    for value, dated in (0.3, True), (1.4, False), (0.3, False), *[(0.2, True)] * 20:
        drive.wait(10)
        wall = T0 + drive.now
        for event in decode(decoder, wall if dated else stamp, drive.now, wall, value):
            drive.messages += drive.engine.handle(event)
        states.append(drive.state)
    assert (states[:3], states[-1]) == (["clear", "exceeded", "exceeded"], "clear")


def test_a_sensor_that_has_lost_its_date_for_good_counts_at_arrival():
    assert dates([T0, 5, 15, 25, T0 + 40]) == [
        *[(T0, False), UNDATABLE, UNDATABLE, AT_ARRIVAL, (T0 + 40, False)]
    ]


def test_a_millisecond_counter_does_not_turn_into_a_date_after_twelve_days():
    assert dates(range(999_980_000, 1_000_030_000, 10_000)) == [AT_ARRIVAL] * 5


def test_a_millisecond_counter_that_is_already_that_high_is_known_by_its_pace():
    assert dates(range(3_000_000_007, 3_000_090_000, 10_001))[5:] == [AT_ARRIVAL] * 4


def test_a_history_replayed_a_thousand_times_faster_keeps_its_dates():
    hours = [T0 + 3600 * n for n in range(8)]
    assert dates(hours, every=3.6) == [(hour, False) for hour in hours]


def test_a_batch_dated_by_uptime_ends_with_its_newest_reading():
    batch = b'[{"value": 1.4, "ts": 20}, {"value": 0.3, "ts": 10}]'
    found = Decoder({"s": SensorConfig(topic="t")}).decode("t", batch, 0, T0)
    assert [each.value for each in found] == [0.3, 1.4]


def in_warsaw(time):
    return datetime.fromtimestamp(time, ZoneInfo("Europe/Warsaw")).strftime("%Y-%m-%d %H:%M:%S")


@pytest.mark.parametrize(("step", "every"), [(300, 300), (300, 0.01), (3600, 3600)])
def test_the_hour_that_comes_twice_is_told_apart_live_and_in_a_backlog(step, every):
    times = [CLOCKS_GO_BACK + offset for offset in range(-7200, 7200, step)]
    found = dates(map(in_warsaw, times), every, wall=0, timezone="Europe/Warsaw")
    assert [time for time, _ in found] == times


def test_a_late_reading_in_the_repeated_hour_is_not_taken_for_a_new_one():
    times = [CLOCKS_GO_BACK + offset for offset in (-3700, -1800, -60, -1500, -30, 30, -20, 60)]
    found = dates(map(in_warsaw, times), timezone="Europe/Warsaw")
    assert [time for time, _ in found] == times


def test_an_agent_that_starts_in_the_repeated_hour_asks_its_own_clock():
    for time in (CLOCKS_GO_BACK - 1800, CLOCKS_GO_BACK + 1800):
        assert dates([in_warsaw(time)], wall=time + 2, timezone="Europe/Warsaw") == [(time, False)]
