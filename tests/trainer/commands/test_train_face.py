import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from firedamp.cli import main
from firedamp.config.settings import load_settings
from firedamp.engine.wiring import Wiring
from firedamp.models.file import read_model
from firedamp_trainer.api.models import load
from firedamp_trainer.history import History
from rig.agent import FIREDAMP
from rig.backtests import T0, wander
from rig.model_files import repacked
from rig.waiting import wait_for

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


def train(options, exclude="--exclude cal.csv"):
    return main(f"train --config face.toml {exclude} history.csv {options}".split())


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
    models = {key: read_model(path) for key, path in settings.model_files().items()}
    plans = Wiring(settings, models).forecasts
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
    # Fifteen hours cannot show how often they are false.
    assert "The warnings cannot be judged yet at 1 of 2 heads" in page
    assert "more days of history" in page.partition("What to do next")[2]


def test_retraining_keeps_the_settings_and_the_old_file_and_a_failure_stops_no_other(
    folder, capsys
):
    (folder / "face.toml").write_text(CONFIG + UNTRAINABLE)
    shutil.copy("models/face.firedamp", "models/intake.firedamp")
    before = files_in(folder)
    assert (
        train("export.csv --out models --replace --jobs 1 --until 2026-03-02T10:00 --seed 3") == 2
    )
    out, err = capsys.readouterr()

    after, path = files_in(folder), folder / "models/corner.firedamp"
    assert after[folder / "models/previous/corner.firedamp"] == before[path] != after[path]
    assert after[folder / "models/intake.firedamp"] == before[folder / "models/intake.firedamp"]
    new = load(path)
    assert (new.spec.learner, new.spec.trained_until) == ("bp", T0 + 18 * 3600 - 60)
    assert (new.settings["learner"], new.settings["seed"]) == ({"units": 5, "updates": 20}, 3)
    assert "corner: retraining with the settings of bp-" in err
    assert (
        "firedamp compare models/previous/corner.firedamp models/corner.firedamp history.csv" in out
    )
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


def test_a_retraining_leaves_out_what_the_last_did_until_a_list_says_otherwise(folder, capsys):
    def highest(exclude):
        assert train("export.csv --out models/corner.firedamp --replace", exclude) == 0
        return read_model(folder / "models/corner.firedamp").spec.ranges["044A02"][1]

    assert highest("") < 0.5
    assert "calibration" not in capsys.readouterr().err
    (folder / "other.csv").write_text("sensor,start,end\ncorner,2026-03-01 23:00,2026-03-01 23:04")
    assert highest("--exclude other.csv") == 2.0
    assert "1 likely calibration will be learned as gas" in capsys.readouterr().err


def test_remembered_periods_move_with_their_rows_to_a_corrected_zone(folder):
    earlier = load(folder / "models/corner.firedamp")
    history = History(np.array([T0]), {"044a02": np.ones(1)}, timezone="Asia/Tokyo")
    (period,) = earlier.excluded_from(history)
    assert (period.column, period.start) == ("044a02", T0 + 300 * 60 - 3600)


def test_a_model_too_young_for_the_time_of_day_still_knows_its_rows_by_local_time(folder, capsys):
    path, times = "models/face.firedamp", T0 + 60.0 * np.arange(900)
    assert read_model(folder / path).spec.timezone is None
    local = History(times + 8 * 3600, {"044A03": wander(900)})
    (folder / "local.csv").write_text(local.as_csv().replace("Z", ""))
    assert main(["compare", path, path, "local.csv"]) == 2
    assert "learned from rows up to 2026-03-02 06:59:00+08:00" in capsys.readouterr().err


def test_a_second_candidate_is_compared_with_the_model_in_service_whatever_its_name(folder, capsys):
    name = "七号面:CH4/" + "上隅角" * 40
    config = CONFIG[: CONFIG.index("[forecasts.face]")].replace("Upper <b>corner</b>", "上隅角")
    config = config.replace("[forecasts.corner]", f'[forecasts."{name}"]')
    (folder / "face.toml").write_text(config, encoding="utf-8")
    for seed in 1, 2:
        assert train(f"export.csv --out new --until 2026-03-02T07:00 --seed {seed}") == 0
    *_, command = (line for line in capsys.readouterr().out.splitlines() if "p compare" in line)
    _, _, old, new, *_ = words = shlex.split(command)
    assert (folder / old).samefile("models/corner.firedamp")
    assert new.startswith("new/七号面%3ACH4%2F上隅角")
    assert main(words[1:]) == 2
    assert "could be scored, and it takes 180" in capsys.readouterr().err
    assert "上隅角" in (folder / "new/face.html").read_text(encoding="utf-8")


def test_names_that_differ_only_in_case_would_overwrite_one_another(folder, capsys):
    (folder / "face.toml").write_text(CONFIG + '[forecasts.Face]\nsensor = "corner"')
    assert train("--out models") == 2
    assert "would share a file" in capsys.readouterr().err


def test_a_training_that_is_killed_stops_its_workers_and_replaces_nothing(folder):
    before = files_in(folder)
    options = "train history.csv --config face.toml --out models --replace --jobs 2 --seed 1"
    with subprocess.Popen([*FIREDAMP, *options.split()], stderr=subprocess.PIPE) as training:
        children = Path(f"/proc/{training.pid}/task/{training.pid}/children")

        def a_worker_has_begun():
            maps = (Path(f"/proc/{pid}/maps") for pid in children.read_text().split())
            return any("tensorflow" in each.read_text() for each in maps)

        wait_for(a_worker_has_begun, 120)
        training.terminate()
        training.communicate(timeout=120)  # a worker that lived on would hold the pipe open
    assert (training.returncode, files_in(folder)) == (130, before)


def test_a_worker_that_dies_fails_its_own_head_only(folder):
    (folder / "face.toml").write_text(CONFIG + '[forecasts.third]\nsensor = "corner"')
    command = [
        *FIREDAMP,
        *f"train history.csv --config face.toml --out new --jobs 2 {QUICK}".split(),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as training:

        def workers():
            children = psutil.Process(training.pid).children()
            return [c for c in children if "tensorflow" in Path(f"/proc/{c.pid}/maps").read_text()]

        wait_for(workers, 120)[0].kill()
        out, _ = training.communicate(timeout=300)
    assert (training.returncode, out.count("its process died")) == (2, 1)
    assert len(list(folder.glob("new/*.firedamp"))) == 2


def test_a_forgotten_column_is_pointed_out(folder, capsys):
    (folder / "face.toml").write_text(CONFIG.replace('column = "044A03"', ""))
    assert train("export.csv --out models --replace --rows 9 --jobs 1") == 2
    assert "the columns '044A03', which are no sensor's name" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out models", "face.toml serves 'models/corner.firedamp', so an agent would"),
        ("--out models/../models/corner.firedamp --target corner", "serves 'models/../models"),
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
    assert train(options + " --replace" * ("serves" not in message)) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert files_in(folder) == before
