"""One contract for every default network: it learns, exports, and LiteRT gives its answers."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from firedamp.models.runner import Runner
from firedamp.scaling.scaler import Scaler
from firedamp_trainer.learners.catalogue import AUTO_FORECAST, NETWORKS
from firedamp_trainer.learners.networks.architectures import Dense
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.training.forecast.changes import default_settings
from firedamp_trainer.training.forecast.pipeline import choose

HORIZON = 4
SCALER = Scaler(columns=2, step_seconds=30, horizon=HORIZON)


def samples(seed, count=1000):
    """The change grows with the step, and with the size of one lag: no line fits that."""
    features = np.random.default_rng(seed).normal(size=(count, len(SCALER.owners))).astype("f")
    changes = (np.abs(features[:, :1]) * np.arange(1, HORIZON + 1) / 2).astype("f")
    return Samples(np.arange(count) * 30.0, 30, features, changes, np.zeros(count), np.ones(count))


def trained(kinds, updates, seed=0, **design):
    from firedamp_trainer.learners.networks.loop import fit
    from firedamp_trainer.learners.networks.on_changes import ChangesNetwork

    settings = (
        default_settings(10**6, HORIZON) | {"window": 30, "updates": updates, "dropout": 0} | design
    )
    designs = [Design.of(kind, settings, 1000) for kind in kinds]
    networks = [ChangesNetwork(each, SCALER, HORIZON, seed) for each in designs]
    fit(networks, samples(0))
    return networks


@pytest.mark.parametrize("kind", ["gur", "rvm"])
def test_a_kind_that_is_no_network_is_an_error(kind):
    with pytest.raises(LookupError, match=kind):
        Design.of(kind, default_settings(1000, HORIZON), 1000)


@pytest.mark.parametrize("kinds", [*([kind] for kind in NETWORKS), AUTO_FORECAST], ids="+".join)
def test_it_learns_and_the_graph_gives_the_whole_horizon_with_built_in_ops(kinds):
    from firedamp_trainer.learners.networks.blend import Blend

    members = trained(kinds, 150, learning_rate=0.02, layers=1 + ("rnn" in kinds))
    graph, test = Blend(members).export(samples(0).features), samples(1, 200)
    outputs = np.array(list(map(Runner(graph), test.features)))
    changes, widths = outputs[:, :HORIZON], outputs[:, HORIZON : 3 * HORIZON]
    assert test.rmse(changes) < 0.5 * test.rmse(test.changes.mean(0))
    assert (widths > 0).all()
    alone = [member.forecasts(test) for member in members]
    np.testing.assert_allclose(changes, np.mean(alone, axis=0), atol=1e-4)
    codes = schema.ModelT.InitFromPackedBuf(graph, 0).operatorCodes
    assert [code.customCode for code in codes if code.customCode] == []
    assert len(graph) < 200_000


@pytest.mark.parametrize("kind", ["gru", "lstm", "rnn"])
def test_a_cell_gives_what_the_one_in_keras_does(kind):
    from firedamp_trainer.learners.backend import keras
    from firedamp_trainer.learners.networks.ops import COLUMNS

    architecture, random = NETWORKS[kind], np.random.default_rng(0)
    cell = architecture.keras_cell(keras, 4, "tanh")
    if kind == "gru":
        cell = keras.layers.GRUCell(4, reset_after=False)  # as Cho et al. wrote it
    cell.build((5, 3))
    cell.set_weights([random.normal(size=each.shape) for each in cell.get_weights()])
    *kernels, bias = cell.get_weights()
    cuts = np.cumsum([4 * len(gates) for gates in architecture.GATES])[:-1]
    layers = list(map(Dense, np.hsplit(np.vstack(kernels), cuts), np.split(bias, cuts)))
    given = random.normal(size=(5, 3)).astype("f")
    memory = list(random.normal(size=(architecture.MEMORIES, 5, 4)).astype("f"))
    ours = architecture.step(COLUMNS, layers, given.T, [each.T for each in memory])
    np.testing.assert_allclose(np.swapaxes(ours, 1, 2), cell(given, memory)[1], atol=1e-5)


@pytest.mark.parametrize(("activation", "optimizer"), [("softmax", "nadam"), ("relu", "sgd")])
def test_other_settings_give_a_graph_that_is_the_network_too(activation, optimizer):
    from firedamp_trainer.learners.networks.blend import Blend

    (network,) = trained(["bp"], 20, activation=activation, optimizer=optimizer, dropout=0.2)
    run, test = Runner(Blend([network]).export(samples(0).features)), samples(1, 20)
    served = [run(row)[:HORIZON] for row in test.features]
    np.testing.assert_allclose(served, network.forecasts(test), atol=1e-5)


def test_a_network_learns_the_same_beside_others_as_alone():
    (alone,), (_, beside) = trained(["gru"], 30), trained(["bp", "gru"], 30)
    np.testing.assert_array_equal(alone.forecasts(samples(1)), beside.forecasts(samples(1)))


def test_a_graph_that_is_not_the_network_is_never_handed_out():
    from firedamp_trainer.learners.export import ExportError, checked, convert_function

    graph, rows = convert_function(lambda row: 2 * row, 3), np.ones((1, 3), "f")
    assert checked(graph, rows, 2 * rows) == graph
    with pytest.raises(ExportError):
        checked(graph, rows, 2 * rows + 0.01)


def test_the_blend_keeps_the_better_recurrent_network_and_loses_another_only_if_it_clearly_harms():
    test, random = samples(0), np.random.default_rng(0)
    gru, lstm, bp = test.changes + random.normal(0, 0.1, (3, *test.changes.shape))
    assert choose({"gru": gru, "lstm": lstm + 0.05, "bp": bp}, test) == ("gru", "bp")
    assert choose({"gru": gru + 0.05, "lstm": lstm, "bp": bp}, test) == ("lstm", "bp")
    assert choose({"gru": gru + 0.05, "lstm": lstm, "bp": bp + 1}, test) == ("lstm",)
    assert choose({"gru": gru + 1, "lstm": lstm + 1, "bp": bp}, test) == ("bp",)
