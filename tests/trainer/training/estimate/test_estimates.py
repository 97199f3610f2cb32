"""From a table to estimates, in a backtest and on a broker."""

import json
import re

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.models.file import read_model
from firedamp_trainer.history import History, read_history
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.estimate.rows import complete_rows, folds
from firedamp_trainer.training.estimate.scoring import HeldOutTest
from rig.agent import Agent
from rig.needs import real_data

RECIPES = {
    "self-heating-rvm": (["rvm", "svr", "rbf"], {}),
    "shaft-temperature-ga-bp": (["ga-bp", "bp", "ga-bp-all-inputs", "bp-all-inputs"], {"depth"}),
}


def run(capsys, *arguments):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", RECIPES)
def test_the_agent_gives_the_estimates_of_the_backtest(name, tmp_path, mosquitto, capsys):
    data, out, (methods, fixed) = tmp_path / "a.csv", tmp_path / "a.firedamp", RECIPES[name]
    run(capsys, "sample", name, "--out", data)
    table = run(capsys, "train", data, "--recipe", name, "--out", out).split("Errors")[1]
    assert re.findall(r"^[a-z-]+", table.split("\n\n")[0], re.MULTILINE) == [*methods, "linear"]
    figures = json.loads(run(capsys, "backtest", out, data, "--json", "--messages", tmp_path / "m"))
    assert not figures["held_out"]
    history, spec = read_history(data, need_times=False), read_model(out).spec
    lines = [json.loads(line)["payload"] for line in (tmp_path / "m").read_text().splitlines()]
    assert [(line["origin"], line["extrapolating"]) for line in lines] == [(None, False)] * len(
        history
    )

    row = {column: values[5] for column, values in history.columns.items() if column != spec.target}
    constants = ", ".join(
        f"{column} = {row.pop(column)}" for column in fixed if column in spec.inputs
    )
    config = "".join(f'[sensors.{column}]\ntopic = "mine/{column}"\n' for column in row)
    config += f'[estimates.t]\nmodel = "{out}"\nconstants = {{ {constants} }}\n'
    client = mosquitto.client("firedamp/#")

    def estimate(time, gain):
        for column, value in reversed(row.items()):
            client.publish(f"mine/{column}", {"value": gain * value, "time": time})
        return client.wait_for("estimate/t", origin=time)

    with Agent(tmp_path / "gateway", mosquitto.url, config, trial=True):
        served, beyond = estimate("2026-03-01T08:00:00Z", 1), estimate("2026-03-01T08:00:05Z", 3)
    for key in "value", "lower", "upper", "extrapolating", "model":
        assert served[key] == pytest.approx(lines[5][key])
    assert served["lower"] < history.column(spec.target)[5] < served["upper"]
    assert (beyond["status"], beyond["value"], beyond["extrapolating"]) == ("no_data", None, True)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_a_recipe_estimates_real_carbon_monoxide(name, tmp_path, capsys):
    inputs = "PT08.S1(CO),PT08.S2(NMHC),PT08.S3(NOx),PT08.S4(NO2),PT08.S5(O3),T,RH"
    data, out = real_data("air-quality.csv"), tmp_path / "co.firedamp"
    run(
        capsys,
        *("train", data, "--missing", "-200", "--recipe", name, "--compare", "linear"),
        *("--target", "CO(GT)", "--inputs", inputs, "--until", "2004-06-01", "--out", out),
    )
    figures = json.loads(run(capsys, "backtest", out, data, "--missing", "-200", "--json"))
    assert figures["held_out"]
    assert read_model(out).spec.scores["r2"] > 0.8


def test_noise_gets_no_credit_and_the_interval_holds():
    """Were anything fitted to the scored rows, 12 inputs would explain much of 60 rows of noise."""
    scores = []
    for seed in range(5):
        columns = dict(
            zip("abcdefghijkly", np.random.default_rng(seed).normal(size=(13, 60)), strict=True)
        )
        recipe = Recipe(job="estimate", target="y", inputs=tuple("abcdefghijkl"), screen=0.2)
        scores.append(HeldOutTest(History(None, columns), recipe).score("linear", calibrated=True))
    assert max(errors.r2 for errors, _ in scores) < 0.1
    assert np.mean([rows.coverage for _, rows in scores]) == pytest.approx(0.9, abs=0.06)


def test_copies_of_a_row_are_never_on_both_sides_of_a_fold():
    values = np.tile(np.arange(20.0), 3)
    table = complete_rows(History(None, {"x": values, "y": values**2}), "y", ["x"])
    for learn, test in folds(table, 5, seed=0):
        assert not set(values[learn]) & set(values[test])
