"""Simulated rises to a limit that the forecaster has never seen, over simulated routine days."""

from itertools import product

import numpy as np
import pytest

from firedamp.forecast.surge_features import features
from firedamp.models.file import read_model
from firedamp.scaling.usual import UsualPeaks
from rig.drive import Drive
from rig.gas import HOUR, config, reverting, routine
from rig.graphs import forecasting, saturating

HORIZON = 20
SHAPES = {
    "steady": lambda x: x,
    "levelling": lambda x: 2 * (1 - 0.5**x),
    "gathering": lambda x: x**2,
    "in stairs": lambda x: np.floor(8 * x) / 8,
}
METHANE = {"sensor": "limits.alarm = 1.0", "level": 0.3, "noise": 0.01, "limit": 1.0}
OXYGEN = {"sensor": "low_limits.alarm = 19.5", "level": 20.8, "noise": 0.02, "limit": 19.5}
AIR_SPEED = {"sensor": "low_limits.alarm = 0.25", "level": 2.0, "noise": 0.03, "limit": 0.25}


def with_rise(values, steps, shape, limit):
    """The last of the values is the first past the limit."""
    values = np.array(values)
    height = (limit - values[-1]) * 1.02
    values[-steps:] += height * shape(np.arange(1, steps + 1) / steps)
    values = np.round(values, 2)
    past = np.sign(height) * (values[-steps:] - limit) >= 0
    return values[: len(values) - steps + past.argmax() + 1].tolist()


def notice(face, steps):
    """How long the warning had stood at the crossing, as a share of the rise or the horizon."""
    *_, before, crossing = face.alarms()
    assert crossing.state == "exceeded"
    lead = (crossing.time - before.time) / 30 if before.state == "warning" else 0
    return min(lead / min(steps, HORIZON), 1)


def margin_notice(values, steps, level, limit):
    """The same for the rule "three quarters of the way from the usual level to the limit"."""
    warned = (np.array(values[:-1]) - level) / (limit - level) >= 0.75
    return min(np.argmin(warned[::-1]) / min(steps, HORIZON), 1)


def assert_warns_of_rises(gas, before, models=None):
    """`before(seed)` gives what is added to the routine readings that come before each rise."""
    ours, margins, wrong_way, held = [], [], [], []
    sign = np.sign(gas["limit"] - gas["level"])
    for seed, (shape, steps) in enumerate(product(SHAPES.values(), (16, 40, 80))):
        added = np.append(before, np.zeros(steps))
        values = routine(len(added), seed, gas["level"], gas["noise"]) + added
        values = with_rise(values, steps, shape, gas["limit"])
        face = Drive(config(gas["sensor"], bool(models)), models).stream(values, after=30)
        ours.append(notice(face, steps))
        margins.append(margin_notice(values, steps, gas["level"], gas["limit"]))
        forecasts = face.forecasts(status="ok")[-steps // 2 :]
        wrong_way += [sign * (each.mean[-1] - each.last) < 0 for each in forecasts]
        for forecast, later in zip(forecasts, forecasts[6:], strict=False):
            held.append(forecast.lower[5] <= later.last <= forecast.upper[5])
    assert min(ours) > 0.2
    assert np.mean(ours) > max(0.65, np.mean(margins) + 0.1)
    assert np.mean(wrong_way) < 0.15
    assert np.mean(held) > 0.75


@pytest.mark.parametrize("gas", [METHANE, OXYGEN, AIR_SPEED], ids=["methane", "oxygen", "air"])
def test_with_no_model_it_warns_of_a_rise_or_a_fall_to_the_limit(gas):
    assert_warns_of_rises(gas, np.zeros(4 * HOUR))


@pytest.mark.parametrize("minutes", [10, 40])
def test_it_warns_in_a_sensors_first_hour(minutes):
    assert_warns_of_rises(METHANE, np.zeros(2 * minutes))


def test_it_warns_of_a_second_rise_six_hours_after_the_first():
    first = np.interp(np.arange(HOUR), [0, 40, 80, HOUR], [0, 0.9, 0.9, 0])
    assert_warns_of_rises(METHANE, np.concatenate([np.zeros(HOUR), first, np.zeros(6 * HOUR)]))


def test_it_warns_of_a_rise_soon_after_a_long_spell_just_under_the_limit():
    before = [*routine(12 * HOUR, level=0.8), *routine(HOUR + 40)]
    values = with_rise(before, 40, SHAPES["steady"], 1.0)
    assert notice(Drive(config()).stream(values, after=30), 40) > 0.6


@pytest.mark.parametrize(
    "models",
    [forecasting(lambda: -1.0, spread=0.04), saturating(0.2, 0.4)],
    ids=["a model that expects a fall", "a min-max model"],
)
def test_no_model_can_take_the_warning_away(models):
    assert_warns_of_rises(METHANE, np.zeros(2 * HOUR), models)


def test_a_trained_model_warns_of_rises_over_its_own_mines_days(longwall):
    from firedamp_trainer.demo.longwall import simulate

    columns, notices = simulate(days=1, seed=7, dropouts=False).columns, []
    text = '[forecasts.corner]\nmodel = "m"\n[sensors.return]\ntopic = "r"\n'
    text += '[sensors.shearer]\ntopic = "s"\n[sensors.corner]\ntopic = "c"\nlimits.alarm = 2.5\n'
    models = {"forecasts.corner": read_model(longwall.model)}
    for number, (shape, steps) in enumerate(product(SHAPES.values(), (20, 60))):
        rows = slice(250 * number, 250 * number + 6 * HOUR)
        corner, face = with_rise(columns["corner"][rows], steps, shape, 2.5), Drive(text, models)
        others = columns["return"][rows].tolist(), columns["shearer"][rows].tolist()
        for value, downwind, load in zip(corner, *others, strict=False):
            face.read(downwind, 30, "return").read(load, 0, "shearer").read(value, 0, "corner")
        *_, warning, crossing = face.alarms(sensor="corner")
        assert (warning.state, crossing.state) == ("warning", "exceeded")
        notices.append(min((crossing.time - warning.time) / 600, 1))
    assert np.mean(notices) > 0.65


@pytest.mark.parametrize("noise", [0, 0.002, 0.01])
def test_a_step_to_just_under_the_limit_warns_within_two_steps(noise):
    values = [*routine(6 * HOUR, noise=noise), 0.95, 0.95]
    face = Drive(config()).stream(values, after=30)
    assert face.states() == ["clear", "warning"]
    assert face.stream([0.95] * 10, after=30).state == "warning"
    assert face.forecast.mean[-1] == pytest.approx(0.95, abs=0.05)


@pytest.mark.parametrize("start", [0.0, 0.3, 0.6])
@pytest.mark.parametrize("flicker", [0, 0.01])
def test_a_coarse_sensor_that_creeps_to_its_limit_from_a_cold_start_is_warned_of(start, flicker):
    gas = np.linspace(start, 1.0, 4 * HOUR) + np.random.default_rng(0).normal(0, flicker, 4 * HOUR)
    values = np.round(gas, 1).clip(0)
    face = Drive(config()).stream(values[: np.argmax(values >= 1) + 1].tolist(), after=30)
    assert notice(face, HORIZON) >= 0.5


@pytest.mark.parametrize("horizon", [None, "8m", "15m"], ids=["a model", "shorter", "longer"])
def test_a_new_model_or_horizon_in_the_middle_of_a_rise_does_not_end_its_warning(horizon):
    values = with_rise(routine(6 * HOUR), 40, SHAPES["steady"], 1.0)
    face = Drive(config()).stream(values[:-14], after=30)
    before = face.states()
    assert before[-1] == "warning"
    if horizon:
        face.reload(config() + f'horizon = "{horizon}"')
    else:
        face.reload(config(model=True), forecasting(lambda: -0.3, spread=0.04))
    assert face.stream(values[-14:], after=30).states() == [*before, "exceeded"]


@pytest.mark.parametrize(("gas", "before"), [(METHANE, 1.5), (AIR_SPEED, 0)], ids=["gas", "fan"])
def test_a_relapse_is_warned_of_after_half_a_day_past_the_limit(gas, before):
    calm = routine(2 * HOUR, 1, gas["level"], gas["noise"])
    values = [*routine(12 * HOUR, 0, before, 0.01 * before)]
    values += with_rise(calm, 40, SHAPES["steady"], gas["limit"])
    face = Drive(config(gas["sensor"], True), forecasting(lambda: -0.3, spread=0.04))
    assert notice(face.stream(values, after=30), 40) >= 0.5


def test_a_limit_below_zero_is_warned_of_without_a_unit():
    values = with_rise(routine(6 * HOUR, level=5, noise=0.1), 20, SHAPES["steady"], -2)
    assert notice(Drive(config("low_limits.alarm = -2")).stream(values, after=30), 20) >= 0.5


def test_a_calibration_is_not_taken_for_a_trend():
    face = Drive(config()).stream([*routine(6 * HOUR), 1.2, 2.0, 2.0], after=30)
    assert max(face.forecast.mean) < 2.1


def test_routine_days_raise_no_warning():
    assert Drive(config()).stream(routine(48 * HOUR), after=30).states() == ["clear"]


@pytest.mark.parametrize("seed", range(4))
def test_the_band_the_probability_and_the_time_tell_one_story(seed):
    values = with_rise(routine(8 * HOUR, seed, 0.6, 0.03), 30 + 20 * seed, SHAPES["steady"], 1.0)
    face = Drive(config()).stream(values, after=30)
    for forecast in face.forecasts(status="ok"):
        (chance,), upper = forecast.limits, np.array(forecast.upper)
        if upper.max() >= 1:
            assert chance.probability > 0.02
            assert chance.earliest_seconds <= 30 * (np.argmax(upper >= 1) + 1)
        if upper.max() < 0.98:
            assert chance.probability < 0.35
        if chance.seconds:
            assert chance.probability > 0.4
            assert chance.earliest_seconds <= chance.seconds
    warnings = [alarm for alarm in face.alarms() if alarm.state == "warning"]
    assert warnings and all(alarm.forecast["earliest_seconds"] for alarm in warnings)


def with_blasts(days):
    """CO in whole ppm. Every six hours it leaps to half of its limit, and is aired away."""
    random, since = np.random.default_rng(0), np.arange(6 * HOUR) - 3 * HOUR
    blast = np.interp(since, [0, 4, 30, 90], [0, 10, 4, 0])
    shifts = [3 + blast * random.uniform(0.8, 1.15) for _ in range(4 * days)]
    return (np.concatenate(shifts) + random.normal(0, 0.4, days * 24 * HOUR)).round().tolist()


def test_peaks_that_come_every_shift_soon_neither_warn_nor_move_the_mean():
    values = with_blasts(3)
    face = Drive(config('unit = "ppm"\nlimits.alarm = 24')).stream(values, after=30)
    last_day = face.forecasts(status="ok")[-24 * HOUR :]
    assert face.alarms()[-1].time < last_day[0].origin
    assert max(max(forecast.mean) for forecast in last_day) < max(values) + 1
    face.stream(with_rise([3.0] * 41, 40, SHAPES["steady"], 24), after=30)
    assert notice(face, 40) >= 0.7


@pytest.mark.parametrize("height", [17, 40], ids=["just under the limit", "past it"])
def test_a_steady_rise_stands_out_from_frequent_blasts(height):
    blast = 3 + np.interp(np.arange(2 * HOUR), [HOUR, HOUR + 4, HOUR + 90], [0, height, 0])
    values = (np.tile(blast, 10) + routine(20 * HOUR, level=0, noise=0.1)).round().tolist()
    face = Drive(config('unit = "ppm"\nlimits.alarm = 24')).stream(values, after=30)
    face.stream(with_rise([3.0] * (HOUR + 60), 60, SHAPES["steady"], 24), after=30)
    assert notice(face, 60) >= 0.75


def test_a_head_that_flickers_a_step_under_its_limit_soon_stops_warning():
    values = np.round(reverting(36 * HOUR, level=0.83, pull=0.05, noise=0.008), 1).tolist()
    face = Drive(config()).stream(values, after=30)
    late = [a for a in face.alarms() if a.time > face.forecast.origin - 24 * 3600]
    assert set(values) == {0.8, 0.9} and [a.state for a in late].count("warning") <= 1


def test_a_pause_in_a_rise_does_not_break_its_warning_and_a_retreat_ends_it():
    rise = np.linspace(0.3, 0.6, 8).tolist()
    face = Drive(config()).stream([*routine(6 * HOUR), *rise, *[0.6] * 8], after=30)
    (chance,) = face.forecast.limits
    assert chance.probability < chance.warn_probability and chance.earliest_seconds
    assert face.states() == ["clear", "warning"]
    assert face.stream([0.5, 0.4, 0.3], after=30).state == "clear"


@pytest.mark.parametrize(("sign", "unit", "zero"), [(1, 1000, 0), (1, 1, 950), (-1, 0.1, 20.9)])
def test_the_network_sees_the_same_whatever_the_unit_the_zero_or_the_side(sign, unit, zero):
    def seen(values, sign):
        usual = UsualPeaks(HORIZON)
        for value in values:
            usual.add(value)
        return features(values[-4 * HORIZON - 1 :], sign, usual.summary, HORIZON)[0]

    values = np.array([*with_blasts(1), 5, 8, 12])
    changed = (zero + sign * unit * values).tolist()
    np.testing.assert_allclose(seen(changed, sign), seen(values.tolist(), 1), atol=1e-3)
