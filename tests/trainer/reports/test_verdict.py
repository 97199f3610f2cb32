from dataclasses import replace

import numpy as np
import pytest

from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.comparison.pairs import compare_records
from firedamp_trainer.backtesting.tradeoff import CurvePoint, budget_of
from firedamp_trainer.backtesting.warnings import DrillTable, warning_tables
from firedamp_trainer.history.quality.flags import flags
from firedamp_trainer.reports.comparison import judge
from firedamp_trainer.reports.verdict import judge_forecasts, judge_warnings
from rig.backtests import config_of, history_of, record_of, wander


@pytest.fixture(scope="module")
def record():
    return record_of(history_of(ch4=wander(700)))


def judged(record, share, rows=slice(None)):
    """As if each forecast's error had been this share of persistence's."""
    accuracy = Accuracy(record)
    mean = np.nan_to_num(accuracy.truth + share * accuracy.persistence_errors)
    bands = dict.fromkeys(("lower", "mean", "upper"), mean[rows])
    return judge_forecasts(Accuracy(replace(record, origins=record.origins[rows], **bands)))


@pytest.mark.parametrize(
    ("share", "good", "words"),
    [
        (0.8, True, "beat holding the last value (persistence): their RMSE is 20% lower"),
        (0.99, False, "no better"),
        (1.3, False, "worse than holding the last value (persistence): their RMSE is 30% higher"),
    ],
)
def test_forecasts_are_good_only_if_they_beat_persistence(record, share, good, words):
    verdict = judged(record, share)
    assert verdict.good == good and words in verdict.text


def test_twenty_two_forecasts_are_too_few_however_good(record):
    verdict = judged(record, 0.1, slice(22))
    assert not verdict.good and "22 were scored, and it takes 300" in verdict.text


def test_a_gain_that_comes_from_one_stretch_may_be_chance(record):
    lucky = np.where(np.arange(len(record.origins)) < 65, 0.0, 1.01)
    verdict = judged(record, lucky[:, None])
    assert not verdict.good and "rule out chance" in verdict.text


def test_on_pure_noise_a_running_mean_is_the_one_to_beat():
    noise = np.random.default_rng(0).normal(0.4, 0.03, 1000).round(2)
    accuracy = Accuracy(record_of(history_of(ch4=noise), config_of(ch4="")))
    assert accuracy.figures()["rmse_ratio"] < 0.8
    assert accuracy.figures()["baseline_rmse"] == pytest.approx(0.03, rel=0.05)
    verdict = judge_forecasts(accuracy)
    assert not verdict.good and "than a running mean of" in verdict.text


@pytest.mark.parametrize(("inputs", "leaks"), [('{ air = "air" }', True), ("{}", False)])
def test_nothing_is_judged_if_an_input_is_interpolated(inputs, leaks):
    air = np.interp(np.arange(700), 10 * np.arange(71), wander(71, 2, 0.3))
    history = history_of(ch4=wander(700), air=air)
    config = config_of(
        more='[sensors.air]\ntopic = "air"', forecast=f'sensor = "ch4"\ninputs = {inputs}'
    )
    record = record_of(replace(history, notes=tuple(flags(history))), config)
    assert judged(record, 0.5).good != leaks
    texts = judge_warnings(*warning_tables(record)).text, judge(compare_records(record, record))[1]
    assert ["'air' look interpolated" in text for text in texts] == [leaks] * 2


OURS = CurvePoint(0.18, 2, 1.0, 0.005, 0, 0.0, 480.0, 1)
MARGIN = replace(OURS, setting=0.75, drill_notice_seconds=300.0, mean_lead_seconds=60.0)


@pytest.fixture(scope="module")
def good(record):
    return replace(warning_tables(record)[0], days=14.0, published=OURS, margin=MARGIN)


def test_warnings_are_good_with_more_notice_than_the_margin_and_few_false_ones(good):
    verdict = judge_warnings(good)
    assert verdict.good
    assert "8 min ahead in 24 simulated drills, against the margin's 5 min" in verdict.text


@pytest.mark.parametrize(
    ("ours", "table", "words"),
    [
        ({"false_a_week": 70.0, "false_warnings": 140}, {}, "false too often: 70.0 a week"),
        ({"false_a_week": 70.0, "false_warnings": 10}, {"days": 1.0}, "false too often"),
        ({"false_a_week": 14.0, "false_warnings": 1}, {"days": 0.5}, "cannot be judged yet"),
        ({"drill_notice_seconds": 310.0}, {}, "do not clearly beat"),
        ({"drills_missed": 7}, {}, "miss too many rises: 7 of 24"),
        ({"time_under_warning": 0.6}, {}, "60% of the time"),
        ({}, {"days": 2.9}, "it takes 3 days"),
        ({}, {"drills": DrillTable(5, None, [])}, "untested"),
        ({}, {"tested": True, "crossings": 12}, "0 s ahead in 12 real crossings"),
        ({"caught": 2, "mean_lead_seconds": 90.0}, {"tested": True, "crossings": 12}, "2 of 12"),
        ({}, {"warn_probability": None}, "switched off"),
    ],
)
def test_any_one_fault_keeps_warnings_from_being_good(good, ours, table, words):
    verdict = judge_warnings(replace(good, published=replace(OURS, **ours), **table))
    assert not verdict.good and words in verdict.text


def test_the_users_budget_replaces_the_default(good):
    strict = replace(good, days=60.0, budget=budget_of(good.curves, 0.5, 60.0))
    assert "on a budget of 0.5" in judge_warnings(strict).text


def test_a_budget_of_none_is_not_easier_to_prove_than_one_a_week(good):
    silent = replace(good, published=replace(OURS, false_warnings=0, false_a_week=0.0))
    for allowed in 1, 0:
        table = replace(silent, budget=budget_of(good.curves, allowed, good.days))
        assert not judge_warnings(table).good
