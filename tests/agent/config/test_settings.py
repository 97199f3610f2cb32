import pytest

from firedamp.config.settings import load_settings
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from rig.needs import ROOT

SENSOR = '[sensors.ch4]\ntopic = "mine/ch4"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "face.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "face.toml")

    return load


@pytest.mark.parametrize(
    "path", [ROOT / "configs/example.toml", *sorted(ROOT.glob("configs/presets/*"))], ids=str
)
def test_every_shipped_config_runs_as_it_is(path):
    assert any(plan.config.limits for plan in Wiring(load_settings(path), {}).sensors.values())


def test_paths_are_relative_to_the_file(load, tmp_path):
    settings = load(SENSOR + '[forecasts.a]\nmodel = "models/a.firedamp"')
    assert settings.state_dir == tmp_path / "state"
    assert settings.model_files() == {"forecasts.a": tmp_path / "models/a.firedamp"}


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("FIREDAMP_MQTT__URL", "mqtt://127.0.0.1:2")
    assert load('[mqtt]\nurl = "mqtt://127.0.0.1:1"\n' + SENSOR).mqtt.url == "mqtt://127.0.0.1:2"


def test_a_password_in_the_environment_overrides_the_files_under_either_key(load, monkeypatch):
    login = '[mqtt]\nusername = "agent"\n{}\n' + SENSOR
    monkeypatch.setenv("FIREDAMP_MQTT__PASSWORD", "new:1")
    mqtt = load(login.format('password_file = "password"')).mqtt
    assert (mqtt.user, mqtt.password_file) == ("agent", None)
    assert mqtt.password.get_secret_value() == "new:1"

    monkeypatch.setenv("FIREDAMP_MQTT__PASSWORD_FILE", "/run/secrets/agent")
    with pytest.raises(UserError, match="not both"):
        load(login.format(""))

    monkeypatch.delenv("FIREDAMP_MQTT__PASSWORD")
    mqtt = load(login.format('password = "old"')).mqtt
    assert (mqtt.password, str(mqtt.password_file)) == (None, "/run/secrets/agent")


def test_an_empty_password_variable_leaves_the_password_file(load, monkeypatch, tmp_path):
    monkeypatch.setenv("FIREDAMP_MQTT__PASSWORD", "")
    settings = load('[mqtt]\nusername = "agent"\npassword_file = "password"\n' + SENSOR)
    assert settings.mqtt.password_file == tmp_path / "password"


def test_the_aq_1029_preset_cuts_the_intake_where_it_alarms():
    limits = load_settings(ROOT / "configs/presets/china-aq1029.toml").sensors["intake"].limits
    assert (limits["alarm"].at, limits["cut"].at, limits["cut"].clear_below) == (0.5, 0.5, 0.5)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(SENSOR.replace("\n", "\r\n"), "utf-8-sig") == load(SENSOR)


def test_a_file_that_is_not_utf8_is_refused_with_the_fix(load):
    with pytest.raises(UserError, match="save it as UTF-8"):
        load(SENSOR, "utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# cut off\n", "it is empty"),
        (SENSOR + "Limit = 1", r"sensors.ch4.Limit: unknown key \(did you mean 'limits'"),
        ("gatway = 'a'", r"gatway: unknown key \(did you mean 'gateway'"),
        ("_env_file = 'a'", "_env_file: unknown key"),
        ("gateway = 'a/#'", "gateway: .*one level of a topic"),
        ("[sensors.ch4]", "sensors.ch4.topic: missing"),
        (SENSOR + "max_silence = 'soon'", "max_silence: 'soon' is not a duration"),
        (SENSOR + "range = [4, 0]", "range must be"),
        (SENSOR + "limits = { a = nan }", "limits.a.at: .*finite"),
        (SENSOR + "limits = { a = true }", "limits.a.at: .*number"),
        (SENSOR + "limits = { a = { at = 1, clear_below = 2 } }", "must not be above 1"),
        (SENSOR + "low_limits = { a = { at = 1, clear_below = 2 } }", "write clear_above"),
        (SENSOR + "[forecasts.a]", "forecasts.a: give a model file, or a sensor"),
        (SENSOR + "[forecasts.a]\nsensor = 'CH4'", r"no sensor 'CH4' \(did you mean 'ch4'"),
        (SENSOR + "[derived.a]\nkind = 'graham'\ninputs = { co = 'ch4' }", "are co, o2, n2"),
        (
            SENSOR
            + "[derived.a]\nkind = 'ratio'\ninputs = { numerator = 'a', denominator = 'ch4' }",
            "a -> a is a circle",
        ),
        ("[sensors", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_by_its_key(load, text, message):
    with pytest.raises(UserError, match=message):
        Wiring(load(text), {})


def test_every_mistake_is_listed_at_once(load):
    with pytest.raises(UserError) as refusal:
        load("a = 1\n" + SENSOR + "b = 2\nc = 3")
    assert len(refusal.value.args) == 3


def test_max_silence_defaults_to_five_minutes_or_three_steps(load):
    slow = "[forecasts.a]\nsensor = 'ch4'\nstep = '1h'\nhorizon = '2h'"
    assert Wiring(load(SENSOR), {}).sensors["ch4"].silences[1] == 300
    assert Wiring(load(SENSOR + slow), {}).sensors["ch4"].silences[1] == 3 * 3600


@pytest.mark.parametrize(
    "listen",
    [
        "",
        "9750",
        ":9750",
        "127.0.0.1",
        "127.0.0.1:99999",
        "http://127.0.0.1:9750",
        "[::1",
        "::1:9750",
    ],
)
def test_a_bad_address_is_named(tmp_path, listen):
    (tmp_path / "c.toml").write_text(f'[http]\nlisten = "{listen}"')
    with pytest.raises(UserError, match=r"http\.listen: .* is not HOST:PORT"):
        load_settings(tmp_path / "c.toml")
