"""Each recipe from its sample table to forecasts on a broker, with small budgets."""

import contextlib
import io
import re

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.forecast.on_levels import LevelScaler
from firedamp.models.file import read_model
from firedamp.units import format_time
from firedamp_trainer.history import read_history
from rig.agent import Agent

RECIPES = {
    "methane-pso-gru": ("--rows 600 --set units=6 --set window=2", ["gru", "lstm", "bp"]),
    "methane-lstm": ("--trials 2 --jobs 1", ["lstm", "arma", "arima"]),
    "goaf-co-rnn": ("--tune none --model rnn --set window=2", ["rnn", "lstm", "gru"]),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_trains_on_its_sample_and_the_agent_serves_it(name, tmp_path, mosquitto):
    data, out, (options, methods) = tmp_path / "a.csv", tmp_path / "a.firedamp", RECIPES[name]
    main(["sample", name, "--out", str(data)])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        files = [str(data), "--recipe", name, "--out", str(out)]
        assert main(["train", *files, "--set", "updates=200", *options.split()]) == 0
    table = printed.getvalue().split("Errors")[1].split("\n\n")[0]
    assert re.findall(r"^[a-z]+", table, re.MULTILINE) == [*methods, "persistence"]
    assert "persistence" in (tmp_path / "a.html").read_text(encoding="utf-8")

    model = read_model(out)
    spec, rows = model.spec, read_history(data).rows(slice(-16, None))
    # Only the inputs have sensors, so the goaf's CO is forecast without ever being measured.
    sensors = "".join(f'[sensors.{column}]\ntopic = "mine/{column}"\n' for column in spec.inputs)
    config = f'{sensors}[forecasts.gas]\nmodel = "{out}"\n'
    client = mosquitto.client("firedamp/#")
    with Agent(tmp_path / "gateway", mosquitto.url, config, trial=True):
        for row, time in enumerate(rows.times):
            for column in reversed(spec.inputs):
                if not np.isnan(value := float(rows.column(column)[row])):
                    client.publish(f"mine/{column}", {"value": value, "time": format_time(time)})
        forecast = client.wait_for("forecast/gas", status="ok", origin=format_time(rows.times[-1]))

    window = np.column_stack([rows.column(column)[-spec.window :] for column in spec.inputs])
    scaler = LevelScaler(spec.scaler, spec.inputs, spec.target)
    expected = scaler.levels(model.predict(scaler.features(window)).astype(float))
    assert forecast["model"] == model.id
    assert forecast["mean"] == pytest.approx(expected, abs=2e-5)
    lowest, highest = spec.ranges[spec.target]
    assert lowest < forecast["mean"][0] < highest
    assert forecast["lower"][0] < forecast["mean"][0] < forecast["upper"][0]
