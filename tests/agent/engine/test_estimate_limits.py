import numpy as np
import pytest

from firedamp.engine.view import look
from firedamp.errors import UserError
from firedamp.messages import Estimate
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Model, Spec
from firedamp.scaling.levels import Levels
from rig.drive import T0, Drive

GOAF = """
sensors.co = { topic = "co" }
sensors.ch4 = { topic = "ch4" }
[estimates.coal]
model = "coal"
limits.alarm = 70
low_limits.cold = -5
"""


def coal(variance=1e-4):
    """The temperature is the CO, from 0 to 100. It knows methane from 0 to 1."""
    ranges = {"2 co": (0, 200), "ch4": (0, 1), "t": (0, 100)}
    spec = Spec(
        job="estimate",
        learner="fixed",
        target="t",
        inputs=("2 co", "ch4"),
        derived={"half": {"formula": "co / 2"}, "2 co": {"formula": "4 * half"}},
        scaler=MinMaxScaler.of(Levels.fit(list(zip(*ranges.values(), strict=True)), list(ranges))),
        calibration=EstimateCalibration(coverage=0.9, factor=1),
        ranges=ranges,
    )
    return {"estimates.coal": Model("fixed", spec, lambda row: np.array([row[0], variance]))}


def sample(goaf, co, ch4=0.5):
    """The estimate, and the state of its alarm."""
    goaf.read(ch4).read(co, after=0, sensor="co").wait(5)
    estimates = [each for each in goaf.messages if isinstance(each, Estimate)]
    return estimates[-1], goaf.shown(sensor="coal").state


def test_an_estimate_takes_limits():
    goaf = Drive(GOAF, coal())
    states = [sample(goaf, co)[1] for co in (30, 75, 65, 60)]
    assert states == ["clear", "exceeded", "exceeded", "clear"]


def test_an_extrapolation_names_its_input_and_can_raise_a_limit_but_clears_none():
    goaf = Drive(GOAF, coal())
    sample(goaf, 30)
    estimate, state = sample(goaf, 30, ch4=1.1)
    assert (estimate.status, estimate.reason, state) == ("ok", "extrapolating", "unknown")
    assert estimate.detail == "ch4 is 1.1, and was 0 to 1 in training."
    assert goaf.shown(sensor="coal").detail == estimate.detail
    assert (estimate.lower, estimate.upper) == pytest.approx((19, 41))
    assert [sample(goaf, co, ch4=1.1)[1] for co in (80, 30)] == ["exceeded", "exceeded"]
    assert sample(goaf, 30)[1] == "clear"


def test_an_interval_wider_than_the_training_range_gives_no_value_and_ends_nothing():
    goaf = Drive(GOAF, coal())
    estimate, state = sample(goaf, 80, ch4=1.6)
    assert (estimate.status, estimate.value, state) == ("no_data", None, "unknown")
    assert "ch4 is 1.6" in estimate.detail
    sample(goaf, 80)
    assert sample(goaf, 30, ch4=30)[1] == "exceeded"
    assert sample(Drive(GOAF, coal(variance=0.3)), 30)[0].reason == "too uncertain"


def test_an_estimate_follows_each_inputs_doubt_at_once():
    goaf = Drive(GOAF, coal())
    for sensor in "ch4", "co":
        assert sample(goaf, 30)[1] == "clear"
        assert goaf.fault(sensor=sensor).shown(sensor="coal").state == "unknown"
    sample(goaf, 30)
    goaf.wait(301)
    assert goaf.shown(sensor="coal").state == "unknown"


def test_a_backlog_ends_no_exceedance_and_nor_does_a_restart():
    goaf = Drive(GOAF, coal())
    for _ in range(9):
        sample(goaf, 80)
    goaf.restart(down=3600)
    for age in range(3000, 1000, -10):
        goaf.read(0.5, after=0.01, skew=-age).read(30, after=0, sensor="co", skew=-age)
    assert goaf.states(sensor="coal") == ["exceeded"]


def test_its_internal_inputs_get_no_cards():
    goaf = Drive(GOAF, coal())
    sample(goaf, 30)
    cards = look(goaf.engine, goaf.now, T0 + goaf.now, linked=True, stalled=False)
    assert {card["name"] for card in cards} == set(goaf.engine.sensors) == {"co", "ch4", "coal"}


def test_only_an_estimate_without_limits_may_share_a_sensors_name():
    shared = 'sensors.coal = { topic = "coal" }' + GOAF
    Drive(shared.partition("limits")[0], coal())
    with pytest.raises(UserError, match=r"estimates\.coal: a sensor has this name too"):
        Drive(shared, coal())
