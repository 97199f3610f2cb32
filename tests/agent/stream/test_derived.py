from math import isnan

import pytest

from firedamp.config import DerivedConfig
from firedamp.stream.derived import derive
from rig.drive import Drive

GOAF = """
[sensors.co]
topic = "co"
unit = "ppm"
[sensors.o2]
topic = "o2"
[sensors.n2]
topic = "n2"
[derived.graham]
kind = "graham"
inputs = { co = "co", o2 = "o2", n2 = "n2" }
limits = { alarm = 1.0 }
"""
GAS = {"co": 0.02, "co2": 1.0, "h2": 0.01, "o2": 17.2, "n2": 80.0}  # a deficit of 4


@pytest.mark.parametrize(
    ("kind", "roles", "expected"),
    [
        ("graham", "co o2 n2", 0.5),
        ("young", "co2 o2 n2", 0.25),
        ("jones_trickett", "co2 co h2 o2 n2", 1.0125 / 4),
        ("jones_trickett", "co2 co o2 n2", 1.015 / 4),
    ],
)
def test_the_indices_follow_their_formulas(kind, roles, expected):
    config = DerivedConfig(kind=kind, inputs={role: role for role in roles.split()})
    assert derive(config, {role: GAS[role] for role in roles.split()}) == pytest.approx(expected)


def test_a_ratio_over_zero_is_unknown():
    config = DerivedConfig(kind="ratio", inputs={"numerator": "a", "denominator": "b"})
    assert isnan(derive(config, {"numerator": 0.0, "denominator": 0.0}))


def sample(goaf, co, o2):
    goaf.read(co, sensor="co").read(o2, after=0, sensor="o2").read(80, after=0, sensor="n2")
    return goaf.alarms(sensor="graham")[-1]


def test_an_index_carries_limits_and_takes_ppm_from_the_sensors_unit():
    alarm = sample(Drive(GOAF), co=600, o2=17.2)
    assert (alarm.state, alarm.value) == ("exceeded", pytest.approx(1.5))


def test_a_new_reading_is_not_mixed_with_the_last_samples():
    goaf = Drive(GOAF)
    sample(goaf, co=50, o2=20.2)
    sample(goaf, co=200, o2=17.2)  # 200 ppm over the old deficit would be 2.0
    assert goaf.states(sensor="graham") == ["clear"]


def test_a_slow_input_does_not_hold_back_a_fast_one():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.read(600, sensor="co").wait(3)
    assert goaf.states(sensor="graham") == ["clear", "exceeded"]


def test_an_undefined_index_is_unknown_and_not_zero():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    alarm = sample(goaf, co=0, o2=21.1)
    assert (alarm.state, alarm.value, alarm.reason) == ("unknown", None, "undefined")


def test_an_index_is_unknown_while_an_input_is_faulty_or_silent():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.fault(sensor="o2").read(200, sensor="co").wait(5)
    sample(goaf, co=200, o2=17.2)
    goaf.stream([200] * 40, sensor="co")
    assert goaf.states(sensor="graham") == ["clear", "unknown", "clear", "unknown"]
