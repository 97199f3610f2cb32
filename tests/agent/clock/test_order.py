"""Forecasts go on wherever timestamps are in order, whatever may be believed of their clock."""

import pytest

from rig.drive import T0, Drive

FACE = """
[sensors.ch4]
topic = "ch4"
limits = { alarm = 1.0 }
[sensors.air]
topic = "air"
[forecasts.ch4]
sensor = "ch4"
step = "10s"
horizon = "1m"
"""
YEAR_2099 = 4_070_908_800.0
CALM = [0.3, 0.31, 0.32, 0.31] * 15


def origins(face):
    return [forecast.origin - T0 for forecast in face.forecasts(status="ok")]


def test_one_wild_date_can_raise_but_moves_no_time():
    face = Drive(FACE).stream(CALM).read(1.4, after=1, time=YEAR_2099)
    assert face.read(0.3, after=1, time=YEAR_2099 + 10).state == "exceeded"
    assert origins(face.read(0.3, after=8))[-2:] == [600, 610]
    assert face.stream(CALM[:20]).state == "clear"


@pytest.mark.parametrize("wild", [YEAR_2099, 1e9])
def test_a_wild_first_date_does_not_become_the_clock(wild):
    face = Drive(FACE).read(0.3, time=wild).stream(CALM[:20])
    assert face.state == "clear"
    assert origins(face.stream(CALM))[-1] == 810


@pytest.mark.parametrize("skew", [-3e8, -8 * 3600, 8 * 3600, 3e8])
def test_a_clock_that_is_reset_and_stays_so_is_forecast_from_and_logged_once(skew):
    face = Drive(FACE).stream(CALM).stream(CALM, skew=skew)
    assert origins(face)[-1] == 1200 + skew
    assert len(face.notices) == 1


def test_one_wild_date_does_not_stop_a_trial():
    face = Drive("trial = true" + FACE)
    for number, value in enumerate(CALM * 2):
        face.read(value, after=0.001, time=YEAR_2099 if number == 30 else T0 + 10 * number)
    assert (origins(face)[-1], face.state) == (1190, "clear")


def test_readings_that_a_broker_sends_again_do_not_turn_a_trial_back():
    face = Drive("trial = true" + FACE).stream(CALM)
    for number in range(50, 60):
        face.read(CALM[number], after=0, time=T0 + 10 * (number + 1), stored=True)
    assert (face.notices, face.engine.sensors["ch4"].rejected) == ([], {"repeat": 10})


def test_a_fast_replay_is_forecast_from_though_it_clears_nothing():
    face, steady = Drive(FACE, wall=T0 + 86400), Drive(FACE).stream(CALM)
    for number, value in enumerate(CALM, 1):
        face.read(value, after=0.001, time=T0 + 10 * number)
    assert (origins(face), face.state) == (origins(steady), "unknown")


def test_a_reading_dated_an_hour_ahead_does_not_turn_up_an_hour_later():
    face = Drive(FACE).stream(CALM).read(0.4, after=0, skew=3600).stream([0.3] * 360)
    assert face.window()[-1] == 0.3


def test_old_readings_at_the_live_pace_are_no_reset_while_live_ones_come():
    face = Drive(FACE).stream(CALM)
    for _ in range(30):
        face.read(1.4, after=5).read(0.3, after=5, skew=-3600)
    assert (face.states()[-1:], face.notices) == (["exceeded"], [])
    assert face.states().count("exceeded") == 1


def test_a_gateway_that_boots_in_1970_forecasts_throughout():
    face, steady = Drive(FACE, wall=0).stream(CALM), Drive(FACE).stream(CALM * 2)
    face.wall_offset = T0
    face.stream(CALM)
    assert face.forecasts(status="ok") == steady.forecasts(status="ok")
    assert face.states() == ["clear"]


def test_readings_without_times_stay_fresh_when_the_gateway_learns_the_date():
    face = Drive(FACE, wall=0).stream(CALM, time=None)
    face.wall_offset = T0
    assert origins(face.stream(CALM, time=None))[-1] == 1200
    assert face.states() == ["clear"]


def test_a_repeat_counts_once_but_another_value_at_that_time_is_a_second_reading():
    face = Drive(FACE).stream(CALM).read(0.3, after=5)
    face.read(0.3, after=0).read(0.5, after=0).wait(9)
    assert face.window()[-1] == pytest.approx(0.4)
    assert face.engine.sensors["ch4"].rejected == {"repeat": 1}


def test_a_retained_reading_without_a_time_enters_no_window():
    face = Drive(FACE).stream(CALM).read(0.9, after=5, time=None, stored=True).read(0.3, after=5)
    assert face.window()[-1] == 0.3


def test_an_old_low_reading_mends_the_window_and_does_not_clear():
    face = Drive(FACE).stream(CALM).read(1.4, after=20).read(0.5, after=0, skew=-10)
    assert face.state == "exceeded"
    assert face.read(1.4).window()[-3:] == [0.5, 1.4, 1.4]


def test_an_input_whose_clock_runs_fast_does_not_make_the_target_late():
    face = Drive(FACE + 'inputs = ["air"]')
    for value in CALM:
        face.read(2.0, sensor="air", skew=600).read(value, after=0)
    assert face.window()[-4:] == CALM[-4:]
    assert origins(face)[-1] == 600
