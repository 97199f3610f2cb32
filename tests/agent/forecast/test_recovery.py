"""No single bad minute outlives the day. The readings are simulated."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from firedamp.events import Started
from rig.drive import Drive
from rig.gas import HOUR, config, routine
from rig.graphs import forecasting

LIMITED, BARE = config(), config(sensor="")


def played(text, values, models=None):
    return Drive(text, models).stream(values, after=30)


def bands(face, last):
    return np.array([(f.lower, f.mean, f.upper) for f in face.forecasts(status="ok")[-last:]])


@pytest.mark.parametrize("text", [LIMITED, BARE], ids=["with a limit", "with none"])
@pytest.mark.parametrize(
    ("slots", "wrong"),
    [
        (2, lambda _: 65535),
        (2, lambda _: 9999),
        (2, lambda _: 655.35),
        (3, lambda _: 42.0),
        (HOUR, lambda value: value * 10_000),
        (HOUR, lambda value: value * 20),
    ],
    ids=["65535", "9999", "655.35", "42", "an hour in ppm", "an hour in % LEL"],
)
def test_two_hours_after_wild_readings_it_forecasts_as_if_there_had_been_none(text, slots, wrong):
    values, start = routine(12 * HOUR + slots), 9 * HOUR
    spoiled = [wrong(v) if start <= at < start + slots else v for at, v in enumerate(values)]
    clean, face = played(text, values), played(text, spoiled)
    width = np.ptp(bands(clean, HOUR), axis=1).mean()
    assert np.abs(bands(face, HOUR) - bands(clean, HOUR)).max() < 0.25 * width
    if text is LIMITED:
        assert face.state == "clear"
        assert face.alarms()[-1].time < face.forecast.origin - 2.5 * 3600


def test_wild_readings_of_another_input_leave_it_as_useful_as_it_was():
    text = config().replace('sensor = "ch4"', 'sensor = "ch4"\ninputs = ["upwind"]')
    text += '[sensors.upwind]\ntopic = "upwind"\n'
    values, faces = routine(12 * HOUR + 5), []
    for code in None, 65535:
        faces.append(face := Drive(text))
        for at, (value, ahead) in enumerate(zip(values, values[5:], strict=False)):
            face.read(code if code and at // 2 == 4 * HOUR else ahead, after=30, sensor="upwind")
            face.read(value, after=0)
    clean, spoiled = (bands(face, HOUR) for face in faces)
    assert np.abs(spoiled - clean).max() < 0.25 * np.ptp(clean, axis=1).mean()


@pytest.mark.parametrize("start", [1, 3, 10, 25])
@pytest.mark.parametrize("level", [11, 0])
def test_a_bump_test_in_the_first_quarter_hour_warns_for_no_more_than_a_horizon(start, level):
    values = np.round(routine(4 * HOUR, level=level, noise=0.2 * bool(level))).tolist()
    values[start : start + 3] = [800] * 3
    face = played(config('unit = "ppm"\nlimits.alarm = 24'), values)
    gas_gone = face.forecast.origin - 30 * (len(values) - 1 - start - 3)
    assert face.state == "clear"
    assert face.alarms()[-1].time <= gas_gone + 600


@pytest.mark.parametrize("hours", [6, 48])
def test_a_series_that_falls_from_thousands_to_one_is_soon_forecast_at_its_new_size(hours):
    before = 10_000 * np.array(routine(hours * HOUR))
    after = 3 * np.array(routine(8 * HOUR, seed=1))
    text = config("range = [0, 10000]\nlimits.alarm = 5")
    face, fresh = played(text, [*before, *after]), played(text, after.tolist())
    assert face.state == "clear"
    assert face.alarms()[-1].time < face.forecast.origin - 7 * 3600
    ours, theirs = (np.ptp(bands(each, HOUR), axis=1).mean() for each in (face, fresh))
    assert ours == pytest.approx(theirs, rel=0.3)


def test_a_level_a_thousand_times_higher_that_stays_is_learned_within_the_day():
    after = 1000 * np.array(routine(16 * HOUR, seed=1))
    face = played(BARE, [*routine(12 * HOUR), *after])
    lower, _, upper = bands(face, 4 * HOUR)[:-1, :, 0].T
    truth = after[-len(lower) :]
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.08)


def upgraded(name):
    """A gateway of release 0.1.0, twenty hours after a minute of a fault code."""
    path = Path(__file__).parent / "snapshots" / f"{name}.json.gz"
    snapshot, face = json.loads(gzip.decompress(path.read_bytes())), Drive(LIMITED)
    face.engine.restore(snapshot["engine"])
    face.now = snapshot["now"]
    face.send(Started)
    return face, snapshot


@pytest.mark.parametrize("code", ["65535", "655.35"])
def test_the_upgrade_cures_a_poisoned_gateway(code):
    face, snapshot = upgraded(code)
    assert max(snapshot["upper"]) > 0.6
    face.restart()
    face.stream(routine(25 * HOUR)[24 * HOUR :], after=30)
    assert face.state == "clear"
    assert 0.1 < min(face.forecast.lower) < max(face.forecast.upper) < 0.5


def test_the_upgrade_keeps_what_a_healthy_gateway_has_learned():
    face, _ = upgraded("healthy")
    values = routine(25 * HOUR)
    face.stream(values[24 * HOUR :], after=30)
    np.testing.assert_allclose(bands(face, 100), bands(played(LIMITED, values), 100), atol=0.002)


def test_a_forecast_in_percent_never_passes_100():
    values = [*routine(HOUR, level=30), *range(32, 100, 4)]
    forecasts = played(config('unit = "%"\nlimits.alarm = 50'), values).forecasts(status="ok")
    assert max(max(forecast.upper) for forecast in forecasts) == 100


@pytest.mark.parametrize(
    ("keys", "level"),
    [
        ('unit = "%"\nrange = [0, 150]', 120),
        ('unit = "%"', 120),
        ('unit = "%"\nlimits.alarm = 90', 120),
        ('unit = "%"\nrange = [-100, 100]', -50),
        ('unit = "%"\nlow_limits.alarm = -20', -10),
        ('unit = "%/min"\nlimits.alarm = 0.5', -0.3),
        ('unit = "volts"', 1140),
    ],
)
def test_a_steady_value_that_is_plausible_is_also_forecast(keys, level):
    values = [level + 0.001 * (step % 2) for step in range(HOUR)]
    forecast = played(config(keys), values).forecast
    np.testing.assert_allclose(forecast.mean, level, atol=0.01)


def test_a_model_is_not_set_aside_for_a_quiet_first_shift():
    """It expects a little movement where there is none, so persistence is briefly the better."""
    models = forecasting(lambda: 0.25, spread=0.1)
    face = played(config(model=True), routine(8 * HOUR, noise=0.004), models)
    assert {forecast.model for forecast in face.forecasts()} == {"fixed"}
    assert face.engine.forecasts["ch4"].forecaster.score.model_error_ratio > 1.2
