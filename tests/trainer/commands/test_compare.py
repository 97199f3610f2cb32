import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.models.file import read_model
from firedamp_trainer.api.trainings import Plan, train
from firedamp_trainer.demo.longwall import simulate
from firedamp_trainer.history import History, parse_time, read_history
from firedamp_trainer.recipes import load_recipe
from firedamp_trainer.training.preparation import prepare
from rig.model_files import repacked

FORMATS = Path(__file__).parents[2] / "agent/models/formats"
RELEASED, SHORT, ESTIMATE = (FORMATS / f"1{kind}.firedamp" for kind in ("", "-minmax", "-estimate"))
CONFIG = """
timezone = "Asia/Shanghai"
[sensors.upper]
topic = "upper"
column = "corner"
limits = { alarm = 1.5 }
[sensors.return]
topic = "return"
[forecasts.upper]
model = "upper.firedamp"
horizon = "10m"
"""


@pytest.fixture
def compare(capsys, tmp_path, monkeypatch):
    """The JSON, or else the message of a refusal."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main(["compare", *map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert status in (0, 2)
        return printed.err.splitlines()[-1] if status else json.loads(printed.out)

    return run


@pytest.fixture(scope="module")
def retrained(longwall, tmp_path_factory):
    """The shared model's recipe again, with some keys changed."""
    history, folder = read_history(longwall.history), tmp_path_factory.mktemp("retrained")
    keys = {"target": "corner", "inputs": "corner,return,shearer", "horizon": "10m", "model": "gru"}

    def run(name, **changed):
        recipe = load_recipe(None, keys | {"learner": {"updates": 400}} | changed)
        Plan(*prepare(history.before(parse_time(longwall.split)), recipe)).fit(1).save(
            folder / name
        )
        return folder / name

    return run


def write_later(path, rows=800, offset=30.0, names=("corner", "return")):
    """Simulated rows that start `offset` seconds after the last that RELEASED learned from."""
    day = simulate(days=1, seed=3, dropouts=False)
    times = read_model(RELEASED).spec.trained_until + offset + 30.0 * np.arange(rows)
    columns = dict(zip(names, (day.columns[n][:rows] for n in ("corner", "return")), strict=True))
    Path(path).write_text(replace(day, times=times, columns=columns).as_csv())
    return path


def renamed(path, name):
    def change(manifest):
        spec = manifest.get("spec", manifest)
        spec.update(target=name, inputs=[name, "return"])
        spec["ranges"][name] = spec["ranges"].pop("corner")

    return repacked(RELEASED, Path(path), change, reseal=True)


@pytest.mark.slow
def test_seeds_of_one_recipe_are_usually_the_same(compare, longwall, retrained):
    models = [longwall.model, *(retrained(f"seed{seed}", seed=seed) for seed in (1, 2))]
    data = longwall.history, "--limit", 1.5, "--from", "2026-01-08 12:00"
    verdicts = [compare(*pair, *data)["verdict"] for pair in combinations(models, 2)]
    assert verdicts.count("same") >= 2


def test_a_model_of_300_rows_is_worse(compare, longwall, retrained):
    small = retrained("small", rows=300)
    found = compare(longwall.model, small, longwall.history)
    assert (found["verdict"], found["from"]) == ("worse", longwall.split)
    assert 1 < found["interval"][0] < found["new"]["rmse"] / found["old"]["rmse"]
    assert found["old"]["persistence_rmse"] == found["new"]["persistence_rmse"]
    assert compare(small, longwall.model, longwall.history)["verdict"] == "better"


def test_both_models_get_the_budget_and_the_threshold_that_are_given(compare):
    options = "--false-a-week", 5, "--warn-probability", 0.4
    (limit,) = compare(SHORT, SHORT, write_later("later.csv", 200), *options)["warnings"]
    assert (limit["false_a_week"], limit["old"]["setting"], limit["new"]["setting"]) == (
        5,
        0.4,
        0.4,
    )


def test_a_released_model_with_a_short_horizon_warns_later_though_no_limit_is_given(compare):
    found = compare(RELEASED, SHORT, write_later("later.csv"))
    assert (found["verdict"], found["horizon_seconds"]) == ("worse", 120)
    assert (found["warnings"][0]["name"], found["warnings"][0]["interval"][1] < 0) == (
        "stand-in",
        True,
    )


def test_a_config_may_name_the_horizon_of_one_model_alone(compare):
    Path("face.toml").write_text(CONFIG)
    found = compare(RELEASED, SHORT, write_later("later.csv"), "--config", "face.toml")
    assert [(each["name"], each["threshold"]) for each in found["warnings"]] == [("alarm", 1.5)]


def test_a_sensors_two_names_are_one_target_by_the_config_alone(compare, capsys):
    Path("face.toml").write_text(CONFIG)
    files = RELEASED, renamed("new", "upper"), write_later("export.csv", names=("upper", "return"))
    assert "OLD is a model of 'corner' and NEW of 'upper'" in compare(*files)
    assert main(["compare", *map(str, files), "--config", "face.toml"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "from 2026-01-12 08:00:00+08:00 on" in lines[0]
    assert lines[-1].startswith("same: ")
    assert "1.000 to 1.000" in lines[-1]


def test_a_calibration_is_not_scored_unless_a_list_leaves_it_in(compare):
    history = read_history(Path(write_later("clean.csv")))
    history.columns["corner"][400:403] = 2.0
    Path("tested.csv").write_text(history.as_csv())
    Path("list.csv").write_text("sensor,start,end\nreturn,2026-01-12T01:00Z,2026-01-12T01:01Z")
    clean, tested, listed = (
        compare(RELEASED, RELEASED, *data)["old"]["persistence_rmse"]
        for data in (["clean.csv"], ["tested.csv"], ["tested.csv", "--exclude", "list.csv"])
    )
    assert tested == pytest.approx(clean, rel=0.02)
    assert listed > 2 * clean


def test_a_backtest_in_another_zone_takes_no_learned_row_for_unseen(capsys, tmp_path):
    """RELEASED read these wall-clock times as UTC. In Denver they are seven hours later."""
    path = write_later(tmp_path / "local.csv", rows=200, offset=-3000)
    path.write_text(path.read_text().replace("Z", ""))
    options = "--timezone", "America/Denver", "--report", tmp_path / "a.html", "--json"
    assert main(["backtest", *map(str, (RELEASED, path, *options))]) == 0
    assert json.loads(capsys.readouterr().out)["from"] == "2026-01-12T07:00:00Z"


@pytest.mark.parametrize(
    ("rows", "offset", "options", "cause"),
    [
        (800, -24_000, [], "learned from rows up to 2026-01-11T23:59:30Z"),
        (800, -24_000, ["--from", "2026-01-01"], "learned from rows up to"),
        (800, -20_000, ["--from", "2026-01-01"], "it takes 600"),
        (1, 30, [], "no unseen origin"),
    ],
)
def test_too_few_unseen_rows_are_refused_with_the_way_to_get_some(
    compare, rows, offset, options, cause
):
    message = compare(RELEASED, RELEASED, write_later("export.csv", rows, offset), *options)
    assert cause in message
    assert "--until" in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((RELEASED, ESTIMATE), "OLD gives forecasts and NEW gives estimates"),
        ((ESTIMATE, ESTIMATE, "--limit", 1), "is for forecasts"),
        ((RELEASED, SHORT, "--forecast", "upper"), "give --config too"),
        ((RELEASED, SHORT, "--from", "2030-01-01"), "after the history's last row"),
    ],
)
def test_what_cannot_be_compared_is_refused(compare, arguments, cause):
    assert cause in compare(*arguments[:2], write_later("later.csv", 9), *arguments[2:])


@pytest.mark.parametrize("dated", [False, True], ids=["by checksums", "by time"])
def test_estimates_are_compared_on_the_rows_that_neither_learned_from(compare, dated):
    a, b, noise = np.random.default_rng(0).uniform(1, 2, (3, 150))
    times = 1_772_352_000.0 + 60 * np.arange(150) if dated else None
    table = History(times, {"a": a, "b": b, "t": a + b + noise / 10}, 60.0)
    for name, inputs, rows in ("old", "a", slice(50)), ("new", "a,b", slice(40, 100)):
        Path(f"{name}.csv").write_text(table.rows(rows).as_csv())
        keys = {"job": "estimate", "target": "t", "model": "linear", "inputs": inputs}
        train(f"{name}.csv", **keys).save(name)
    Path("all.csv").write_text(table.as_csv())
    found = compare("old", "new", "all.csv")
    assert (found["verdict"], found["scored"]) == ("better", 50)
    assert found["new"]["rmse"] == pytest.approx(0.1 / 12**0.5, rel=0.25)
    assert found["new"]["linear_fit_rmse"] == pytest.approx(found["new"]["rmse"], rel=0.05)
    assert "too few unseen rows" in compare("old", "new", "new.csv")

    later = table.rows(slice(100, None))
    truth = np.where(np.arange(50) == 7, 99, later.column("t") - later.column("b") + 1.5)
    Path("x.csv").write_text(replace(later, columns={"x": later.column("a"), "t": truth}).as_csv())
    Path("face.toml").write_text(
        '[sensors.x]\ntopic = "x"\n[sensors.t]\ntopic = "t"\nfault_values = [99]\n'
        '[estimates.t]\nmodel = "new"\ninputs = { a = "x" }\nconstants = { b = 1.5 }'
    )
    found = compare("old", "new", "x.csv", "--config", "face.toml")
    assert (found["scored"], found["new"]["rmse"] < 0.05) == (49, True)
