import shutil
import zipfile

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.config.settings import load_settings
from firedamp.engine.wiring import Wiring
from firedamp.models.file import load_models, read_model
from firedamp_trainer.history import History
from firedamp_trainer.training.retraining import read_predecessor
from rig.backtests import T0, wander
from rig.model_files import repacked

ROWS = 1200
QUICK = "--model bp --set updates=20 --set units=5"
CONFIG = """
gateway = "face-7"
timezone = "Asia/Shanghai"
[sensors.corner]
topic = "c"
column = "044A02"
label = "Upper <b>corner</b>"
unit = "%"
range = [0, 4]
fault_values = [3.33]
limits = { alarm = 0.8, cut = 1.5 }
[sensors.return]
topic = "r"
column = "044A03"
[sensors.intake]
topic = "i"
[forecasts.corner]
model = "models/corner.firedamp"
inputs = ["return", "intake"]
step = "2m"
horizon = "12m"
[forecasts.face]
sensor = "return"
"""
UNTRAINABLE = '[forecasts.intake]\nsensor = "intake"\n'


def write_files(folder):
    """The mine's history, and the gateway's export of the rows that follow it."""
    times, corner, back = T0 + 60.0 * np.arange(ROWS), wander(ROWS), wander(ROWS, seed=1)
    corner[[100, 200]], corner[300:305] = (3.33, 9.0), 2.0
    history = History(times, {"044A02": corner, "044A03": back}).rows(slice(900))
    (folder / "history.csv").write_text(history.as_csv())
    export = History(times, {"corner": corner, "return": back}).rows(slice(900, None))
    (folder / "export.csv").write_text(export.as_csv())
    (folder / "cal.csv").write_text("sensor,start,end\ncorner,2026-03-01 21:00,2026-03-01 21:04\n")
    (folder / "face.toml").write_text(CONFIG)


def train(options):
    return main(f"train --config face.toml --exclude cal.csv history.csv {options}".split())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("face")
    write_files(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert train(f"--out models --jobs 2 {QUICK}") == 0
    return folder


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_head_is_trained_as_its_config_says_and_that_config_serves_it(folder):
    corner, back = (read_model(folder / f"models/{n}.firedamp").spec for n in ("corner", "face"))
    assert (corner.inputs, corner.step_seconds, corner.horizon) == (("044A02", "044A03"), 120, 6)
    assert (back.inputs, back.step_seconds, corner.unit) == (("044A03",), 60, "%")
    assert corner.ranges["044A02"][1] < 0.5  # no fault code, wild value or calibration gas

    (folder / "face.toml").write_text(CONFIG + 'model = "models/face.firedamp"')
    settings = load_settings(folder / "face.toml")
    plans = Wiring(settings, load_models(settings.model_files())).forecasts
    assert [source.sensor for source in plans["corner"].sources] == ["corner", "return"]


def test_the_page_has_every_head_with_each_limit_in_local_time(folder):
    page = (folder / "models/face.html").read_text()
    for text in (
        "Upper &lt;b&gt;corner",
        "Warnings at the limit alarm (0.8)",
        "simulated rises to the limit cut (1.5)",
        "the sensor has no limit",
        "Skipped &#39;intake&#39; as inputs",
        "2026-03-01 16:00:00",
        'href="./face.forecast.html"',
    ):
        assert text in page
    assert "a plain margin at none" in page  # fifteen hours cannot show how often they are false


def test_retraining_keeps_the_settings_and_the_old_file_and_a_failure_stops_no_other(
    folder, capsys
):
    (folder / "face.toml").write_text(CONFIG + UNTRAINABLE)
    shutil.copy("models/face.firedamp", "models/intake.firedamp")
    before = files_in(folder)
    assert train("export.csv --out models --jobs 1 --until 2026-03-02T10:00 --seed 3") == 2
    out, err = capsys.readouterr()

    after, path = files_in(folder), folder / "models/corner.firedamp"
    assert after[folder / "models/previous/corner.firedamp"] == before[path] != after[path]
    assert after[folder / "models/intake.firedamp"] == before[folder / "models/intake.firedamp"]
    new = read_predecessor(path)
    assert (new.model.spec.learner, new.model.spec.trained_until) == ("bp", T0 + 18 * 3600 - 60)
    assert (new.settings["learner"], new.settings["seed"]) == ({"units": 5, "updates": 20}, 3)
    assert "corner: retraining with the settings of bp-" in err
    assert "firedamp compare models/previous/corner.firedamp models/corner.firedamp" in out
    assert 'model = "models/face.firedamp"' in out
    for text in out, (folder / "models/face.html").read_text():
        assert "intake was not trained: the history has no readings of" in text


def test_a_file_with_no_recipe_passes_on_what_its_manifest_shows(folder, capsys):
    repacked("models/corner.firedamp", "old.firedamp", lambda manifest: None)
    assert "recipe.json" not in zipfile.ZipFile("old.firedamp").namelist()
    assert train("export.csv --out old.firedamp --set updates=20 --horizon 8m") == 0
    spec = read_model(folder / "old.firedamp").spec
    assert (spec.learner, spec.inputs) == ("bp", ("044A02", "044A03"))
    assert (spec.step_seconds, spec.horizon) == (120, 4)
    assert "does not record its hyperparameters" in capsys.readouterr().err


def test_a_forgotten_column_is_pointed_out(folder, capsys):
    (folder / "face.toml").write_text(CONFIG.replace('column = "044A03"', ""))
    assert train("export.csv --out models --rows 9 --jobs 1") == 2
    assert "the columns '044A03', which are no sensor's name" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out history.csv", "that is a file; name a folder"),
        ("--out new.firedamp", "--target, or give --out a folder"),
        ("--out models --job estimate", "an estimate is trained by itself"),
        ("--out models --set unit=8", "--set unit: unknown key"),
        ("--out models --until 2001-01-01", "--until leaves no rows"),
        ("--out models --report face.toml", "would overwrite it"),
        ("--out models --step 30s", "--step 30s is shorter than the 1m between readings"),
        ("--out models --step 4m --rows 9", "would not serve such a model: forecasts.corner.step"),
    ],
)
def test_a_mistake_changes_no_file(folder, capsys, options, message):
    before = files_in(folder)
    assert train(options) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert files_in(folder) == before
