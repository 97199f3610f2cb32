import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history import History
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.preparation import prepare, rows_until


def history(step=30.0, rows=12_000, **changed):
    waves = {name: np.sin(np.arange(rows) / n) for n, name in enumerate(["air", "ch4", "co"], 3)}
    return History(np.arange(rows) * step, waves | changed, step)


def settled(table, **settings):
    return prepare(table, Recipe(**{"target": "CH4"} | settings))[1]


def test_the_default_inputs_are_the_live_columns_and_the_dead_are_named():
    table = history(co=np.where(np.arange(12_000) < 6000, np.arange(12_000), np.nan))
    rows, recipe = prepare(table, Recipe(target="CH4"))
    assert (recipe.target, recipe.inputs) == ("ch4", ("ch4", "air"))
    assert "'co'" in rows.notes[-1].text


def test_a_column_is_judged_dead_only_on_the_rows_before_until():
    table = history(co=np.where(np.arange(12_000) < 6000, np.arange(12_000), np.nan))
    rows, recipe = prepare(rows_until(table, 6000 * 30.0), Recipe(target="ch4"))
    assert (len(rows), recipe.inputs) == (6000, ("ch4", "air", "co"))


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        ({"inputs": "air"}, ("ch4", "air")),
        ({"inputs": "air", "scaler": "minmax"}, ("air",)),
        ({"inputs": "air,ch4,AIR", "scaler": "minmax"}, ("ch4", "air")),
        ({"job": "estimate"}, ("air", "co")),
    ],
)
def test_the_target_leads_the_inputs_where_it_is_one(settings, inputs):
    assert settled(history(), **settings).inputs == inputs


def test_an_estimate_is_never_shown_its_target_by_way_of_a_formula():
    ratio = {"r": {"kind": "ratio", "inputs": {"numerator": "ch4", "denominator": "air"}}}
    assert settled(history(rows=50), job="estimate", derived=ratio).inputs == ("air", "co")
    with pytest.raises(UserError, match="'r' gives away the target"):
        settled(history(rows=50), job="estimate", derived=ratio, inputs="co,r")


@pytest.mark.parametrize(
    ("step", "settings", "steps"),
    [
        (30, {}, 20),
        (1, {}, 60),
        (86_400, {}, 5),
        (30, {"step": "2m", "horizon": "30m"}, 15),
        (120, {"horizon": "5m"}, 3),
        (0.1, {"horizon": "0.3s"}, 3),
        (30, {"horizon": "1m", "horizon_steps": 9}, 2),
    ],
)
def test_the_horizon_in_steps(step, settings, steps):
    assert settled(history(step), **settings).horizon_steps == steps


def test_the_step_is_the_targets_own_when_it_is_read_less_often():
    slow = np.where(np.arange(12_000) % 4, np.nan, np.arange(12_000))
    assert settled(history(ch4=slow)).step == 120


def test_rows_counts_the_targets_newest_readings():
    slow = np.where(np.arange(12_000) % 4, np.nan, np.arange(12_000))
    rows, _ = prepare(history(ch4=slow), Recipe(target="ch4", rows=3))
    assert rows.column("ch4")[::4].tolist() == [11_988, 11_992, 11_996]
    assert "newest 3 rows of 3,000" in rows.notes[-1].text


@pytest.mark.parametrize(
    ("changed", "settings", "message"),
    [
        ({"ch4": np.full(12_000, 0.3)}, {}, "always 0.3"),
        ({"ch4": np.full(12_000, np.nan)}, {}, "no readings"),
        ({"co": np.full(12_000, np.nan)}, {"inputs": "co"}, "'co' has no readings"),
        ({}, {"step": "5s"}, "shorter than the 30s between readings"),
        ({}, {"horizon": "10"}, "a bare number is seconds"),
        ({}, {"horizon": "1d"}, "2,880 steps"),
        ({}, {"inputs": "air", "log": "co"}, "neither an input nor the target"),
    ],
)
def test_what_cannot_be_learned_is_refused(changed, settings, message):
    with pytest.raises(UserError, match=message):
        settled(history(**changed), **settings)
