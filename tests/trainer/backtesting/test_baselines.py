"""The simple rules, on readings whose answer is plain."""

from dataclasses import replace

import numpy as np
import pytest

from firedamp_trainer.backtesting.baselines import SimpleRules
from firedamp_trainer.backtesting.timeline import Timeline
from rig.backtests import history_of, record_of

DAY = 1440


@pytest.fixture(scope="module")
def record():
    return record_of(history_of(ch4=np.full(3, 0.2)))


@pytest.fixture(params=[1, -1], ids=["high", "low"])
def sign(request):
    return request.param


def quiet(days):
    """A reading a minute, usually 0.2, in steps of 0.01."""
    return np.resize([0.2, 0.2, 0.21], days * DAY)


def rules_of(record, gas, start, sign):
    """For a limit of 1 and a horizon of ten minutes, or for their mirror image."""
    (limit,), times = record.limits, 60.0 * np.arange(len(gas))
    timeline = Timeline(times, np.full(len(gas), 60.0), gas >= 1, 600.0)
    states = replace(
        limit.states, timeline=timeline, values=sign * gas, low=sign < 0, under=gas < 1
    )
    limit = replace(limit, states=states, config=limit.config.model_copy(update={"at": sign}))
    record = replace(record, times=times, values=sign * gas, start=60.0 * start)
    return SimpleRules(record, limit), states


@pytest.mark.parametrize("later", [0.2, 0.95])
def test_the_margin_is_the_widest_that_the_last_two_weeks_allow_whatever_follows(
    record, sign, later
):
    gas = quiet(21)
    gas[: 2 * DAY : 100] = 0.9  # too long ago
    gas[DAY * np.arange(5, 11)] = 0.7, 0.65, 0.6, 0.55, 0.5, 0.45
    gas[17 * DAY :: 100] = later
    rules, _ = rules_of(record, gas, 17 * DAY, sign)
    assert [sign * rules.margin(rate) for rate in (0, 1.1, 2.1)] == [0.71, 0.61, 0.51]


@pytest.mark.parametrize(("start", "peak"), [(0, 0.2), (2 * DAY, 0.2), (4 * DAY, 0.99)])
def test_with_few_earlier_rows_or_none_that_fit_the_margin_is_a_quarter_of_the_way(
    record, sign, start, peak
):
    gas = quiet(5)
    gas[100::100] = peak
    assert sign * rules_of(record, gas, start, sign)[0].margin(2) == 0.8


def test_a_history_that_opens_in_high_gas_does_not_weaken_the_rules(record, sign):
    gas = quiet(5)
    gas[:60] = 0.9
    rules, _ = rules_of(record, gas, 0, sign)
    assert (sign * rules.margin(2), sign * rules.half_way) == (0.8, 0.6)


def test_the_record_rule_warns_past_the_last_weeks_peak_from_half_way(record, sign):
    gas = quiet(10)
    readings = {
        100: (0.59, False),  # not half way
        200: (0.8, True),
        230: (0.7, True),  # the 0.8 is less than four horizons old
        300: (0.8, False),
        400: (0.95, True),
        401: (1.5, False),  # an exceedance sets no record, nor does its horizon
        500: (0.81, True),
        7 * DAY: (0.61, False),
        9 * DAY: (0.62, True),  # the 0.81 is over a week old
    }
    gas[list(readings)] = [value for value, _ in readings.values()]
    rules, states = rules_of(record, gas, 50, sign)
    warned = np.flatnonzero(rules.past_record(states, rules.half_way))
    assert warned.tolist() == [row for row, (_, warns) in readings.items() if warns]
