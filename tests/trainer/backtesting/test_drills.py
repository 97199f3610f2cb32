import numpy as np
import pytest

from firedamp.config import DerivedConfig
from firedamp.models.manifest import MinMaxScaler, Model, Spec
from firedamp.scaling.levels import Levels
from firedamp_trainer.backtesting import forecasts as backtesting
from firedamp_trainer.backtesting.accuracy import Accuracy, score_held_out
from firedamp_trainer.backtesting.warnings import warning_tables
from rig.backtests import T0, config_of, history_of, record_of, wander

RETURN = '[sensors.return]\ntopic = "r"\n[sensors.air]\ntopic = "a"'


def played(record, limit=0):
    return record.limits[limit].drills.played


def copying_model(target, source, **spec):
    """It forecasts that the target will stay at the source's newest value."""
    levels = Levels.fit([[0, 0], [1, 1]], [source, "other" if target == source else target])
    scaler = MinMaxScaler.of(levels, usual=[0.3], unit=0.03)
    shape = {"job": "forecast", "learner": "bp", "step_seconds": 60, "horizon": 10}
    spec = Spec(target=target, inputs=[source], scaler=scaler, **shape, **spec)
    return Model("bp-1", spec, lambda window: np.full(10, window[-1], np.float32))


def test_every_shape_and_length_rises_to_the_limit_over_scored_rows_in_the_sensors_steps():
    gas = wander(900, resolution=0.05)
    drills = played(record_of(history_of(ch4=gas), start=T0 + 60 * 300))
    assert len(drills) == len({drill.onset for drill in drills}) == 24
    assert {(drill.shape, drill.rise_seconds / 60) for drill in drills} == {
        (shape, minutes)
        for shape in ("steady", "slowing", "quickening")
        for minutes in (7, 10, 20, 40)
    }
    for drill in drills:
        values, first = drill.states.values, round((drill.onset - T0) / 60)
        assert first >= 300
        assert values[:-1].max() < 1.0 <= values[-1]
        assert 0.6 < (drill.crossing - drill.onset) / drill.rise_seconds <= 1
        assert values / 0.05 == pytest.approx(np.rint(values / 0.05))
        added = values - gas[first : first + len(values)]
        assert added[0] == 0 and (np.diff(added) > -1e-9).all()


def test_a_drill_gives_what_a_backtest_of_its_rows_alone_gives():
    """So it has the whole warm-up behind it, and nothing of the drills before it."""
    gas = wander(500)
    for drill in played(record_of(history_of(ch4=gas)))[5::9]:
        first = round((drill.onset - T0) / 60)
        alone = record_of(history_of(ch4=np.append(gas[:first], drill.states.values)))
        since = alone.origins > drill.onset
        assert np.array_equal(alone.mean[since], drill.trace.mean)
        assert np.array_equal(alone.upper[since], drill.trace.upper)
        assert np.array_equal(alone.limits[0].states.warned[first:], drill.states.warned)


def test_drills_change_no_message_and_no_real_figure(monkeypatch):
    def outcome():
        told = []
        record = record_of(history_of(ch4=wander(400)), publish=told.append)
        real = told, Accuracy(record).figures(), warning_tables(record)[0].forecast
        return len(played(record)), real

    count, real = outcome()
    monkeypatch.setattr(backtesting, "onset_times", lambda times: [])
    assert count == 24
    assert outcome() == (0, real)


def test_the_same_rows_give_the_same_drills():
    first, second = (warning_tables(record_of(history_of(ch4=wander(300)))) for _ in range(2))
    assert first == second


def test_each_limit_has_its_own_drills_and_a_low_one_has_falls():
    config = config_of("limits = { high = 23.5 }\nlow_limits = { low = 19.5, lower = 18 }")
    record = record_of(history_of(ch4=wander(400, 20.9, 0.1, 0.1)), config)
    for limit, (at, sign) in enumerate([(23.5, 1), (19.5, -1), (18, -1)]):
        assert len(played(record, limit)) == 24
        for drill in played(record, limit):
            past = sign * (drill.states.values - at) >= 0
            assert past.tolist() == [False] * (len(past) - 1) + [True]


def test_the_margins_notice_is_what_arithmetic_gives():
    # From a flat 0.2, a steady rise of 20 minutes adds 0.04 a minute: 0.8 comes 5 minutes ahead.
    drills = played(record_of(history_of(ch4=np.full(400, 0.2))))
    drill = next(d for d in drills if (d.shape, d.rise_seconds) == ("steady", 1200))
    timeline = drill.states.timeline
    notices = [
        timeline.notice(drill.states.warned_from(at), drill.crossing) for at in (0.8, 0.3, 1)
    ]
    assert notices == [300, 600, 0]


def test_in_half_of_the_drills_the_inputs_that_move_with_the_target_rise_too():
    gas = wander(400)
    history = history_of(ch4=gas, air=wander(400, 2.0, seed=1), **{"return": gas / 2})
    config = config_of(more=RETURN, forecast='sensor = "ch4"\ninputs = ["return", "air"]')
    drills = played(record_of(history, config))
    assert sum(drill.together for drill in drills) == 12
    for drill in drills:
        readings = drill.trace.readings
        assert readings["air"].values.max() < 2.2
        assert (readings["return"].values.max() > 0.3) == drill.together


def test_a_target_that_is_no_input_is_drilled():
    gas = wander(400)
    config = config_of(more=RETURN, forecast='model = "m"')
    record = record_of(
        history_of(ch4=gas, **{"return": gas}), config, copying_model("ch4", "return")
    )
    assert len(played(record)) == 24
    assert all(drill.trace.mean.max() > 0.7 for drill in played(record) if drill.together)


def test_a_derived_target_is_scored_and_is_drilled_by_way_of_its_first_input():
    sensors = "".join(f'[sensors.{name}]\ntopic = "{name}"\n' for name in ("co", "o2", "n2"))
    derived = (
        '[derived.fire]\nkind = "graham"\ninputs = { co = "co", o2 = "o2", n2 = "n2" }\n'
        'ppm = ["co"]\nlimits = { heating = 1.0 }'
    )
    co = wander(400, 40, 3, 1)
    history = history_of(co=co, o2=np.full(400, 19.2), n2=np.full(400, 80.0))
    record = record_of(history, config_of("", sensors + derived, 'sensor = "fire"'))
    assert record.values == pytest.approx(co / 200)
    assert len(played(record)) == 24
    for drill in played(record):
        raised = drill.trace.readings["co"].values
        assert raised[-2] <= 200 <= raised[-1] and (raised % 1 == 0).all()


def test_train_drills_a_target_whose_formula_is_in_the_model():
    formula = DerivedConfig(kind="ratio", inputs={"numerator": "co", "denominator": "co2"})
    model = copying_model("ratio", "ratio", derived={"ratio": formula})
    history = history_of(co=wander(400, 0.6), co2=np.full(400, 2.0))
    assert len(played(score_held_out(model, history, T0 + 6000, limit=1.0).record)) == 24


def test_a_sensor_that_speaks_on_change_speaks_throughout_a_rise():
    gas = np.where(np.arange(600) % 4, np.nan, wander(600))
    drills = played(record_of(history_of(ch4=gas), config_of("limits.alarm = 1\non_change = true")))
    assert len(drills) == 24
    assert all((np.diff(drill.states.timeline.times) == 60).all() for drill in drills)


def test_no_drill_lies_over_a_gap_a_real_rise_or_an_implausible_value():
    gas = wander(700)
    gas[200:230], gas[350:355], gas[500] = np.nan, 0.9, 9999
    drills = played(record_of(history_of(ch4=gas), config_of("limits.alarm = 1\nrange = [0, 1]")))
    assert len(drills) == 24
    for drill in drills:
        first, last = (drill.onset - T0) / 60, (drill.crossing - T0) / 60
        assert not any(first <= row <= last for row in (206, 229, 350, 354, 500))
        assert drill.states.values[-1] == 1.0


@pytest.mark.parametrize(
    ("gas", "sensor", "why"),
    [
        (wander(15), "limits.alarm = 1", "long, unbroken and calm enough"),
        (wander(200), "limits.alarm = 0.1", "past the limit for half of the time"),
        (wander(200), "limits.alarm = 5\nrange = [0, 4]", "outside the sensor's range"),
        (wander(200, 0.4, 0.05, 0.1), "limits.alarm = 0.5", "only one of the sensor's steps"),
        (wander(200) / 100, "limits.alarm = 1.0", "their units may differ"),
    ],
)
def test_rows_that_allow_no_drill_say_why(gas, sensor, why):
    (table,) = warning_tables(record_of(history_of(ch4=gas), config_of(sensor)))
    assert (table.drills.count, table.published.drill_notice_seconds) == (0, None)
    assert why in table.drills.why_none
