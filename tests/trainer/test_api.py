"""The Python API, as docs/python.md and the README show it."""

import json
import re
import shlex
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firedamp_trainer as ft
from firedamp.cli import main

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_pages_examples_run_and_print_only_what_they_ask_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [command] = blocks("docs/python.md", "sh")
    assert main(shlex.split(command)[1:]) == 0
    script = "\n".join(blocks("docs/python.md", "python")) + "print(len(missed) < 2000)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    *history, ratio, mistake, few_missed = done.stdout.splitlines()
    assert (done.stderr, few_missed) == ("", "True")
    assert "10,000 rows" in history[0]
    assert 0 < float(ratio) < 1
    assert mistake.startswith("--horizon 1s is less than one step of 18m")


@pytest.mark.slow
def test_the_readmes_lines_run(longwall, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pl.read_csv(longwall.history, try_parse_dates=True).select("time", "corner")[:2000]
    start = rows["time"][1500]
    rows.write_csv("face7.csv")
    [example] = blocks("README.md", "python")
    exec(example.replace("2026-09-01", start.isoformat()), names := {})
    assert ft.load("corner.firedamp").id == names["model"].id


@pytest.fixture(scope="module")
def result(longwall):
    return ft.backtest(longwall.model, longwall.history, limit=0.5, start=longwall.split, cold=True)


def test_the_scores_are_what_the_command_prints(longwall, result, tmp_path, capsys):
    options = f"--limit 0.5 --cold --from {longwall.split} --json --report {tmp_path / 'a.html'}"
    assert main(["backtest", str(longwall.model), str(longwall.history), *options.split()]) == 0
    assert json.loads(capsys.readouterr().out) == result.scores


def test_the_frames_hold_what_was_forecast_measured_and_announced(longwall, result):
    rows = pl.read_csv(longwall.history, try_parse_dates=True)
    forecasts = result.forecasts
    assert forecasts.columns == ["origin", "time", "mean", "lower", "upper", "truth"]
    ahead = (forecasts["time"] - forecasts["origin"]).unique().sort()
    assert ahead.to_list() == [timedelta(seconds=30 * step) for step in range(1, 21)]
    joined = forecasts.join(rows, on="time").drop_nulls("corner")
    assert len(joined) > 0.9 * len(forecasts)
    assert joined["truth"].to_numpy() == pytest.approx(joined["corner"].to_numpy())
    assert forecasts.filter(pl.col("time") > rows["time"].max())["truth"].is_null().all()

    assert result.alarms.columns == ["time", "limit", "state", "value"]
    exceeded = result.alarms.filter(state="exceeded").join(rows, on="time")
    assert len(exceeded) == result.alarms["state"].eq("exceeded").sum() > 0
    assert (exceeded["value"] == exceeded["corner"]).all()
    assert exceeded["value"].min() >= 0.5


def test_a_notebook_shows_the_report_in_a_frame_of_its_own(longwall, result):
    page = result._repr_html_()
    assert re.fullmatch(
        r'<iframe sandbox srcdoc="[^"<]*Backtest of corner[^"<]*" [^<]*></iframe>', page
    )
    assert ft.load(longwall.model)._repr_html_() is None


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame])
def test_an_estimate_is_trained_and_tested_on_a_frame_without_a_word(kind, capfd):
    a = np.linspace(0, 1, 80)
    frame = kind({"a": a, "t": 2 * a + np.random.default_rng(0).normal(0, 0.01, 80)})
    model = ft.train(frame[::2], "t", job="estimate", model="linear")
    estimates = ft.backtest(model, frame).forecasts
    assert estimates["mean"].to_numpy() == pytest.approx(2 * a[1::2], abs=0.02)
    assert "Estimate of t" in model._repr_html_()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: ft.read("absent.csv"), "absent.csv: "),
        (lambda rows: ft.read(rows, timzone="UTC"), "did you mean 'timezone'"),
        (lambda rows: ft.read(rows, decimal=";"), "none of point, comma"),
        (lambda rows: ft.train(rows), "name the column to learn"),
        (lambda rows: ft.train(rows, "cornr"), "did you mean 'corner'"),
        (lambda rows: ft.train(rows, "corner", unit=8), "did you mean 'units'"),
        (lambda rows: ft.train(rows, "corner", step=timedelta(seconds=1)), "--step 1s is shorter"),
        (lambda rows: ft.train(rows, "corner", missing=-1), "give it to `read`"),
        (lambda rows: ft.read(ft.read(rows), missing=-1), "not History"),
        (lambda rows: ft.backtest(None, rows, target="corner", messages=rows), "overwrite it"),
        (lambda rows: ft.load(rows.with_name("corner.firedamp")).save(rows.parent), "a folder"),
        (lambda rows: ft.load(rows), "not a model file"),
        (lambda rows: ft.backtest(None, rows, target="corner", report=rows), "overwrite it"),
        (lambda rows: ft.backtest(None, rows, target="corner", mising=1), "did you mean 'missing'"),
        (lambda rows: ft.backtest(None, rows), "needs --target"),
        (lambda rows: ft.backtest(None, rows, target="corner", limit="high"), "must be a number"),
    ],
)
def test_a_mistake_raises_the_commands_error(longwall, call, message):
    with pytest.raises(ft.UserError, match=message):
        call(longwall.history)


def test_importing_it_and_backtesting_load_no_tensorflow(longwall):
    script = (
        "import sys, firedamp_trainer as ft\n"
        "from firedamp_trainer import *\n"
        f"ft.backtest({str(longwall.model)!r}, ft.read({str(longwall.history)!r}).frame[:300])\n"
        "print('tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")
