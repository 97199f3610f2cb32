"""An estimate's backtest: through the engine if the table has times, and else row by row."""

import numpy as np
import pytest

import firedamp_trainer as ft
from firedamp.cli import main
from firedamp.models.file import read_model
from firedamp_trainer.backtesting.estimates import backtest_estimate
from firedamp_trainer.demo.tables import TUBES
from firedamp_trainer.history import History
from rig.backtests import T0, history_of

ROWS = 60


def gases(seed):
    """The temperature is linear in CO/CO2 and in the air's speed."""
    co, co2, air = np.random.default_rng(seed).uniform(1, 2, (3, ROWS))
    return {"air": air, "co": co, "co2": co2, "t": 10 * co / co2 + air}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    data = tmp_path_factory.mktemp("estimate") / "gases.csv"
    data.write_text(history_of(**gases(0)).as_csv())
    options = "--job estimate --target t --model linear --derive co/co2 --inputs air,co/co2"
    assert main(["train", str(data), *options.split(), "--out", f"{data}.firedamp"]) == 0
    return read_model(data.with_suffix(".csv.firedamp"))


def later(columns, offset=0.0):
    return History(T0 + 60.0 * np.arange(ROWS, 2 * ROWS) + offset, columns, 60.0)


def answers(record):
    return [message for message in record.messages if message.status == "ok"]


@pytest.mark.parametrize("offset", [0.0, -20.0])
def test_each_slot_gives_an_estimate_that_expires(model, offset):
    record = backtest_estimate(model, later(columns := gases(1), offset))
    assert [each.origin for each in answers(record)] == later(columns).times.tolist()
    assert [each.value for each in answers(record)] == pytest.approx(columns["t"], abs=0.01)
    assert all(each.expires == each.origin + 300 for each in answers(record))
    assert record.scores.held_out
    assert record.scores.linear_fit.rmse < 1e-6


def test_a_silent_input_holds_until_its_max_silence_and_is_then_missing(model):
    columns = gases(1)
    columns["co"][10:], columns["co2"][10:] = np.nan, np.nan
    record = backtest_estimate(model, later(columns))
    held = 10 * columns["co"][9] / columns["co2"][9] + columns["air"][10:15]
    assert [each.value for each in answers(record)[10:]] == pytest.approx(held, abs=0.01)
    assert ("no_data", ["co/co2"]) in [(m.status, m.missing_inputs) for m in record.messages]
    assert len(record.scores.rows.truth) == 15


def test_only_the_rows_after_training_are_scored(model):
    assert not backtest_estimate(model, history_of(**gases(0))).scores.held_out
    both = {name: np.append(values, gases(1)[name]) for name, values in gases(0).items()}
    scores = backtest_estimate(model, history_of(**both)).scores
    assert scores.rows.times.tolist() == later(gases(1)).times.tolist()


def test_an_input_with_a_span_needs_no_config_for_hourly_samples():
    history = TUBES["goaf"].table().rows(slice(100))
    options = {"job": "estimate", "model": "linear", "inputs": "m", "derive": "m=mean(co, '1d')"}
    trained = ft.train(history, target="h2", **options)
    messages = backtest_estimate(trained.served, history).messages
    assert sum(each.extrapolating is not None for each in messages) == 100 - 24


def test_a_derived_column_without_its_inputs_is_read_as_a_sensor(model):
    columns = gases(1)
    columns["co/co2"] = columns.pop("co") / columns.pop("co2")
    assert backtest_estimate(model, later(columns)).scores.errors.rmse < 0.01


def test_without_times_each_row_gets_a_message_and_nothing_is_held(model):
    columns = gases(1)
    columns["co"][3] = np.nan
    record = backtest_estimate(model, History(None, columns))
    assert [each.status for each in record.messages] == ["ok"] * 3 + ["no_data"] + ["ok"] * 56
    assert record.scores.errors.rmse < 0.01


@pytest.mark.parametrize("timed", [True, False])
def test_estimates_that_are_too_uncertain_for_a_value_are_counted(model, timed):
    columns = gases(1)
    columns["air"][:15] += 5
    assert (
        backtest_estimate(model, later(columns) if timed else History(None, columns)).answered
        == 0.75
    )


def test_a_longer_step_joins_a_target_that_is_read_at_another_moment(model):
    columns = gases(1)
    for values in columns.values():
        values[1::2] = np.nan
    columns["t"] = np.roll(columns["t"], 1)
    history = later(columns, offset=60.0)
    assert backtest_estimate(model, history).scores is None
    assert backtest_estimate(model, history, step=120.0).scores.errors.rmse < 0.01
