"""The bound on changes, and two devices on one topic."""

import random
from bisect import bisect_left

import pytest

from firedamp.events import ClockReset, LinkLost, Maintenance
from rig.drive import T0, Drive

SENSOR = '[sensors.ch4]\ntopic = "ch4"\nlimits.alarm = { at = 1.0, clear_below = 1.0 }\n'


def most_in_ten_minutes(face):
    times = sorted(alarm.time for alarm in face.alarms()[1:])
    return max(bisect_left(times, time + 600) - index for index, time in enumerate(times))


@pytest.fixture
def hovering():
    """Gas that crosses the limit every other reading, for an hour."""
    return Drive(SENSOR).stream([1.01, 0.99] * 900, after=2)


def test_the_first_eight_changes_pass_and_then_the_worst_state_is_held(hovering):
    assert hovering.states() == ["exceeded", "clear"] * 4 + ["exceeded"] * 2
    assert [alarm.held for alarm in hovering.alarms()] == [False] * 10 + [True]
    shown = hovering.shown()
    assert (shown.reason, shown.key) == ("flapping", "sensors.ch4.limits.alarm.clear_below")
    assert shown.payload()["crossings"] == 900 - 5
    assert hovering.engine.sensors["ch4"].limits[0].changes["exceeded"] == 5


def test_a_hold_ends_after_ten_quiet_minutes_and_gives_its_count(hovering):
    assert hovering.stream([0.5, 0.51] * 29).state == "exceeded"
    told = hovering.stream([0.5, 0.51]).alarms()[-1]
    assert (told.state, told.held, told.crossings, told.reason) == ("clear", False, 895, None)


def test_a_hold_ends_on_the_readings_clock_in_a_trial():
    hovering = Drive("trial = true\n" + SENSOR).stream([1.01, 0.99] * 900, after=2)
    for number in range(1, 61):
        hovering.read(0.5, after=0.01, time=T0 + 3600 + 10 * number)
    assert hovering.state == "clear"


def test_a_hold_that_ends_in_silence_gives_no_clear(hovering):
    hovering.restart(down=100)
    assert hovering.shown().held
    hovering.wait(501)
    assert hovering.states()[-2:] == ["exceeded", "unknown"]


def test_gas_that_stays_high_ends_the_hold_so_that_its_fall_shows_at_once(hovering):
    assert not hovering.stream([1.2] * 62).shown().held
    assert hovering.read(0.3).state == "clear"


def test_faults_between_good_readings_are_held_unknown_and_gas_still_raises():
    face = Drive(SENSOR)
    for _ in range(300):
        face.read(0.3, after=2).fault()
    shown = face.read(0.3).shown()
    assert (shown.state, shown.held, shown.reason) == ("unknown", True, "fault code")
    assert len(face.states()) == 9
    assert face.read(1.2).state == "exceeded"


def test_crossings_that_are_minutes_apart_are_never_held():
    face = Drive(SENSOR).stream(([1.2] + [0.3] * 17) * 30)
    assert face.states() == ["exceeded", "clear"] * 30


@pytest.mark.parametrize("late", [False, True])
def test_a_backlog_is_bounded_on_its_own_time(late):
    face = Drive(SENSOR).read(0.3)
    face.wait(7200)
    if late:
        face.read(0.3)
    for number in range(2, 600):
        high = number % 2 if number < 100 else number % 100 == 0 and number > 100
        face.read(1.2 if high else 0.3, after=0.001, time=T0 + 10 * number)
    assert most_in_ten_minutes(face) <= 12
    assert {2000, 3000, 4000, 5000} <= {alarm.time - T0 for alarm in face.alarms()}


@pytest.mark.parametrize("seed", range(30))
def test_no_input_changes_a_limit_more_than_twelve_times_in_ten_minutes(seed):
    chance, face = random.Random(seed), Drive(SENSOR)
    [limit] = face.engine.sensors["ch4"].limits
    pause = chance.choice([1, 10, 30, 60])
    for _ in range(400):
        face.wait(chance.expovariate(1 / pause) + 700 * (chance.random() < 0.03))
        match chance.randrange(8):
            case 0:
                face.fault()
            case 1:
                face.send(LinkLost)
            case 2:
                face.send(Maintenance, "ch4", chance.choice([0, 20]))
            case 3:
                odds = {"probability": chance.choice([0, 1]), "warn_probability": 0.5}
                limit.take_forecast({"name": "f", **odds}, face.now + 60, True)
            case _:
                value = chance.choice([0.3, 0.3, 0.99, 1.2, -127])
                face.read(value, after=0.1, calibrating=chance.random() < 0.2)
                assert value < 1 or face.state == "exceeded"
                assert value > 0 or face.state != "clear"
    assert most_in_ten_minutes(face) <= 12


@pytest.mark.parametrize(
    ("values", "after", "skew"),
    [([0.3, 1.2], 5, 0), ([0.3, 1.2], 120, 0), ([0.3, 0.3, 1.2], 60, 0), ([0.3, 1.2], 5, -40)],
)
def test_two_devices_on_one_topic_stay_exceeded_and_say_so(values, after, skew):
    face = Drive(SENSOR)
    for value in values * 100:
        face.read(value, after=after, skew=skew * (value > 1))
    told = face.alarms()[-1]
    assert (told.state, told.reason, told.key) == ("exceeded", "alternating", "sensors.ch4.where")
    assert 8 < len(face.states()) <= 12
    assert face.engine.sensors["ch4"].problem.reason == "alternating"
    assert "two devices share a topic" in told.detail
    assert face.stream([0.3] * 62).state == "clear"


def test_a_reload_does_not_end_a_hold(hovering):
    hovering.reload(SENSOR.replace("1.0", "1.005"))
    hovering.stream([1.01, 0.99] * 20, after=2)
    assert hovering.states()[10:] == ["unknown", "exceeded"]


def test_changes_from_before_a_clock_fell_back_do_not_count_again():
    face = Drive(SENSOR).stream([1.01, 0.99] * 4).stream([0.3, 0.31] * 176)
    face.send(ClockReset, "ch4")
    face.stream([0.32] * 7, skew=-3500).stream([1.2, 0.3], skew=-3500)
    assert face.states()[8:] == ["unknown", "clear", "exceeded", "clear"]


def test_a_backlog_from_an_unseen_power_cut_adds_to_the_changes_before_it():
    face = Drive(SENSOR).stream([1.01, 0.99] * 10, after=2)
    face.restart(down=100, reboot=True)
    face.stream([1.2, 1.21, 1.22], skew=3000)  # the cut lasted so much longer than it seems
    for second in range(100, 140):
        face.read(1.01 if second % 2 else 0.99, after=0.01, time=T0 + second)
    assert most_in_ten_minutes(face) <= 12
