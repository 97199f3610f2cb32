import numpy as np
import pytest

from firedamp.cli import main
from firedamp.config.settings import load_settings
from firedamp.engine.wiring import Wiring
from firedamp_trainer.history import History
from rig.backtests import T0, wander

CORNER, ODD = "CH4 corner [%]", 'fan "#1"/+'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {CORNER: wander(200), ODD: wander(200, seed=1), "stuck": np.ones(200)}
    history = History(T0 + 120.0 * np.arange(200), columns)
    (tmp_path / "a.csv").write_text(history.as_csv(), encoding="utf-8")
    return tmp_path


def written(folder, *options):
    assert main(["inspect", "a.csv", "--write-config", "face.toml", *options]) == 0
    settings = load_settings(folder / "face.toml")
    return settings, Wiring(settings, {}).forecasts


def test_the_gases_are_forecast_from_what_is_alive_and_no_limit_is_invented(folder, capsys):
    settings, plans = written(folder, "--timezone", "UTC+8", "--missing", "-200")
    assert list(plans) == [CORNER]
    assert (plans[CORNER].task.columns, plans[CORNER].task.step_seconds) == ((CORNER, ODD), 120)
    sensor = settings.sensors[CORNER]
    assert (settings.timezone, sensor.unit, sensor.fault_values) == ("Etc/GMT-8", "%", (-200,))
    assert not any(each.limits for each in settings.sensors.values())
    assert "the config has no limits" in capsys.readouterr().out


def test_a_sensor_may_be_renamed_in_its_heading_alone(folder):
    written(folder, "--target", f"{CORNER},{ODD}", "--limit", "0.8")
    path = folder / "face.toml"
    path.write_text(path.read_text().replace(f'[sensors."{CORNER}"]', "[sensors.corner]"))
    plans = Wiring(load_settings(path), {}).forecasts
    assert [source.sensor for source in plans[ODD].sources] == [ODD, "corner"]
    assert [each.at for each in plans[CORNER].task.thresholds] == [0.8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--write-config a.csv", "it exists"),
        ("--write-config no/face.toml", "there is no folder"),
        ("--write-config face.toml --target stuck", "always 1"),
        ("--write-config face.toml --limit nan", "--limit: invalid finite value"),
        ("--limit 1", "are for --write-config"),
    ],
)
def test_a_mistake_writes_nothing(folder, capsys, options, message):
    assert main(["inspect", "a.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["a.csv"]
