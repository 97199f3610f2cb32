"""Alarms and forecasts read a unit alike."""

import pytest

from rig.drive import Drive


def played(unit, limit, values):
    config = f'[sensors.ch4]\ntopic = "a"\nunit = "{unit}"\nlimits.alarm = {limit}\n'
    return Drive(config + '[forecasts.ch4]\nsensor = "ch4"\nstep = "30s"').stream(values, after=30)


@pytest.mark.parametrize("unit", ["%", "％", "LEL", "vol"])
def test_every_spelling_of_a_percentage_ends_at_100(unit):
    face = played(unit, 40, [*[30, 30.1] * 20, *range(32, 100, 4)])
    assert max(max(forecast.upper) for forecast in face.forecasts(status="ok")) == 100
    assert face.read(101).shown().reason == "out of range"


def test_a_limit_past_100_percent_can_be_forecast():
    face = played("%", 120, [110, 110.1] * 20)
    assert face.forecast.mean[0] == pytest.approx(110, abs=1)


def test_a_rate_in_percent_may_be_forecast_below_zero():
    face = played("%/min", 0, [-2, -2.1] * 20)
    assert face.forecast.mean[0] == pytest.approx(-2, abs=0.2)
