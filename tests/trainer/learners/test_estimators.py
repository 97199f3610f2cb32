"""One contract for every estimator: it learns, exports, and LiteRT gives its mean and variance."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from firedamp.models.runner import Runner
from firedamp_trainer.learners.catalogue import ESTIMATORS
from firedamp_trainer.learners.estimators.backprop import ACTIVATIONS, BackPropagation
from firedamp_trainer.learners.estimators.kernels import (
    RadialNetwork,
    RelevanceVectors,
    SupportVectors,
)
from firedamp_trainer.learners.estimators.regression import Linear
from firedamp_trainer.learners.hyperparameters import GeneticStart

LEARNERS = {
    "rvm": RelevanceVectors(1.0),
    "svr": SupportVectors(1.0, 10),
    "rbf": RadialNetwork(1.0, 16),
    "bp": BackPropagation(),
    "ga-bp": BackPropagation(genetic_start=GeneticStart()),
}


def rows(seed, count, noise):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (count, 2))
    return x, np.sin(2 * x[:, 0]) * x[:, 1] + random.normal(0, noise, count)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_what_no_line_fits_and_the_graph_gives_the_same(name):
    from firedamp_trainer.learners.export import export_regression

    (x, y), (new, truth) = rows(0, 120, 0.05), rows(1, 100, 0)
    fitted = LEARNERS[name].fit(x, y, seed=0)
    graph = export_regression(fitted, x)
    served = np.array(list(map(Runner(graph), new)))
    np.testing.assert_allclose(served, fitted(new), atol=1e-3)
    assert np.std(served[:, 0] - truth) < 0.2 * np.std(Linear().fit(x, y, 0)(new)[:, 0] - truth)
    np.testing.assert_array_equal(LEARNERS[name].fit(x, y, seed=0)(new), fitted(new))
    assert len(graph) < 20_000


def test_every_estimator_of_the_catalogue_is_held_to_that_contract():
    tested = {Linear, *map(type, LEARNERS.values())}
    assert set(ESTIMATORS.values()) == tested


def test_the_rvm_finds_the_noise_and_doubts_more_where_rows_are_few():
    x, y = rows(0, 300, 0.1)
    kept = np.abs(x[:, 0]) > 0.6
    fitted = RelevanceVectors(0.5).fit(x[kept], y[kept] + np.cos(x[kept, 0]), seed=0)
    assert fitted.noise**0.5 == pytest.approx(0.1, rel=0.2)
    assert (
        fitted(np.array([[1.3, 1.0]]))[0, 1] > fitted(np.array([[0.8, 0.0]]))[0, 1] > fitted.noise
    )


def test_the_rvm_comes_within_15_percent_of_tippings_sinc_with_no_more_vectors():
    """At one width. `make papers` chooses it by cross-validation, and adds Friedman 1."""
    x, new, runs = np.linspace(-10, 10, 100)[:, None], np.linspace(-10, 10, 1000)[:, None], []
    for seed in range(20):
        y = np.sinc(x[:, 0] / np.pi) + np.random.default_rng(seed).normal(0, 0.1, 100)
        fitted = RelevanceVectors(3.0).fit(x, y, seed)
        errors = fitted(new)[:, 0] - np.sinc(new[:, 0] / np.pi)
        runs.append((np.sqrt(np.mean(errors**2)), len(fitted.weights)))
    assert (np.mean(runs, axis=0) <= (1.15 * 0.0326, 6.7)).all()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_back_propagation_gives_the_slope_that_differences_do(activation):
    network, (x, y) = BackPropagation(units=3, layers=2, activation=activation), rows(0, 20, 0.1)
    genes = np.random.default_rng(1).normal(size=3 * 3 + 4 * 3 + 4)
    expected = approx_fprime(genes, lambda each: network.gradient(each, x, y)[0])
    np.testing.assert_allclose(network.gradient(genes, x, y)[1], expected, atol=1e-4)


def test_the_genetic_start_improves_over_its_thirty_generations():
    x, y = rows(0, 50, 0.05)

    def error(**settings):
        untrained = BackPropagation(genetic_start=GeneticStart(**settings), goal=np.inf)
        return np.mean((untrained.fit(x, y, seed=0)(x)[:, 0] - y) ** 2)

    best = [error(generations=count) for count in (1, 2, 5, 10, 20, 30)]
    assert best == sorted(best, reverse=True)
    assert best[-1] == error()
    assert best[-1] < best[0]


def test_the_genetic_start_keeps_to_the_range_of_a_random_one():
    untrained = BackPropagation(genetic_start=GeneticStart(), goal=np.inf)
    ((weights, _),) = untrained.fit(*rows(0, 50, 0.05), seed=0).features.layers
    assert 0.4 < np.abs(weights).max() <= 0.5
