from dataclasses import replace

import numpy as np
import pytest

from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.comparison.pairs import compare_records
from firedamp_trainer.backtesting.tradeoff import CurvePoint
from firedamp_trainer.backtesting.warnings import DrillTable, warning_tables
from firedamp_trainer.history import Note
from firedamp_trainer.history.quality.flags import flags
from firedamp_trainer.reports.comparison import judge
from firedamp_trainer.reports.face import HeadFindings, headline, lines
from firedamp_trainer.reports.verdict import (
    FAIL,
    MATCH,
    PASS,
    UNJUDGED,
    Verdict,
    judge_forecasts,
    judge_warnings,
)
from rig.backtests import config_of, history_of, record_of, wander


@pytest.fixture(scope="module")
def record():
    return record_of(history_of(ch4=wander(700)))


def judged(record, share, rows=slice(None)):
    """As if each forecast's error had been this share of persistence's."""
    accuracy = Accuracy(record)
    mean = np.nan_to_num(accuracy.truth + share * (accuracy.last[:, None] - accuracy.truth))
    bands = dict.fromkeys(("lower", "mean", "upper"), mean[rows])
    return judge_forecasts(Accuracy(replace(record, origins=record.origins[rows], **bands)))


@pytest.mark.parametrize(
    ("share", "good", "words"),
    [
        (0.8, True, "beat holding the last reading: their typical error is 20% lower"),
        (0.99, False, "no better"),
        (1.3, False, "worse than holding the last reading: their typical error is 30% higher"),
    ],
)
def test_forecasts_are_good_only_if_they_beat_persistence(record, share, good, words):
    verdict = judged(record, share)
    assert verdict.good == good and words in verdict.text


def test_twenty_two_forecasts_are_too_few_however_good(record):
    verdict = judged(record, 0.1, slice(22))
    assert not verdict.good and "22 were scored, and it takes 300" in verdict.text
    assert verdict.summary == "cannot be judged yet" and "1 more day " in verdict.next_step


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
    record = record_of(
        replace(history, notes=tuple(Note("flag", text) for text in flags(history))), config
    )
    assert judged(record, 0.5).good != leaks
    texts = judge_warnings(*warning_tables(record)).text, judge(compare_records(record, record))[1]
    assert ["'air' look interpolated" in text for text in texts] == [leaks] * 2


OURS = CurvePoint(0.18, 2, 1.0, 0.005, 0, 0.0, 480.0, 1)
MARGIN = replace(OURS, setting=0.75, drill_notice_seconds=300.0, mean_lead_seconds=60.0)
RECORD = replace(MARGIN, setting=0.65, drill_notice_seconds=240.0)


@pytest.fixture(scope="module")
def good(record):
    """Two weeks at a budget of 2 a week, in which chance explains up to 9 false warnings."""
    table = warning_tables(record)[0]
    return replace(table, days=14.0, published=OURS, margin=MARGIN, record=RECORD)


def test_warnings_are_good_with_more_notice_than_both_rules_and_few_false_ones(good):
    verdict = judge_warnings(good)
    assert verdict.good and "into service" in verdict.next_step
    assert "8 min in 24 simulated drills, with 2 false warnings in 14 days." in verdict.text
    assert "to warn at 0.75, gave 5 min" in verdict.text


@pytest.mark.parametrize(
    ("ours", "table", "summary", "words"),
    [
        ({"false_warnings": 10}, {}, FAIL, "10 false warnings in 14 days (5.0 a week)"),
        ({"false_warnings": 5}, {"days": 1.0}, FAIL, "with 5 false warnings in 1 day."),
        ({"false_warnings": 1}, {"days": 0.5}, UNJUDGED, "about 3 more days of history"),
        ({}, {"days": 1.5, "scored_share": 0.125}, UNJUDGED, "about 16 more days of history"),
        ({"drills_missed": 7}, {"days": 3.4}, UNJUDGED, "it takes 3.5 days"),
        ({"drill_notice_seconds": 310.0}, {}, MATCH, "accept more false ones"),
        ({"drill_notice_seconds": 310.0}, {"fixed": True}, MATCH, "Remove the limit's warn_prob"),
        ({"drill_notice_seconds": 260.0}, {}, FAIL, "later than a simple rule's"),
        ({"drills_missed": 7}, {}, FAIL, "too late for 7 of 24"),
        ({"time_under_warning": 0.6}, {}, FAIL, "60% of the time"),
        ({"time_under_warning": 0.6}, {"days": 1.0}, FAIL, "60% of the time"),
        ({"time_under_warning": 0.3}, {"days": 1.0}, UNJUDGED, "it takes 3.5 days"),
        ({}, {"drills": DrillTable(5, None, [])}, UNJUDGED, "5 of the 12 drills"),
        ({"caught": 9}, {"tested": True, "crossings": 12}, FAIL, "0 s in 12 real crossings"),
        (
            {"caught": 2, "mean_lead_seconds": 90},
            {"tested": True, "crossings": 12},
            FAIL,
            "If those were calibrations, leave them out",
        ),
        (
            {"caught": 2, "mean_lead_seconds": 90},
            {"tested": True, "crossings": 12},
            FAIL,
            "2 of 12",
        ),
        ({}, {"false_a_week": 0.25}, UNJUDGED, "it takes 28 days"),
    ],
)
def test_any_one_fault_keeps_warnings_from_passing_and_has_a_next_step(
    good, ours, table, summary, words
):
    verdict = judge_warnings(replace(good, published=replace(OURS, **ours), **table))
    assert (verdict.good, verdict.summary) == (False, summary)
    assert words in str(verdict) and verdict.next_step


@pytest.mark.parametrize(
    ("margin", "past", "summary", "words"),
    [
        ({}, {"drill_notice_seconds": 600}, FAIL, "past the week's record, gave 10 min"),
        ({"drill_notice_seconds": 600, "false_warnings": 9}, {}, FAIL, "at 0.75, gave 10 min"),
        ({"drill_notice_seconds": 600, "false_warnings": 10}, {}, PASS, "record, gave 4 min"),
        ({"drill_notice_seconds": 600, "time_under_warning": 0.2}, {}, PASS, "record, gave 4 min"),
        ({"drill_notice_seconds": 500, "false_warnings": 9}, {}, PASS, "8.3 min, with 9 false"),
        (
            {"drill_notice_seconds": 500, "false_warnings": 9},
            {"drill_notice_seconds": 480},
            MATCH,
            "record, gave 8 min",
        ),
        ({"false_warnings": 99}, {"drill_notice_seconds": 0}, PASS, "Neither simple rule gave"),
        ({"drill_notice_seconds": 0}, {"drill_notice_seconds": 0}, UNJUDGED, "to compare with"),
    ],
)
def test_the_baseline_is_the_harder_rule_of_those_that_keep_to_the_budget(
    good, margin, past, summary, words
):
    rules = {"margin": replace(MARGIN, **margin), "record": replace(RECORD, **past)}
    verdict = judge_warnings(replace(good, **rules))
    assert verdict.summary == summary and words in verdict.text


def test_one_more_false_warning_does_not_rule_out_a_rule_that_warns_earlier(good):
    margin = replace(MARGIN, drill_notice_seconds=600, false_warnings=10)
    table = replace(good, published=replace(OURS, false_warnings=9), margin=margin)
    assert "later than a simple rule's" in judge_warnings(table).text


def test_a_face_is_judged_by_each_heads_weakest_limit_and_ends_in_next_steps(good):
    def head(name, *changes):
        tables = [replace(good, **each) for each in changes]
        blank = dict.fromkeys(("label", "model_id", "about", "report", "previous"))
        verdicts = {"accuracy": Verdict(True, "", PASS), "warnings": [*map(judge_warnings, tables)]}
        return HeadFindings(name=name, tables=tables, **verdicts, **blank)

    heads = [head("a", {}, {"warn_probability": None}), *(head(n, {}, {"days": 1.5}) for n in "bc")]
    assert headline(heads[:1]).good and not headline(heads).good
    *_, row, _, said, first, second = "\n".join(lines(heads)).splitlines()
    assert " ".join(row.split()) == "c cannot be judged yet pass"
    assert said.startswith("The warnings pass at 1 of 3 heads, and cannot be judged yet at 2 of 3")
    assert first.startswith("Next, for a: Put the warnings into service")
    assert second == "Next, for b, c: Test again with about 2 more days of history."
    *_, step = lines([replace(heads[0], previous="a.firedamp")])
    assert step.startswith("Next, for a: Run firedamp compare")
