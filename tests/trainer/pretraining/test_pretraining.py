"""The recipe behind the shipped surge network, at a small size."""

import numpy as np
import pytest

from firedamp.models.runner import Runner
from firedamp.models.surge_network import FILE
from firedamp_trainer.pretraining import __main__ as recipe


@pytest.fixture(scope="module")
def table():
    return recipe.simulate(12)


def log_loss(graph, table):
    """Of the chance that it gives to any surge at all."""
    run, surge = Runner(graph), table[:, -1] > 0
    chances = np.array([run(row)[0] for row in table[:, :-2]]).clip(1e-6, 1 - 1e-6)
    return np.average(-np.log(np.where(surge, chances, 1 - chances)), weights=table[:, -2])


def constant_loss(table):
    share = np.average(table[:, -1] > 0, weights=table[:, -2])
    return -share * np.log(share) - (1 - share) * np.log(1 - share)


def test_the_simulation_is_seeded(table):
    again = recipe.simulate(2)
    assert len(again) and np.array_equal(again, table[: len(again)])


def test_the_shipped_network_fits_todays_features_on_sensors_that_it_never_saw(monkeypatch):
    monkeypatch.setattr(recipe, "SEED", 1)
    unseen = recipe.simulate(20)
    assert log_loss(FILE.read_bytes(), unseen) < 0.6 * constant_loss(unseen)


def test_the_recipe_gives_a_graph_that_has_learned(table, monkeypatch):
    monkeypatch.setattr(recipe, "BATCH", 64)
    graph = recipe.export(recipe.fit(table).get_weights(), table[:, :-2])
    assert log_loss(graph, table) < 0.7 * constant_loss(table)
    assert (np.diff(Runner(graph)(table[0, :-2])) <= 1e-6).all()
