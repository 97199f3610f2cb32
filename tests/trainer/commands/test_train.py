import subprocess
import sys

import pytest

from firedamp.cli import main
from rig.backtests import history_of, wander


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["sample", "methane-lstm", "--out", "gas.csv"])
    capsys.readouterr()
    return tmp_path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target ch5", "--target: there is no column 'ch5' (did you mean 'ch4'?)"),
        ("--inputs ch4,wind", "--inputs: there is no column 'wind'"),
        ("--derive R=ch4/ch4 --inputs ch4", "--derive: 'R' would not be used"),
        ("--out nowhere/a.firedamp", "there is no folder nowhere"),
        ("--report nowhere/a.html", "there is no folder nowhere"),
        ("--out .", "that is a folder"),
        ("--out gas.csv", "reads or writes that file already"),
        ("--out a.html", "reads or writes that file already"),
        ("--model svm", "--model: Input should be"),
        ("--model rvm", "rvm is for --job estimate"),
        ("--job estimate --model gru", "gru forecasts, and cannot estimate"),
        ("--job estimate", "no other column"),
        ("--job estimate --set dropout=0.1", "an estimate by linear or rvm or bp has no dropout"),
        ("--job estimate --model bp --set window=4", "an estimate by bp has no window"),
        ("--job estimate --model rvm --set units=4", "an estimate by rvm has no units"),
        ("--job estimate --set presets.rvm.epochs=4", "presets.rvm: an estimate by rvm has no"),
        ("--job estimate --tune ga --set search.space.window=[2]", "search.space.window: an"),
        ("--job estimate --set max_gap=2", "max_gap is for --job forecast"),
        ("--job estimate --model linear --tune ga", "a linear fit has nothing to tune"),
        ("--set presets.gru.window=8", "the default networks share one window"),
        ("--set presets.gru.goal=0.1", "goal is for --job estimate"),
        ("--set scale_to=[0,1]", "scale_to needs --scaler minmax"),
        ("--job estimate --model rvm --set genetic_start.population=8", "genetic_start is for"),
        ("--step often", "--step: 'often' is not a duration"),
        ("--until 2001-01-01", "--until leaves no rows"),
        ("--until someday", "no clear time"),
        ("--seed -1", "--seed: Input should be greater"),
        ("--trials 5", "--trials is for a search"),
        ("--tune pso --trials 0", "--trials: Input should be greater"),
        ("--tune pso --jobs 0", "--jobs must be at least 1"),
        ("--compare arima", "arima needs --scaler minmax"),
        ("--recipe missing.toml", "missing.toml: no such file"),
        ("--set units", "write KEY=VALUE"),
        ("--set unit=8", "--set unit: unknown key (did you mean 'units'?)"),
        ("--scaler minmax --set window=100", "at most 60 slots"),
        ("--scaler minmax --rows 30", "too little history"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(folder, capsys, options, message):
    before = (folder / "gas.csv").read_bytes()
    assert main(f"train gas.csv --target ch4 --out a.firedamp {options}".split()) == 2
    out, err = capsys.readouterr()
    assert message in err.splitlines()[-1]
    assert (out, [path.read_bytes() for path in folder.iterdir()]) == ("", [before])


def test_a_target_must_be_named(folder, capsys):
    assert main(["train", "gas.csv", "--out", "a.firedamp"]) == 2
    assert "--target" in capsys.readouterr().err


def test_even_too_short_a_history_is_refused_before_tensorflow_is_imported(folder):
    script = (
        "import sys; from firedamp.cli import main\n"
        "command = 'train gas.csv --target ch4 --rows 20 --out a.firedamp --scaler'.split()\n"
        "print([main([*command, s]) for s in ('changes', 'minmax')], 'tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[2, 2] False\n", done.stderr


QUICK = ["--out", "a.firedamp", "--model", "bp", "--set", "updates=5"]


def test_a_history_that_ends_in_a_fault_code_is_refused_before_training(folder, capsys):
    gas = wander(600)
    gas[-110:] = -9999
    (folder / "gas.csv").write_text(history_of(ch4=gas).as_csv())
    assert main(["train", "gas.csv", "--target", "ch4", *QUICK]) == 2
    said = capsys.readouterr().err
    assert "name its fault code with --missing" in said.splitlines()[-1]
    assert "batches" not in said


def test_a_retraining_remembers_that_a_calibration_was_ruled_out(folder, capsys):
    gas = wander(600, spread=0.01)
    gas[200:202] = 2.0
    (folder / "gas.csv").write_text(history_of(ch4=gas).as_csv())
    (folder / "none.csv").write_text("sensor,start,end\n")
    warned = []
    for options in ["--target", "ch4"], ["--exclude", "none.csv"], []:
        assert main(["train", "gas.csv", *options, *QUICK]) == 0
        warned.append("likely calibration" in capsys.readouterr().err)
    assert warned == [True, False, False]
