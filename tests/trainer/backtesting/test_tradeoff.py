from dataclasses import replace

import numpy as np
import pytest

from firedamp_trainer.backtesting.tradeoff import CurvePoint, budget_of
from firedamp_trainer.backtesting.warnings import warning_tables
from rig.backtests import T0, config_of, history_of, record_of, wander


def stormy(low, seed):
    """Often near the limit, with gaps of every length and fault codes."""
    gas = wander(1200, 0.6, 0.16, seed=seed)
    gas = np.round(2 - gas, 2) if low else gas
    random = np.random.default_rng(seed)
    for start, length in zip(
        random.integers(100, 1150, 8), (1, 2, 4, 6, 9, 11, 12, 30), strict=True
    ):
        gas[start : start + length] = np.nan
    gas[random.integers(100, 1200, 5)] = 77
    return history_of(ch4=gas)


@pytest.mark.parametrize(("low", "seed", "silence"), [(0, 1, "5m"), (1, 2, "5m"), (0, 3, "1h")])
def test_the_curve_gives_what_the_engine_publishes_at_each_warn_probability(low, seed, silence):
    """One limit for each value, all at one threshold. The first one's curve must fit them all."""
    values, at = (0.18, 0.03, 0.4), 1.1 if low else 0.9
    kind = "low_limits" if low else "limits"
    limits = [
        f"{kind}.p{n} = {{ at = {at}, warn_probability = {p} }}" for n, p in enumerate(values)
    ]
    config = config_of("\n".join([*limits, "fault_values = [77]", f'max_silence = "{silence}"']))
    record = record_of(stormy(low, seed), config, start=T0 + 6000)
    tables = warning_tables(record)
    curve = {point.setting: point for point in tables[0].curves.forecast}
    for value, limit, table in zip(values, record.limits, tables, strict=True):
        assert table.forecast.warnings and table.drills.count
        assert np.array_equal(record.limits[0].states.warned_at(value), limit.states.warned)
        assert curve[value] == table.published
    assert len({table.published.time_under_warning for table in tables}) == 3


def test_the_margins_curve_counts_by_the_readings_alone():
    gas = np.full(1441, 0.2)
    gas[[300, 600]], gas[900] = 0.5, 0.8
    (table,) = warning_tables(record_of(history_of(ch4=gas)))
    rates = {point.setting: point.false_a_week for point in table.curves.margin}
    assert rates == pytest.approx({1.0: 0, 0.7: 7, 0.4: 21, 0.1: 7})


def curve(*rates):
    quiet = CurvePoint(0, 0, 0, 0.01, 0, None, None, 0)
    return [replace(quiet, setting=1 - n / 10, false_a_week=rate) for n, rate in enumerate(rates)]


def test_a_budget_gets_the_lowest_value_before_the_rate_first_passes_it():
    budget = budget_of(curve(0, 1, 2, 3, 2, 9), None, 2, days=30)
    assert (budget.warn_probability, budget.enough_rows) == (0.8, True)


def test_a_warning_that_hardly_ever_ends_fits_no_budget():
    always = [replace(point, time_under_warning=0.9) for point in curve(1, 1)]
    assert budget_of(always, None, 5, days=30).warn_probability is None


@pytest.mark.parametrize(("rate", "days", "enough"), [(1, 20, False), (1, 21, True)])
def test_the_rows_must_be_long_enough_for_three_false_warnings(rate, days, enough):
    assert budget_of(curve(0), None, rate, days).enough_rows == enough


def test_rows_that_brought_no_forecast_name_no_value():
    (table,) = warning_tables(record_of(history_of(ch4=wander(3))), false_a_week=1)
    assert (table.budget.warn_probability, table.budget.enough_rows) == (None, False)


def test_a_limit_that_is_mostly_exceeded_still_has_margins_to_be_compared_with():
    (table,) = warning_tables(record_of(history_of(ch4=wander(400, 1.02, 0.1))))
    assert table.curves.margin[-1].caught == table.crossings > 0


def test_the_configured_point_includes_the_warnings_that_the_flood_bound_held():
    gas, told = wander(300), []
    gas[100:160] = np.tile([1.2, 0.3], 30)
    record = record_of(history_of(ch4=gas), publish=told.append)
    states, (table,) = record.limits[0].states, warning_tables(record)
    assert any(getattr(message, "held", False) for message in told)
    assert table.published.time_under_warning == pytest.approx(states.warned[:-1].mean())
    assert not (states.warned_at(table.warn_probability) & ~states.warned).any()
