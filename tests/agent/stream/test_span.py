import json

import numpy as np
import pytest

from firedamp.events import ClockReset, Maintenance
from firedamp.stream.span import PIECES, Span
from firedamp.units import format_time
from rig.drive import T0, Drive

HOUR, DAY = 3600, 86400


def config(formula, limits="limits.alarm = 1", sensor=""):
    return f'[sensors.ch4]\ntopic = "t"\n{sensor}\n[derived.x]\nformula = "{formula}"\n{limits}\n'


def hourly(formula, limits="limits.alarm = 1"):
    return config(formula, limits, 'max_silence = "3h"\nmax_flat = "99d"')


def value(face):
    sensor = face.engine.sensors["x"]
    return None if sensor.trouble else sensor.last.value


@pytest.mark.parametrize(("seconds", "exact"), [(600, True), (20_000, False)])
def test_the_figures_are_those_of_the_readings_second_by_second(seconds, exact):
    random = np.random.default_rng(1)
    times = np.cumsum(random.integers(2, 40, 2000))
    values = np.cumsum(random.normal(size=len(times)))
    by_second, span = np.repeat(values, np.diff(times, append=times[-1] + 1)), Span(seconds, 60)
    for time, reading in zip(times - times[0], values, strict=True):
        span.add(float(time), reading)
        assert bool(span.wait) == (time < seconds)
        if span.wait:
            continue
        # Merged readings make it longer by up to one piece.
        found, seen = span.figures(), by_second[time - seconds : time + 1]
        longer = by_second[
            max(time - seconds - (not exact) * (seconds // PIECES + 1), 0) : time + 1
        ]
        assert longer.min() <= found["lowest"] <= seen.min()
        assert longer.max() >= found["highest"] >= seen.max()
        assert found["change"] in reading - longer[: len(longer) - seconds]
        assert found["mean"] == pytest.approx(seen[:-1].mean(), abs=1e-9 if exact else 0.01)


def test_a_span_of_weeks_takes_bounded_memory():
    span = Span(14 * DAY, 300)
    for time in range(0, 16 * DAY, 290):
        span.add(time, time % 7)
    assert len(json.dumps(span.dump())) < 70_000


def test_for_15_minutes_is_a_limit_on_lowest():
    face = Drive(config("lowest(ch4, '15m')"))
    face.stream([0.3] * 16 + [1.2] * 14 + [0.9] + [1.2] * 15, after=60)
    assert face.states(sensor="x") == ["clear"]
    assert face.read(1.2, after=60).states(sensor="x") == ["clear", "exceeded"]


def test_an_unseen_span_says_until_when():
    face = Drive(hourly("change(ch4, '3h')", "low_limits.alarm = -4"))
    face.stream([1017.3, 1000, 1016], after=HOUR)
    shown = face.shown(sensor="x")
    assert (shown.state, shown.reason) == ("unknown", "span unseen")
    assert format_time(T0 + 4 * HOUR) in shown.detail
    assert face.read(1013.3, after=HOUR).alarms(sensor="x")[-1].value == -4


@pytest.mark.parametrize(
    ("formula", "limits", "state"),
    [
        ("highest(ch4, '1h')", "limits.alarm = 1", "exceeded"),
        ("highest(ch4, '1h')", "limits.alarm = 3", "unknown"),
        ("highest(ch4, '1h')", "low_limits.alarm = 3", "unknown"),
        ("lowest(ch4, '1h')", "low_limits.alarm = 3", "exceeded"),
        ("lowest(ch4, '1h')", "limits.alarm = 1", "unknown"),
        ("mean(ch4, '1h')", "limits.alarm = 1", "unknown"),
        ("2 * highest(ch4, '1h') - ch4", "limits.alarm = 1", "exceeded"),
        ("5 - highest(ch4, '1h')", "limits.alarm = 1", "unknown"),
        ("5 - highest(ch4, '1h')", "low_limits.alarm = 4", "exceeded"),
        ("abs(5 - highest(ch4, '1h'))", "limits.alarm = 1", "unknown"),
        ("1 / (5 - highest(ch4, '1h'))", "low_limits.alarm = 1", "unknown"),
        ("max(ch4, mean(ch4, '1h'))", "limits.alarm = 1", "exceeded"),
        ("min(ch4, 1 / (ch4 - 2))", "limits.alarm = 3", "unknown"),
    ],
)
def test_a_part_of_a_span_raises_only_what_the_rest_could_not_undo(formula, limits, state):
    assert Drive(config(formula, limits)).stream([2, 2]).shown(sensor="x").state == state


def test_a_bound_enters_no_other_formula():
    other = '[derived.y]\nformula = "5 - x"\nlimits.alarm = 1'
    face = Drive(config("highest(ch4, '1h')") + other).stream([2, 2])
    assert [face.shown(sensor=name).state for name in "xy"] == ["exceeded", "unknown"]


def test_a_short_gap_does_not_blind_weeks_and_a_long_one_does_until_it_says():
    face = Drive(hourly("mean(ch4, '14d')")).stream([0.5] * 340, after=HOUR)
    assert value(face.fault().read(0.5, after=DAY)) == 0.5
    assert value(face.read(0.5, after=5 * DAY)) is None
    detail = face.shown(sensor="x").detail
    while value(face.read(0.5, after=HOUR)) is None:
        pass
    assert format_time(T0 + face.now - 0.2 * HOUR) in detail  # 11.2 days after the gap


@pytest.mark.parametrize("trouble", ["fault", "calibration", "maintenance"])
def test_faults_and_calibrations_are_unseen(trouble):
    face = Drive(config("highest(ch4, '10m')")).stream([0.3] * 70)
    if trouble == "maintenance":
        face.send(Maintenance, "ch4", 245)
    for _ in range(24):
        face.read(-9999 if trouble == "fault" else 2, calibrating=trouble == "calibration")
    assert value(face) is None
    assert face.read(0.3).shown(sensor="x").reason == "span unseen"
    assert value(face.stream([0.3] * 50)) == 0.3
    assert "exceeded" not in face.states(sensor="x")


def test_a_forecasts_long_step_hides_no_gap_of_a_fast_head():
    forecast = '[forecasts.ch4]\nsensor = "ch4"\nstep = "1h"'
    face = Drive(config("lowest(ch4, '15m')") + forecast).stream([0.3] * 100 + [1.2])
    assert face.read(1.2, after=HOUR).shown(sensor="x").reason == "span unseen"


def test_a_second_replay_of_the_same_dates_goes_on_from_the_first():
    face = Drive("trial = true\n" + hourly("mean(ch4, '1d')"))
    for level in 0.2, 0.4:
        for hour in range(40):
            face.read(level, after=0.01, time=T0 + hour * HOUR)
        assert value(face) == level


def test_a_span_survives_a_restart_and_a_reload_but_not_another_scale():
    face = Drive(hourly("mean(ch4, '2d')")).stream([0.2, 0.4] * 25, after=HOUR)
    face.restart(down=60)
    face.reload(hourly("1 + mean(ch4, '48h')", "limits.alarm = 2"))
    assert value(face.read(0.2, after=HOUR - 60)) == 1.3
    face.reload(face.config.replace("topic", "scale = 2\ntopic"))
    assert face.read(0.4, after=HOUR).shown(sensor="x").reason == "span unseen"


@pytest.mark.parametrize("skews", [[1e9, 0], [-1e9, 0], [-1e8] * 9, [-1e8] * 6 + [0] * 6])
def test_no_wrong_date_empties_a_span(skews):
    face = Drive(hourly("highest(ch4, '7d')")).stream([0.3] * 100 + [0.8] + [0.3] * 70, after=HOUR)
    for skew in skews:
        face.read(0.3, after=HOUR, skew=skew)
    face.send(ClockReset, "ch4")
    for skew in [skews[-1]] * 4:
        face.read(0.3, after=HOUR, skew=skew)
    assert value(face) == 0.8


def test_an_outage_that_only_the_timestamps_show_is_a_gap():
    face = Drive(config("change(ch4, '10m')")).stream([0.3] * 70)
    face.restart(reboot=True)
    face.stream([1.5] * 30, skew=DAY)
    assert (value(face), face.states(sensor="x")) == (None, ["clear", "unknown"])


def test_a_late_peak_counts_for_as_long_as_it_is_in_the_span():
    face = Drive(config("highest(ch4, '10m')")).stream([0.3] * 70)
    face.read(1.5, after=1, skew=-400)
    assert face.states(sensor="x") == ["clear", "exceeded"]
    assert face.stream([0.3] * 19).states(sensor="x").count("clear") == 1
    assert face.stream([0.3] * 2).states(sensor="x")[-1] == "clear"


def test_max_flat_judges_the_inputs_and_not_the_result():
    face = Drive(config("lowest(ch4, '5m')", sensor='max_flat = "1h"'))
    assert value(face.stream([0.3, 0.4] * 750, after=60)) == 0.3
    shown = face.stream([0.3] * 62, after=60).shown(sensor="x")
    assert (shown.reason, shown.key) == ("input unknown", "sensors.ch4.max_flat")


def test_a_change_may_be_negative_whatever_its_unit_and_be_forecast_so():
    falling = config("change(ch4, '1m')", 'unit = "%"\nlimits.alarm = 1')
    face = Drive(falling + '[forecasts.x]\nsensor = "x"').stream(np.arange(90, 0, -0.2).tolist())
    assert (value(face), face.states(sensor="x")) == (-1.2, ["clear"])
    assert face.forecasts("x")[-1].mean[-1] == pytest.approx(-1.2, abs=0.05)


def test_a_formula_of_a_sensor_and_of_its_own_span_mixes_no_samples():
    ratio = config("ch4 - usual") + "[derived.usual]\nformula = \"highest(ch4, '1m')\""
    face = Drive(ratio).stream(np.arange(30.0).tolist())
    assert {each for _, each in face.engine.sensors["x"].recent} == {0}


ON_CHANGE = 'on_change = true\nmax_silence = "2h"'


@pytest.mark.parametrize("name", ["ch4", "same"])
def test_a_span_moves_on_while_a_head_has_no_change_to_report(name):
    same = '[derived.same]\nformula = "ch4"'
    face = Drive(config(f"lowest({name}, '15m')", sensor=ON_CHANGE) + same).read(0.3)
    face.read(1.4, after=HOUR).wait(14 * 60)
    assert face.states(sensor="x") == ["clear"]
    face.wait(80)
    assert face.states(sensor="x") == ["clear", "exceeded"]


def test_a_steady_value_ends_a_peak_and_is_no_evidence_past_max_silence():
    face = Drive(config("highest(ch4, '15m')", sensor=ON_CHANGE)).stream([1.4, 0.3])
    face.wait(HOUR)
    assert face.states(sensor="x") == ["exceeded", "clear"]
    face.wait(HOUR + 1)
    assert face.states(sensor="x") == ["exceeded", "clear", "unknown"]
    assert face.read(0.3, after=HOUR).shown(sensor="x").reason == "span unseen"


def test_a_peak_whose_date_leaps_ahead_is_not_lost():
    face = Drive(config("highest(ch4, '15m')")).stream([0.3] * 100)
    assert face.read(1.4, skew=400).states(sensor="x")[-1] == "exceeded"
    assert face.stream([0.3] * 30).states(sensor="x")[-1] == "exceeded"


def test_a_span_that_was_read_in_doubt_raises_an_alarm_but_clears_none():
    """The head is flat from its 11th minute to its 40th, and a fifth of the span is 12 minutes."""
    face = Drive(config("mean(ch4, '1h')", sensor='max_flat = "10m"'))
    face.stream([0.3, 0.4] * 35 + [0.1] * 41, after=60)
    shown = face.stream([0.3, 0.4] * 22, after=60).shown(sensor="x")
    assert (shown.state, shown.reason) == ("unknown", "span unseen")
    assert "flat" in shown.detail
    assert face.stream([0.3, 0.4] * 3, after=60).shown(sensor="x").state == "clear"
    face.stream([0.1] * 41 + [9, 8] * 4, after=60)
    assert face.shown(sensor="x").state == "exceeded"
