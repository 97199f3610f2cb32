import math
import os
import statistics
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.errors import UserError
from firedamp_trainer.learners.hyperparameters import Hyperparameters, Range
from firedamp_trainer.recipes import SearchSettings
from firedamp_trainer.search.methods import search
from firedamp_trainer.search.space import Cube
from firedamp_trainer.search.trial_log import TrialLog
from firedamp_trainer.search.workers import cluster, local_cores
from rig.waiting import free_port

METHODS = ["pso", "ga", "sweep", "random"]
CUBE = Cube(
    {
        "units": Range(low=8, high=256, log=True),
        "learning_rate": Range(low=1e-4, high=1, log=True),
        "dropout": Range(low=0, high=0.5),
        "layers": Range(low=1, high=3),
    }
)
START = {"units": 8, "learning_rate": 0.5, "dropout": 0.5, "layers": 1}


def bowl(settings):
    """Zero at 64 units, a rate of 0.01, a dropout of 0.125 and two layers."""
    return (
        math.log(settings["units"] / 64) ** 2
        + math.log10(settings["learning_rate"] / 0.01) ** 2
        + (4 * settings["dropout"] - 0.5) ** 2
        + (settings["layers"] - 2) ** 2
    )


def run(method, objective=bowl, cube=CUBE, jobs=1, seed=0, trial_log=None, **budget):
    with local_cores(objective, jobs) as workers:
        settings = SearchSettings(method=method, **budget)
        return search(settings, cube, START, workers, seed, trial_log or TrialLog(None, ""))


def tried(found):
    return [(trial.settings, trial.error, trial.stage) for trial in found.trials]


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_every_point_of_the_cube_is_a_valid_setting_within_its_range(point):
    settings = Hyperparameters(**CUBE.settings(point))
    assert 8 <= settings.units <= 256
    assert 1e-4 <= settings.learning_rate <= 1
    assert 0 <= settings.dropout <= 0.5
    assert settings.layers in (1, 2, 3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [1, 11])
def test_a_search_starts_with_the_given_settings_and_keeps_to_its_budget(method, trials):
    calls = []
    found = run(method, lambda settings: calls.append(settings) or bowl(settings), trials=trials)
    assert [trial.settings for trial in found.trials] == calls
    assert len({str(settings) for settings in calls}) == len(calls) == trials
    assert calls[0] == START


@pytest.mark.parametrize("method", ["pso", "ga"])
def test_it_gets_nearer_the_bottom_of_a_bowl_than_random_search(method):
    def typical(method):
        return statistics.median(run(method, seed=n, trials=40).best.error for n in range(15))

    assert typical(method) < 0.7 * typical("random")


def test_pso_goes_on_in_a_small_box_around_the_best_coarse_trial():
    trials = run("pso", trials=40).trials
    centre = min((t for t in trials if t.stage == "coarse"), key=lambda t: t.error).settings
    fine = [t.settings for t in trials if t.stage == "fine"]
    assert [t.stage for t in trials[-len(fine) :]] == ["fine"] * len(fine)
    assert len(fine) >= 10
    assert all(abs(each["dropout"] - centre["dropout"]) <= 0.2 * 0.5 + 0.001 for each in fine)


def test_a_sweep_varies_one_setting_at_a_time_and_keeps_the_best_of_each():
    found = run("sweep")
    rates = [trial.settings for trial in found.trials if trial.stage == "learning_rate"]
    assert rates == [START | {"units": 45, "learning_rate": 10.0**n} for n in range(-4, 1)]
    assert found.best.settings == {
        "units": 45,
        "learning_rate": 0.01,
        "dropout": 0.125,
        "layers": 2,
    }


@pytest.mark.parametrize("method", METHODS)
def test_a_space_smaller_than_the_budget_ends_the_search(method):
    found = run(method, lambda s: s["layers"], Cube({"layers": (2, 3)}), trials=500)
    assert len(found.trials) <= 3


def test_no_trial_starts_once_the_time_is_up():
    found = run("pso", lambda settings: time.sleep(0.05) or bowl(settings), time=0.2)
    assert 1 <= len(found.trials) <= 4


@pytest.mark.parametrize("method", METHODS)
def test_trials_that_diverge_are_recorded_and_passed_over(method):
    def treacherous(settings):
        if settings["learning_rate"] > 0.6:
            raise FloatingPointError
        if settings["units"] > 200:
            raise UserError("too few rows for so many units")
        return math.nan if settings["learning_rate"] > 0.05 else bowl(settings)

    found = run(method, treacherous, trials=30)
    assert found.trials[0].error is None
    assert found.best.settings["learning_rate"] <= 0.05


def test_a_search_in_which_nothing_trains_says_why():
    def refuse(settings):
        raise UserError("too few rows")

    with pytest.raises(UserError, match="all 6 trials diverged"):
        run("pso", lambda settings: math.inf, trials=6)
    with pytest.raises(UserError, match="too few rows"):
        run("pso", refuse)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("finished", [3, 13])
def test_an_interrupted_search_resumes_to_the_same_end(tmp_path, method, finished):
    path, calls = tmp_path / "trials.jsonl", []

    def interrupted(settings):
        calls.append(settings)
        if len(calls) == finished + 1:
            raise KeyboardInterrupt
        return bowl(settings)

    with pytest.raises(KeyboardInterrupt):
        run(method, interrupted, trial_log=TrialLog(path, "a"), trials=16)
    with path.open("a") as file:
        file.write('\n{"search": "a", "sett')
    resumed = run(method, interrupted, trial_log=TrialLog(path, "a"), trials=16)
    assert tried(resumed) == tried(run(method, trials=16))
    assert len(calls) == 17  # only the interrupted one ran twice
    assert len(TrialLog(path, "a").entries) == 16
    assert not TrialLog(path, "other rows").entries


def test_time_spent_before_an_interruption_counts(tmp_path):
    def slow(settings):
        return time.sleep(0.05) or bowl(settings)

    first = run("ga", slow, trial_log=TrialLog(tmp_path / "trials", ""), time=0.12)
    assert tried(run("ga", slow, trial_log=TrialLog(tmp_path / "trials", ""), time=0.12)) == tried(
        first
    )


def meeting(folder):
    """The bowl, but its trials end only once two processes have begun one."""

    def objective(settings):
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 120
        while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        return abs(math.log(settings["units"] / 64)) + settings["dropout"]

    return objective


def test_local_cores_share_the_trials_and_change_none(tmp_path):
    found = run("pso", meeting(tmp_path), jobs=2, trials=12)
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2
    assert tried(found) == tried(run("pso", meeting(tmp_path), trials=12))


def test_a_process_that_dies_is_explained():
    with pytest.raises(UserError, match="out of memory"):
        run("pso", lambda settings: os._exit(1), jobs=2)


def test_two_dask_workers_share_the_trials_and_change_none(tmp_path, dask_scheduler):
    with cluster(meeting(tmp_path), dask_scheduler) as workers:
        found = search(
            SearchSettings(method="pso", trials=12), CUBE, START, workers, 0, TrialLog(None, "")
        )
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2
    assert tried(found) == tried(run("pso", meeting(tmp_path), trials=12))


def test_a_scheduler_that_is_not_there_is_explained(monkeypatch):
    monkeypatch.setattr("firedamp_trainer.search.workers.CONNECT_SECONDS", 0.3)
    nobody = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(UserError, match="no Dask scheduler there"), cluster(bowl, nobody):
        pass
