"""A limit's threshold follows its own record of false warnings. The readings are simulated."""

import numpy as np
import pytest

from firedamp.events import Maintenance
from firedamp.forecast.budget import Budget
from firedamp.service.reminders import problems_of
from rig.drive import Drive

WEEK = 168
FACE = """
[sensors.ch4]
topic = "ch4"
max_silence = "1h"
limits = {{ alarm = {{ at = 1.0{keys} }}, cut = 1.5 }}
[forecasts.ch4]
sensor = "ch4"
step = "15m"
horizon = "30m"
"""


def hourly(false_a_week=2, lowers=True):
    budget = Budget(step_seconds=1800, horizon=1)
    budget.allow(false_a_week, lowers)
    return budget


def live(budget, peaks):
    """How many of these hours warned."""
    warned = 0
    for peak in peaks:
        warned += peak >= budget.threshold
        budget.add(peak)
        budget.add(0.0)
    return warned


@pytest.mark.parametrize("wanted", [1, 2, 5])
@pytest.mark.parametrize("scale", [0.035, 0.07])
def test_on_quiet_and_restless_air_alike_much_of_the_budget_is_spent_and_no_more(wanted, scale):
    budget, random = hourly(wanted), np.random.default_rng(wanted)
    live(budget, random.exponential(scale, 2 * WEEK))
    assert 0.4 * wanted < live(budget, random.exponential(scale, 30 * WEEK)) / 30 < wanted


@pytest.mark.parametrize(
    ("peak", "lowers", "threshold"), [(0.0, True, 0.1), (0.0, False, 0.18), (0.99, True, 0.5)]
)
def test_the_threshold_has_a_floor_and_a_ceiling(peak, lowers, threshold):
    live(budget := hourly(lowers=lowers), [peak, 0, 0] * WEEK)
    assert budget.threshold == threshold


def test_one_near_miss_in_a_first_day_hardly_moves_it():
    live(budget := hourly(), [0] * 10 + [0.9] + [0] * 13)
    assert 0.18 <= budget.threshold < 0.25


def test_a_head_that_is_faulty_every_hour_earns_no_lower_threshold():
    budget = hourly()
    for _ in range(WEEK):
        budget.excuse()
        live(budget, [0])
    assert budget.threshold == 0.18


def days(count, level=0.3, noise=0.01):
    return np.random.default_rng(count).normal(level, noise, 96 * count).clip(0, 0.99).tolist()


def thresholds(face):
    return [limit.warn_probability for limit in face.forecast.limits]


def test_only_the_nearest_limit_lowers_its_threshold_and_that_survives_a_restart():
    face = Drive(FACE.format(keys="")).stream(days(6), after=900)
    assert thresholds(face) == [0.1, 0.18]
    face.restart()
    assert thresholds(face.stream(days(1)[:8], after=900)) == [0.1, 0.18]
    alarm, cut = (each for each in face.engine.current(0) if hasattr(each, "state"))
    assert (alarm.warn_probability, cut.warn_probability) == (0.1, 0.18)


def test_a_limit_that_sets_warn_probability_keeps_it():
    face = Drive(FACE.format(keys=", warn_probability = 0.3")).stream(days(6), after=900)
    assert thresholds(face) == [0.3, 0.18]


@pytest.mark.parametrize("cause", ["crossing", "calibration", "fault"])
def test_crossings_calibrations_and_faults_do_not_raise_it(cause):
    def played(excused):
        face = Drive(FACE.format(keys=""))
        for _ in range(12):
            face.stream([*days(1)[:44], 0.6, 0.9, 0.99], after=900)
            if excused and cause == "fault":
                face.fault()
            elif excused and cause == "calibration":
                face.send(Maintenance, "ch4", 20)
            face.read(1.2 if excused and cause == "crossing" else 0.99, after=10)
            face.read(0.3, after=890)
        return thresholds(face)[0]

    assert played(excused=True) < 0.18 < played(excused=False)


def test_a_crossing_does_not_excuse_the_false_warnings_of_a_further_limit():
    face = Drive(FACE.format(keys=""))
    for _ in range(12):
        face.stream([*days(1)[:44], 0.6, 0.9, 1.2, 0.3], after=900)
    alarm, cut = thresholds(face)
    assert alarm < 0.18 < cut


def test_a_threshold_that_has_stood_raised_for_days_is_a_problem_with_a_key():
    face = Drive(FACE.format(keys="")).stream(days(2, 0.92, 0.05), after=900)
    assert "forecast ch4" not in problems_of(face.engine)
    problem = problems_of(face.stream(days(3, 0.92, 0.05), after=900).engine)["forecast ch4"]
    assert (problem.reason, problem.key) == ("warns later", "sensors.ch4.limits.alarm.false_a_week")
    assert "forecast ch4" not in problems_of(face.stream(days(15), after=900).engine)
