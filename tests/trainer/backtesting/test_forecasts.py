import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.config import ForecastConfig
from firedamp.messages import Alarm, Forecast
from firedamp.models.file import read_model
from firedamp_trainer.backtesting import forecasts as backtesting
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.forecasts import backtest
from firedamp_trainer.backtesting.setups import setup_for_model, setup_for_online
from firedamp_trainer.demo.longwall import simulate, write_csv
from firedamp_trainer.history import History
from firedamp_trainer.reports import plots
from firedamp_trainer.reports.canvas import WIDE
from rig.agent import firedamp
from rig.backtests import T0, config_of, history_of, record_of, wander
from rig.browser import chromium

LIMITS = {"limits": {"alarm": 1.0}}


def forecasts_of(model, history):
    online = ForecastConfig(sensor="corner", inputs=["return"])
    stage = (
        setup_for_model(model, history, LIMITS)
        if model
        else setup_for_online(online, history, LIMITS)
    )
    told = []
    backtest(stage, history, publish=told.append)
    return [m for m in told if isinstance(m, Forecast) and m.status == "ok"]


@pytest.mark.parametrize("trained", [True, False], ids=["model", "online"])
@pytest.mark.parametrize("at_t", ["calm", "gap", "input gap", "spike", "input spike"])
def test_changing_every_row_after_t_changes_no_forecast_up_to_t(
    longwall, trained, at_t, monkeypatch
):
    monkeypatch.setattr(backtesting, "onset_times", lambda times: [])  # drills publish nothing
    model = read_model(longwall.model) if trained else None
    history, row = simulate(days=1, seed=3, dropouts=False).rows(slice(220)), 200
    if at_t != "calm":
        column = history.columns["return" if "input" in at_t else "corner"]
        column[row] = np.nan if "gap" in at_t else 3.5
    after = np.arange(len(history)) > row
    # A level of 3.5 turns the spike at T into a step, which is repaired differently.
    changed = replace(
        history, columns={name: np.where(after, 3.5, v) for name, v in history.columns.items()}
    )
    t = history.times[row]
    runs = forecasts_of(model, history), forecasts_of(model, changed)
    expected, found = ([each for each in run if each.origin <= t] for run in runs)
    assert found == expected
    assert expected[-1].origin == history.times[row - (at_t == "gap")]
    assert runs[0][len(expected)] != runs[1][len(expected)]


def test_persistence_is_scored_on_measured_truths_alone():
    times = 30.0 * np.arange(1, 101)
    values = 1 + times / 3000  # each step adds 0.01
    values[70] = np.nan
    history = History(times, {"ch4": values}, 30.0)
    stage = setup_for_online(ForecastConfig(sensor="ch4", horizon="1m"), history, {})
    accuracy = Accuracy(backtest(stage, history, start=times[50]))
    # 49 origins, 2 steps each; 3 truths are past the end, and 2 are the gap.
    assert (len(accuracy.record.origins), accuracy.known.sum()) == (49, 93)
    assert np.nanmean(accuracy.last[:, None] - accuracy.truth, axis=0) == pytest.approx(
        [-0.01, -0.02]
    )
    assert accuracy.figures()["time_with_forecast"] == pytest.approx(49 / 50)


@pytest.fixture
def day(tmp_path, monkeypatch):
    """Six simulated hours, later than any that the shared model learned from."""
    monkeypatch.chdir(tmp_path)
    history = simulate(days=1).rows(slice(720))
    return write_csv(replace(history, times=history.times + 10 * 86400), tmp_path / "day.csv")


def run(capsys, *arguments):
    assert main(["backtest", *map(str, arguments), "--json", "--report", "report.html"]) == 0
    return json.loads(capsys.readouterr().out)


def messages(path, kind):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [line for line in lines if f"/{kind}/" in line["topic"]]


def test_a_model_beats_persistence_on_later_rows_without_tensorflow(longwall, tmp_path):
    done = firedamp(
        *("backtest", longwall.model, longwall.history, "--from", longwall.split, "--json"),
        *("--limit", 1, "--report", tmp_path / "r.html", "--messages", tmp_path / "m.jsonl"),
        env={"PYTHONPROFILEIMPORTTIME": "1", "PATH": sys.prefix},
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "ai_edge_litert" in imported
    assert not imported & {"tensorflow", "keras"}
    figures = json.loads(done.stdout)
    assert figures["held_out"]
    assert figures["rmse_ratio"] < 0.95
    assert 0.8 < figures["coverage"] < 0.97
    assert messages(tmp_path / "m.jsonl", "forecast")[0]["payload"]["origin"] == longwall.split


def test_scoring_rows_that_the_model_learned_from_is_flagged(longwall, day, capsys):
    early = write_csv(simulate(days=1).rows(slice(200)), day)
    assert not run(capsys, longwall.model, early)["held_out"]
    assert "may flatter it" in (day.parent / "report.html").read_text()


def test_a_config_gives_its_names_limits_and_fault_codes(longwall, day, capsys):
    lines = day.read_text().splitlines()
    time, _, rest = lines[300].split(",", 2)
    day.write_text("\n".join([*lines[:300], f"{time},65535,{rest}", *lines[301:]]))
    (day.parent / "face.toml").write_text(
        'gateway = "face-7"\n[sensors.return]\ntopic = "r"\n[sensors.shearer]\ntopic = "s"\n'
        '[sensors.t0]\ntopic = "t"\nfault_values = [65535]\nlimits = { cut = 9 }\n'
        '[forecasts.upper]\nmodel = "elsewhere.firedamp"\ninputs = { corner = "t0" }\n'
    )
    figures = run(capsys, longwall.model, day, "--config", "face.toml", "--messages", "m.jsonl")
    assert [(table["limit"], table["tested"]) for table in figures["warnings"]] == [("cut", False)]
    alarms = messages(day.parent / "m.jsonl", "alarm")
    assert {alarm["topic"] for alarm in alarms} == {"firedamp/face-7/alarm/t0/cut"}
    assert [alarm["payload"]["reason"] for alarm in alarms].count("fault code") == 1


@pytest.mark.parametrize(
    ("sensor", "fault", "sound"),
    [
        ("scale = 0.01\nfault_values = [32767, 1]", 327.67, 1.0),
        ("scale = 0.1\noffset = -0.4\nfault_values = [3]", -0.1, 3.0),
        ("scale = 0.01\nsigned_bits = 16\nfault_values = [65535]", -0.01, 0.01),
    ],
)
def test_fault_codes_are_those_of_the_gateway_once_scaled(sensor, fault, sound):
    gas, told = wander(60), []
    gas[[20, 40]] = fault, sound
    record = record_of(
        history_of(ch4=gas), config_of(f"{sensor}\nlimits.a = 5"), publish=told.append
    )
    faults = [m.time for m in told if isinstance(m, Alarm) and m.reason == "fault code"]
    assert faults == [T0 + 20 * 60]
    assert record.values.tolist() == np.delete(gas, 20).tolist()


def test_two_values_at_one_time_are_both_truths():
    times = T0 + 60.0 * np.array([0, 1, 1, 2])
    history = History(times, {"ch4": np.array([0.3, 0.4, 0.6, 0.3])}, 60.0)
    assert Accuracy(record_of(history)).truths.means.tolist() == [0.3, 0.5, 0.3]


def test_a_reading_that_the_engine_finds_implausible_is_no_truth():
    gas = wander(200)
    gas[100] = -127
    accuracy = Accuracy(record_of(history_of(ch4=gas)))
    assert len(accuracy.record.values) == 199
    assert accuracy.figures()["rmse"] < 0.1


def test_a_budget_and_the_drills_reach_the_json_the_terminal_and_the_report(day, capsys):
    online = ("online", day, "--target", "corner", "--limit", 2, "--false-a-week", 2)
    figures = run(capsys, *online)
    (table,) = figures["warnings"]
    assert (table["drills"]["count"], table["drills"]["simulated"]) == (24, True)
    assert (table["budget"]["enough_rows"], table["verdict"]["good"]) == (False, False)
    notice = np.mean([each["notice_seconds"] for each in table["drills"]["each"]])
    assert table["published"]["drill_notice_seconds"] == pytest.approx(notice)

    assert main(["backtest", *map(str, online), "--report", "report.html"]) == 0
    for text in capsys.readouterr().out, (day.parent / "report.html").read_text():
        assert f"warn_probability = {table['budget']['warn_probability']:g} fits" in text
        assert "too few to tell" in text and "it takes 10.5 days" in text
        assert "24 simulated rises" in text and f"{round(notice / 60, 1):g} min" in text
        assert figures["verdict"]["text"] in text and "MAE" in text


@pytest.mark.parametrize(
    ("options", "budget", "fixed"),
    [((), 5, 0.3), (("--false-a-week", 9), 9, None), (("--warn-probability", 0.6), 5, 0.6)],
)
def test_the_options_win_over_a_configs_budget_and_threshold(
    tmp_path, monkeypatch, capsys, options, budget, fixed
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(history_of(ch4=wander(40)).as_csv())
    limit = "low_limits.a = { at = 0.1, false_a_week = 5, warn_probability = 0.3 }"
    (tmp_path / "a.toml").write_text(config_of(limit))
    figures = run(
        capsys, "online", "a.csv", "--config", "a.toml", "--messages", "m.jsonl", *options
    )
    (table,) = figures["warnings"]
    (told,) = messages(tmp_path / "m.jsonl", "forecast")[-1]["payload"]["limits"]
    assert (table["false_a_week"], table["fixed"]) == (budget, bool(fixed))
    assert table["warn_probability"] == told["warn_probability"] == (fixed or 0.18)


def test_on_a_phone_no_plot_is_shrunk_past_reading_and_nothing_sticks_out(day, capsys):
    run(capsys, "online", day, "--target", "corner", "--limit", 2)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((day.parent / "report.html").as_uri())
        scales = page.evaluate("[...document.images].map(each => each.width / each.naturalWidth)")
        assert len(scales) == 1 and min(scales) > 0.8
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_excluded_calibration_is_exceeded_marked_and_no_crossing(day, capsys):
    history = simulate(days=1).rows(slice(300))
    history.columns["corner"][200:205] = 3.0
    write_csv(history, day)
    (day.parent / "out.csv").write_text(
        "sensor,start,end\ncorner,2026-01-05T01:40:00Z,2026-01-05T01:42:00Z\n"
    )
    online = ("online", day, "--target", "corner", "--limit", 2.5)
    assert run(capsys, *online)["warnings"][0]["crossings"] == 1
    figures = run(capsys, *online, "--exclude", "out.csv", "--messages", "m.jsonl")
    assert figures["warnings"][0]["crossings"] == 0
    alarms = [alarm["payload"] for alarm in messages(day.parent / "m.jsonl", "alarm")]
    assert [alarm["maintenance"] for alarm in alarms if alarm["state"] == "exceeded"] == [True]


def test_a_cold_start_knows_nothing_of_earlier_rows(day, capsys):
    online = ("online", day, "--target", "corner", "--from", "2026-01-15T03:00:00Z")
    assert run(capsys, *online, "--cold")["forecasts"] < run(capsys, *online)["forecasts"]


def test_names_stay_text_in_the_report_and_in_topics(day, capsys):
    name = "<script>CO/CO2 $^#</script>"
    day.write_text(day.read_text().replace("corner", name, 1))
    run(capsys, "online", day, "--target", name, "--limit", 1, "--messages", "m.jsonl")
    page = (day.parent / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;CO/CO2" in page
    assert "too few to go by" in page
    assert messages(day.parent / "m.jsonl", "forecast")[0]["topic"].count("/") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("online day.csv", "needs --target"),
        ("online day.csv --target cornr", "did you mean 'corner'"),
        ("online day.csv --target corner --from 2030-01-01", "no rows from 2030"),
        ("online day.csv --target corner --horizon soon", "horizon: 'soon' is not a duration"),
        ("online day.csv --target corner --limit nan", "--limit"),
        ("online day.csv --target corner --messages day.csv", "would overwrite"),
        ("online day.csv --target corner --false-a-week 1", "needs a limit"),
        ("online day.csv --target corner --limit 1 --false-a-week 0", "must be above 0"),
        ("online day.csv --target corner --limit 1 --warn-probability 18", "at most 1"),
        ("online day.csv --target corner --forecast corner", "give --config too"),
        ("day.csv day.csv", "not a model file"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(day, capsys, arguments, message):
    assert main(["backtest", *arguments.split()]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("limits", [{}, LIMITS], ids=["no limit", "a limit"])
def test_the_plots_of_a_period_have_all_of_it_in_view(limits, monkeypatch):
    monkeypatch.setattr(plots, "as_svg", lambda axes, legend: axes)
    history = simulate(days=1, seed=3, dropouts=False).rows(slice(400))
    stage = setup_for_online(ForecastConfig(sensor="corner"), history, limits)
    accuracy = Accuracy(backtest(stage, history, start=history.times[100]))
    gas, days = history.columns["corner"][100:], history.times[100:] / 86400
    axes = plots.overview(WIDE, accuracy, None)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    assert days[0] - 0.1 < left <= days[0] and days[-1] <= right < days[-1] + 0.1
    assert bottom <= gas.min() and gas.max() <= top


def test_the_whole_period_is_one_line_that_breaks_only_at_a_gap(monkeypatch):
    monkeypatch.setattr(plots, "as_svg", lambda axes, legend: axes)
    gas = wander(200)
    gas[50], gas[100:130] = np.nan, np.nan
    line = plots.overview(WIDE, Accuracy(record_of(history_of(ch4=gas))), None).lines[0].get_ydata()
    assert (len(line), np.flatnonzero(np.isnan(line)).tolist()) == (170, [99])


def test_many_short_gaps_do_not_scatter_the_whole_period(monkeypatch):
    monkeypatch.setattr(plots, "as_svg", lambda axes, legend: axes)
    gas = wander(1500)
    gas[np.arange(1500) % 40 >= 28], gas[700:800] = np.nan, np.nan
    axes = plots.overview(WIDE, Accuracy(record_of(history_of(ch4=gas), config_of(ch4=""))), None)
    assert (np.isnan(axes.lines[0].get_ydata()).sum(), len(axes.patches)) == (1, 1)
