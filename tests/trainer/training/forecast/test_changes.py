import json

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.models.file import read_model
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.forecasts import backtest
from firedamp_trainer.backtesting.setups import setup_for_model
from firedamp_trainer.demo.longwall import simulate, write_csv
from firedamp_trainer.history import History, parse_time, read_history
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.forecast.trust import trust_in
from firedamp_trainer.training.pipeline import pipeline_for
from firedamp_trainer.training.preparation import prepare


def train(history, out, *options):
    data = write_csv(history, out.with_suffix(".csv"))
    assert main(["train", str(data), "--target", "corner", "--out", str(out), *options]) == 0
    return out


def test_the_defaults_work_on_a_few_hundred_rows(tmp_path, capsys):
    out = train(simulate(days=1).rows(slice(400)), tmp_path / "a.firedamp")
    printed = capsys.readouterr().out
    assert all(f"\n{name}" in printed for name in ("gru alone", "lstm alone", "bp alone", "pers"))
    assert main(["inspect", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["scores"]["rmse_ratio"] < 1.2


def test_a_short_history_is_trusted_as_far_as_unseen_rows_bear_it_out():
    random, count = np.random.default_rng(0), 60
    truth, noise = random.normal(size=(2, count, 20)).astype("f")
    unseen = Samples(
        np.arange(count), 30, np.zeros((count, 1)), truth, np.zeros(count), np.ones(count)
    )
    assert trust_in(truth + 0.1 * noise, unseen, learned=300) > 0.9
    assert trust_in(3 * noise, unseen, learned=300) < 0.05
    assert trust_in(0.1 * noise, unseen, learned=1100) == pytest.approx(0.5, abs=0.01)
    assert trust_in(0.1 * noise, unseen, learned=80_000) > 0.99


def test_the_model_depends_on_the_seed_and_on_no_row_from_until_on(tmp_path):
    history = simulate(days=1).rows(slice(700))
    later = np.arange(700) >= 600
    changed = History(history.times, {n: v + later for n, v in history.columns.items()}, 30.0)
    options = ("--model", "bp", "--set", "updates=30", "--until", "2026-01-05T05:00:00Z", "--seed")

    def learned(history, seed):
        model = read_model(train(history, tmp_path / "a.firedamp", *options, seed))
        features = np.linspace(-1, 1, model.spec.scaler.corrector_features - 15)  # less the summary
        return model.spec, model.predict(features).tolist()

    assert learned(changed, "1") == learned(history, "1") != learned(history, "2")


def test_a_derived_column_can_be_the_target(tmp_path):
    ratio = ("--derive", "corner/return", "--target", "corner/return")
    options = (*ratio, "--model", "bp", "--set", "updates=5")
    spec = read_model(train(simulate(days=1).rows(slice(400)), tmp_path / "a", *options)).spec
    assert (spec.target, list(spec.derived)) == ("corner/return", ["corner/return"])
    assert spec.scores["persistence_rmse"] > 0


@pytest.mark.parametrize(("scaler", "units"), [("changes", [5, 7, 7]), ("minmax", [5])])
def test_auto_gives_each_network_its_preset(scaler, units):
    settings = {"learner": {"units": 7}, "presets": {"gru": {"units": 5}}}
    recipe = Recipe(target="corner", scaler=scaler, **settings)
    history, recipe = prepare(simulate(days=1).rows(slice(400)), recipe)
    scaling = pipeline_for(recipe).scaled(history, recipe)
    networks = [scaling.new_network(kind, scaling.learning_samples(kind)) for kind in recipe.kinds]
    assert [network.design.units for network in networks] == units


@pytest.mark.parametrize("blow", ["doubled and raised", "inputs die"])
def test_it_still_beats_persistence_on_what_training_never_saw(longwall, blow):
    history, split = read_history(longwall.history), parse_time(longwall.split, None)
    history, told = history.since(split - 3600), []
    later = history.times >= split
    for name in "corner", "return":
        if blow == "doubled and raised":
            history.columns[name][later] = 2 * history.columns[name][later] + 0.5
        elif name != "corner":
            history.columns[name][later] = history.columns["shearer"][later] = np.nan
    stage = setup_for_model(read_model(longwall.model), history, {})
    figures = Accuracy(backtest(stage, history, split, told.append)).figures()
    assert figures["answered"] > 0.99
    assert figures["rmse_ratio"] < 1
    assert figures["coverage"] > 0.85
    assert told[-1].missing_inputs == ["return", "shearer"] * (blow == "inputs die")
