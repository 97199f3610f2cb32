"""The pairing, the bootstrap and the verdict, on records whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from firedamp.errors import UserError
from firedamp_trainer.backtesting.comparison.bootstrap import Interval, rmse_ratio
from firedamp_trainer.backtesting.comparison.pairs import compare_forecasts, compare_records
from firedamp_trainer.backtesting.comparison.unseen import TooFewRows, first_unseen_by_all
from firedamp_trainer.backtesting.setups import setup_for_model
from firedamp_trainer.backtesting.timeline import Timeline
from firedamp_trainer.reports.comparison import judge
from rig.backtests import T0, history_of, record_of, wander
from rig.graphs import forecasting

MORE_ACCURATE = Interval(0.5, 0.4, 0.6)


def holding(horizon=10, **spec):
    """A model that forecasts no change."""
    model = forecasting(lambda: 0.0, step=60, horizon=horizon, spread=0.03)["forecasts.ch4"]
    return replace(model, spec=model.spec.model_copy(update=spec))


def compared(old, new):
    history = history_of(ch4=wander(900))
    setups = (setup_for_model(each, history, {"limits": {"alarm": 1.0}}) for each in (old, new))
    return compare_forecasts(*setups, history, history.times[100])


@pytest.fixture(scope="module")
def twins():
    return compared(holding(), holding())


@pytest.fixture(scope="module")
def ramp():
    """A record of gas that gains 0.001 a minute."""
    return record_of(history_of(ch4=0.001 * np.arange(300)), start=T0 + 6000)


def perfect(record, step, horizon, bias=0.0):
    """The exact mean of each slot of that ramp, plus a bias."""
    origins = record.origins[record.origins % step == 0]
    ends = origins[:, None] + step * np.arange(1, horizon + 1)
    mean = 0.001 * (ends - (step - 60) / 2 - T0) / 60 + bias
    task = replace(record.task, step_seconds=step, horizon=horizon)
    return replace(record, task=task, origins=origins, lower=mean, mean=mean, upper=mean, limits=[])


def test_the_interval_holds_the_true_ratio_though_errors_are_correlated():
    random, held = np.random.default_rng(0), {30: 0, 1: 0}
    for _ in range(100):
        old, new = lfilter([1], [1, -0.9], random.normal(size=(2, 1500))) ** 2
        found = rmse_ratio(old, new, 30)
        held[30] += found.low < 1 < found.high
        shuffled = random.permutation(len(old))  # as if each error were drawn alone
        found = rmse_ratio(old[shuffled], new[shuffled], 1)
        held[1] += found.low < 1 < found.high
    assert held[30] >= 85
    assert held[1] <= 65


def test_a_model_is_the_same_as_itself(twins):
    assert judge(twins)[0] == "same"
    assert (twins.ratio, twins.limits[0].notice_gain_seconds) == ((1, 1, 1), (0, 0, 0))
    assert twins.limits[0].drills == 24


def test_a_model_that_warns_later_is_worse_however_accurate():
    found = compared(holding(), holding(horizon=2))
    assert (
        found.limits[0].new.drill_notice_seconds <= 120 < found.limits[0].old.drill_notice_seconds
    )
    verdict, text = judge(replace(found, ratio=MORE_ACCURATE))
    assert (verdict, "later" in text) == ("worse", True)


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [
        ((0.9, 0.85, 0.95), "better"),
        ((1.1, 1.05, 1.15), "worse"),
        ((0.9, 0.7, 1.1), "same"),
        ((0.99, 0.985, 0.995), "same"),
    ],
)
def test_a_difference_in_error_must_be_both_certain_and_large_enough(twins, ratio, verdict):
    assert judge(replace(twins, ratio=Interval(*ratio)))[0] == verdict


@pytest.mark.parametrize(
    ("false", "ratio", "verdict"),
    [(0, (1, 1, 1), "better"), (2, (1, 1, 1), "same"), (20, MORE_ACCURATE, "worse")],
)
def test_earlier_warnings_count_unless_false_ones_pay_for_them(twins, false, ratio, verdict):
    (limit,) = twins.limits
    limit = replace(
        limit,
        old=replace(limit.old, false_warnings=0),
        new=replace(limit.new, false_warnings=false, false_a_week=false),
        notice_gain_seconds=Interval(200, 100, 300),
    )
    assert judge(replace(twins, limits=(limit,), ratio=Interval(*ratio)))[0] == verdict


def with_false(record, old, new, days):
    """The comparison of two records that warned at these hours of quiet readings."""
    hours = np.arange(24 * days)
    (limit,) = record.limits
    timeline = Timeline(3600.0 * hours, np.full(len(hours), 3600.0), hours < 0, 600.0)
    states = (
        replace(limit.states, timeline=timeline, warned=np.isin(hours, at)) for at in (old, new)
    )
    return compare_records(*(replace(record, limits=[replace(limit, states=s)]) for s in states))


@pytest.mark.parametrize(
    ("old", "new", "days", "verdict"),
    [
        (range(0, 70, 10), [0], 7, "better"),
        (range(0, 70, 10), [5], 7, "better"),
        (range(0, 60, 10), [0], 6, "better"),
        ([0], range(0, 70, 10), 7, "worse"),
        (range(0, 70, 10), range(0, 40, 10), 7, "same"),
        (range(0, 70, 10), [5, 15, 25], 7, "same"),
        (range(0, 70, 10), [0], 28, "same"),
    ],
)
def test_false_warnings_count_if_the_change_is_clear_and_one_model_is_over_the_budget(
    ramp, old, new, days, verdict
):
    found, text = judge(with_false(ramp, old, new, days))
    assert found == verdict
    assert (f"in {days} days at the limit alarm (1), against {len(old)}" in text) == (
        found != "same"
    )
    assert text.endswith("Replace OLD with NEW." if found == "better" else "Keep OLD.")


def test_a_loss_outweighs_a_gain_and_both_are_named(ramp):
    found = replace(with_false(ramp, range(0, 70, 10), [0], 7), ratio=Interval(1.1, 1.05, 1.15))
    verdict, text = judge(found)
    assert verdict == "worse" and "less accurate, though it gives 1 false warning in" in text


def test_a_model_that_often_gives_no_forecast_is_worse(twins):
    found = replace(twins, new=replace(twins.new, answered=0.5), ratio=MORE_ACCURATE)
    assert judge(found)[0] == "worse"


@pytest.mark.parametrize(("steps", "shared"), [((60, 120), (120, 3)), ((120, 180), (360, 2))])
def test_different_steps_meet_on_the_slots_that_they_share(ramp, steps, shared):
    found = compare_records(perfect(ramp, steps[0], 7, 0.01), perfect(ramp, steps[1], 9, 0.03))
    assert (found.step_seconds, found.horizon) == shared
    assert (found.old.errors.rmse, found.new.errors.rmse) == pytest.approx((0.01, 0.03), rel=0.02)


def test_steps_that_share_no_slot_within_the_horizon_are_refused(ramp):
    with pytest.raises(UserError, match="2m and 3m"):
        compare_records(perfect(ramp, 120, 2), perfect(ramp, 180, 2))


def test_an_origin_that_one_model_skipped_counts_for_neither(ramp):
    old, new = perfect(ramp, 60, 5, 0.01), perfect(ramp, 60, 5, 0.01)
    old.mean[:50] += 9
    bands = {name: getattr(new, name)[50:] for name in ("origins", "lower", "mean", "upper")}
    assert compare_records(old, replace(new, **bands)).ratio.value == pytest.approx(1)


def test_a_stuck_target_is_no_evidence():
    record = record_of(history_of(ch4=np.full(200, 0.3)))
    with pytest.raises(TooFewRows, match="never changes"):
        compare_records(record, record)


@pytest.mark.parametrize(
    ("zone", "hours"), [(None, 0), ("America/New_York", 5), ("Asia/Shanghai", 0)]
)
def test_rows_that_were_learned_without_a_zone_are_not_unseen_in_one(zone, hours):
    history = replace(history_of(ch4=np.zeros(600)), timezone=zone)
    models = {"OLD": holding(trained_until=T0 - 86400), "NEW": holding(trained_until=T0)}
    assert first_unseen_by_all(models, history) == T0 + 3600 * hours + 60


def test_a_model_that_does_not_say_what_it_learned_from_needs_a_start():
    history, models = history_of(ch4=np.zeros(9)), {"OLD": holding()}
    with pytest.raises(UserError, match="give --from"):
        first_unseen_by_all(models, history)
    assert first_unseen_by_all(models, history, T0 + 1) == T0 + 60
