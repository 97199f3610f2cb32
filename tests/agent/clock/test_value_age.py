"""A message that dates both itself and its value says how old the value is."""

import pytest

from rig.drive import T0, Drive

CONFIG = '[sensors.ch4]\ntopic = "t"\nlimits = { alarm = 1.0 }\nmax_silence = "60s"'


def stale(drive, age, skew=0):
    for n in range(90):
        drive.read(0.3 + n / 1000, skew=skew - age, age_seconds=age)
    return drive


@pytest.mark.parametrize("skew", [0, -600, 8 * 3600])
@pytest.mark.parametrize("age", [61, 7200, 30 * 86400])
def test_stale_values_under_new_message_times_never_clear(age, skew):
    drive = stale(Drive(CONFIG), age, skew)
    assert set(drive.states()) <= {"unknown"}
    assert drive.shown().reason == "old readings"
    assert drive.stream([0.3] * 6, skew=skew).state == "clear"


@pytest.mark.parametrize("silence", [0, 3 * 3600])
def test_stale_values_do_not_end_an_exceedance_and_a_current_one_does(silence):
    drive = Drive(CONFIG).stream([1.6, 1.6])
    drive.wait(silence)
    assert stale(drive, 7200).states() == ["exceeded"]
    assert drive.read(0.3).state == "clear"


def test_a_stale_value_still_raises_an_alarm():
    assert Drive(CONFIG).read(1.6, time=T0 - 7200, age_seconds=7210).state == "exceeded"


def test_a_small_age_is_not_skew_and_shortens_the_trust_in_a_value():
    drive = stale(Drive(CONFIG), 40)
    assert (drive.state, drive.engine.sensors["ch4"].skew_seconds) == ("clear", 0)
    drive.wait(21)
    assert drive.state == "unknown"


@pytest.mark.parametrize("age", [0, 5])
def test_history_ends_no_exceedance_however_young_it_is(age):
    drive = Drive(CONFIG).stream([1.6, 1.6])
    for _ in range(8):
        drive.read(0.3, skew=-age, age_seconds=age, history=True)
    assert (drive.state, drive.shown().reason) == ("exceeded", "old readings")
    assert drive.read(0.3).state == "clear"
