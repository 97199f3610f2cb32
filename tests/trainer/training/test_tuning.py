from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.models.file import read_model
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.recipes import load_recipe
from firedamp_trainer.training.pipeline import pipeline_for
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.tuning import tune

WAYS = {
    "default": ("methane-lstm", None, {"target": "ch4", "model": "bp"}),
    "minmax": ("goaf-co-rnn", "goaf-co-rnn", {}),
    "estimate": ("shaft-temperature-ga-bp", "shaft-temperature-ga-bp", {}),
}


def prepared(way, **more):
    sample, recipe, overrides = WAYS[way]
    search = {"search": {"method": "ga", "trials": 3}}
    return prepare(SAMPLES[sample].table(0), load_recipe(recipe, overrides | search | more))


def spied(recipe, calls):
    """The real way of training, but its trials only note the rows that they are given."""
    real = pipeline_for(recipe)
    return SimpleNamespace(
        split=real.split,
        search_space=real.search_space,
        validation_error=lambda learn, recipe: calls.append(learn) or 1.0,
    )


@pytest.mark.parametrize("way", WAYS)
def test_no_trial_is_given_a_test_row(way):
    history, recipe = prepared(way)
    marks = np.arange(len(history), dtype=float)
    history, calls = replace(history, columns=history.columns | {recipe.target: marks}), []
    tune(spied(recipe, calls), history, recipe, jobs=1)
    test = set(pipeline_for(recipe).split(history, recipe)[1].column(recipe.target))
    assert len(calls) == 3
    assert len(test) >= 0.1 * len(history)
    assert all(test.isdisjoint(learn.column(recipe.target)) for learn in calls)


def test_trials_are_reused_only_for_the_same_rows_and_recipe(tmp_path):
    def new_trials(history, recipe):
        tune(spied(recipe, calls := []), history, recipe, tmp_path / "trials", jobs=1)
        return len(calls)

    history, recipe = prepared("minmax")
    assert [new_trials(history, recipe) for _ in range(2)] == [3, 0]
    assert new_trials(*prepared("minmax", search={"method": "ga", "trials": 5})) == 2
    assert new_trials(history.rows(slice(1, None)), recipe) == 3
    assert new_trials(*prepared("minmax", log=[])) == 3


def test_the_default_forecaster_can_be_tuned():
    space = {"method": "sweep", "space": {"learning_rate": [0.003]}}
    history, recipe = prepared(
        "default", learner={"updates": 30, "learning_rate": 1e30}, search=space
    )
    found = tune(pipeline_for(recipe), history, recipe, jobs=1)
    assert found.trials[0].error is None
    assert 0 < found.best.error < np.ptp(history.column("ch4"))


@pytest.mark.slow
def test_train_tunes_an_estimate_on_a_dask_cluster(tmp_path, monkeypatch, capsys, dask_scheduler):
    monkeypatch.chdir(tmp_path)
    main(["sample", "self-heating-rvm", "--out", "a.csv"])
    command = "train a.csv --recipe self-heating-rvm --tune pso --trials 6 --out a.firedamp"
    assert main([*command.split(), "--scheduler", dask_scheduler]) == 0
    out, err = capsys.readouterr()
    assert "up to 2 at once" in err
    assert "trial 6 " in err
    assert "Search by pso, 6 trials" in out
    assert read_model(tmp_path / "a.firedamp").spec.learner == "rvm"
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".firedamp", ".html"]
