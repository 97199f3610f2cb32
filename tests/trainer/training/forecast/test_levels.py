import numpy as np
import pytest

from firedamp.forecast.on_levels import LevelScaler
from firedamp.models.manifest import MinMaxScaler
from firedamp.scaling.levels import Levels
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.history import History
from firedamp_trainer.learners import arima
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.recipes import Recipe, load_recipe
from firedamp_trainer.training.forecast.levels import (
    DEFAULT_SETTINGS,
    LevelsScaling,
    errors_of,
    persistence,
)
from firedamp_trainer.training.forecast.pipeline import ForecastPipeline
from firedamp_trainer.training.forecast.scaling import MethodForecasts
from firedamp_trainer.training.preparation import prepare

PIPELINE = ForecastPipeline(LevelsScaling)
nan = np.nan


def ramp(values, **settings):
    history = History(np.arange(1, len(values) + 1) * 60.0, {"ch4": np.array(values, float)}, 60.0)
    return prepare(history, Recipe(target="ch4", scaler="minmax", **settings))


def samples_of(history, recipe, window):
    return LevelsScaling(history, recipe, np.inf).samples_of(history, window)


def test_a_gap_is_filled_in_a_window_but_is_never_a_truth():
    samples = samples_of(*ramp([1, 2, nan, 4, 5, 6], horizon_steps=2), window=2)
    assert (samples.origins / 60).tolist() == [2, 4, 5]
    assert samples.features.tolist() == [[1, 2], [3, 4], [4, 5]]
    np.testing.assert_equal(samples.truths, [[nan, 4], [5, 6], [6, nan]])


def test_a_lone_spike_is_repaired_once_it_is_known_to_be_one():
    values = [1, 1.1, 1, 1.1, 1, 9, 1.2, 1.1, 1]
    samples = samples_of(*ramp(values, horizon_steps=1), window=2)
    windows = dict(zip(samples.origins / 60, samples.features.round(3).tolist(), strict=True))
    assert windows[6] == [1, 9]
    assert windows[7] == pytest.approx([1.1, 1.2])
    assert 9 not in samples.truths


def test_the_lstm_recipe_learns_from_580_rows_and_predicts_each_of_220():
    history, recipe = prepare(SAMPLES["methane-lstm"].table(0), load_recipe("methane-lstm"))
    learn, unseen = PIPELINE.split(history, recipe)
    test = PIPELINE.scaled(history, recipe).test
    assert (len(learn), len(unseen)) == (580, 220)
    assert test.truths[:, 0].tolist() == unseen.column("ch4").tolist()


def test_steps_better_counts_those_at_which_persistence_is_beaten():
    test = samples_of(*ramp(range(30), horizon_steps=4), window=1)
    # On a ramp persistence is out by 1, 2, 3 and 4.
    forecasts = np.nan_to_num(test.truths) + np.array([0.5, 1, 5, 0])
    errors = errors_of(MethodForecasts("x", forecasts, None), test)
    assert errors.extra == {"RMSE of step 1": 0.5, "steps better": 3}
    assert persistence(test).extra == {"RMSE of step 1": 1}


@pytest.mark.parametrize("differences", [0, 1])
def test_arima_forecasts_from_each_origin_as_statsmodels_does_from_a_series_that_ends_there(
    differences, monkeypatch
):
    monkeypatch.setattr(arima, "AR_ORDERS", (2,))
    monkeypatch.setattr(arima, "MA_ORDERS", (1,))
    series = SAMPLES["methane-lstm"].table(0).column("ch4")[:200].copy()
    series[158] = nan
    model = arima.fit(series[:150], differences)
    every = arima.forecasts(model, series, 5)
    for origin in (149, 160, 199):
        assert every[origin] == pytest.approx(model.apply(series[: origin + 1]).forecast(5))


def test_each_step_is_the_one_step_network_on_a_window_that_holds_its_own_predictions():
    from firedamp_trainer.learners.networks.on_levels import LevelsNetwork

    design = Design.of("bp", DEFAULT_SETTINGS | {"window": 2, "units": 4, "activation": "relu"}, 1)
    scaler = LevelScaler(MinMaxScaler.of(Levels.fit([[0, 0]], "ab"), [0, 0]), "ab", "a")
    network = LevelsNetwork(design, scaler, outputs=1, horizon=3, seed=0)
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in [(4, 4), 4, (4, 1), 1]]
    window, expected = [0.1, 0.7, 0.3, 0.9], []
    network.model.set_weights(weights)
    given = network.predict(np.array([window]))[0]
    for _ in range(3):
        expected.extend(np.maximum(window @ weights[0] + weights[1], 0) @ weights[2] + weights[3])
        window = [*window[2:], expected[-1], 0.9]
    assert given == pytest.approx(expected, rel=1e-5)


def test_a_network_learns_a_wave_and_the_same_seed_gives_the_same_one():
    learner = {"window": 3, "units": 16, "learning_rate": 0.02, "epochs": 100}
    history, recipe = ramp(2 + np.sin(np.arange(400) / 3), model="bp", learner=learner)
    scaling = PIPELINE.scaled(history, recipe)
    first, again = (scaling.test_forecasts(*scaling.train(["bp"])) for _ in range(2))
    assert errors_of(first, scaling.test).rmse < 0.2 * persistence(scaling.test).rmse
    assert first.values.tolist() == again.values.tolist()

    wild = recipe.tuned({"optimizer": "sgd", "activation": "relu", "learning_rate": 1e30})
    with pytest.raises(FloatingPointError):
        PIPELINE.scaled(history, wild).train(["bp"])
