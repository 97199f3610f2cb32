import numpy as np
import pytest

from firedamp_trainer.backtesting.timeline import Timeline


def mask(drawing, letter):
    return np.array([each == letter for each in drawing])


def timeline(drawing, seconds=60.0):
    """One letter a reading: X is exceeded. The horizon is five readings."""
    times = seconds * np.arange(len(drawing))
    return Timeline(times, np.full(len(times), seconds), mask(drawing, "X"), 5 * seconds)


def counts(drawing, seconds=60.0):
    return timeline(drawing, seconds).counts(mask(drawing, "w"))


def test_a_crossing_that_follows_a_warning_is_caught_with_its_lead():
    counted = counts(".....wwwX......")
    assert (counted.caught, counted.median_lead_seconds, counted.false_warnings) == (1, 180, 0)
    assert counted.time_under_warning == pytest.approx(3 / 15)


def test_a_lead_is_at_most_one_horizon():
    assert counts(".wwwwwwwwwX").median_lead_seconds == 300


def test_a_warning_long_before_a_crossing_is_false_and_catches_nothing():
    counted = counts(".ww.........X.")
    assert (counted.caught, counted.median_lead_seconds, counted.false_warnings) == (0, None, 1)


def test_the_mean_lead_counts_a_missed_crossing_as_nothing():
    assert counts("..wwwwX........X").mean_lead_seconds == 120


def test_notice_runs_from_the_last_break_in_the_warning():
    drawings = ".ww.wwX", "..www.X", "wwwwwwX"
    assert [timeline(each).notice(mask(each, "w"), 360) for each in drawings] == [120, 0, 300]


def test_a_warning_after_the_crossing_catches_nothing():
    assert counts("......Xww").caught == 0


@pytest.mark.parametrize(
    ("drawing", "warnings", "false"),
    [
        ("..wwXXXXXXXXwww......", 1, 0),
        ("....XXXXXXXXwwwwwwww.", 1, 0),
        ("..wwXXXXXXXX....ww...", 1, 0),
        ("..wwXXXXXXXX.....ww.....", 2, 1),
        ("....XX...............", 0, 0),
    ],
)
def test_the_warning_that_stands_while_the_gas_falls_back_is_not_false(drawing, warnings, false):
    counted = counts(drawing)
    assert (counted.warnings, counted.false_warnings) == (warnings, false)


def test_crossings_within_a_horizon_are_one_and_a_standing_exceedance_is_none():
    assert timeline("XX......X.X..X......X").crossings.tolist() == [480, 1200]


def test_false_warnings_are_counted_by_the_day_and_in_the_worst_week():
    day = "w" + "." * 23
    counted = counts(day * 3 + "." * 24 * 10 + day, seconds=3600)
    assert (counted.false_a_day, counted.false_in_worst_week) == (pytest.approx(4 / 14), 3)


def test_a_warning_that_began_within_a_horizon_of_the_end_is_not_yet_false():
    counts = timeline(drawing := ".w.......w").counts(mask(drawing, "w"))
    assert (counts.warnings, counts.false_warnings) == (2, 1)


def test_the_naive_rule_gets_the_margin_with_the_nearest_time_under_warning():
    values = np.array([0.1, 0.5, 0.6, 0.6, 0.9, 1.2])
    levels = [timeline(".....X").naive_level(values, seconds) for seconds in (0, 60, 170)]
    assert levels == [np.inf, 0.9, 0.6]
