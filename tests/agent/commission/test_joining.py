import json
import tomllib

import pytest

from firedamp.cli import main
from firedamp.commission.discovery import Discovery
from firedamp.commission.joining import read_existing
from firedamp.commission.listening import Received
from firedamp.config.settings import Settings
from firedamp.decode import Decoder
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError

T = 1_772_352_000
CONFIG = """\
gateway = "face-7"

[sensors.corner]
topic = "mine/044A02"
column = "044A02"
limits = { alarm = 1.0 }  # from the ventilation plan

[sensors.044A03]
topic = "mine/044A03"

[forecasts.corner]
sensor = "corner"
inputs = ["044A03"]
"""


@pytest.fixture
def joined(tmp_path):
    def joined(messages, pairs=(), config=CONFIG):
        """The config's text, and the value that each of its sensors then reads."""
        (path := tmp_path / "face.toml").write_text(config)
        discovery = Discovery()
        heard = [
            Received(t, json.dumps(body).encode(), 0, T, False) for t, body in messages.items()
        ]
        for each in heard:
            discovery.hear(each)
        given = {"mqtt": {"url": "mqtt://broker.invalid"}}
        text = discovery.joined(read_existing(path, pairs), given, [])
        settings = Settings(**tomllib.loads(text))
        Wiring(settings, {})
        assert (settings.gateway, settings.mqtt.host) == ("face-7", "broker.invalid")
        decoder = Decoder(settings.sensors)
        return text, {e.sensor: e.value for each in heard for e in each.decode(decoder)}

    return joined


@pytest.mark.parametrize(
    "messages",
    [
        {"kj/044a02": 0.4, "kj/044A03": 0.3, "kj/fan": 7},
        {"kj/044A02/gas/value": 0.4, "kj/044A03/gas/value": 0.3},
        {"plc": {"values": {"Corner": 0.4, "044A03": 0.3}}},
        {"plc": [{"id": "044A02", "value": 0.4}, {"id": "044A03", "value": 0.3}]},
        {"mine/044A02": 0.4, "other/044A02": 0.9, "kj/044A03": 0.3},
    ],
)
def test_a_sensor_gets_the_topic_that_has_either_of_its_names(joined, messages):
    text, values = joined(messages)
    assert values == {"corner": 0.4, "044A03": 0.3}
    assert "limits = { alarm = 1.0 }  # from the ventilation plan" in text
    assert "NOT HEARD" not in text
    assert joined(messages, config=text)[1] == values


def test_a_name_that_fits_two_topics_or_none_waits_for_the_user(joined):
    messages = {"face7/corner": 0.4, "face8/corner": 0.9, "face7/back": 0.3}
    text, values = joined(messages)
    assert not values
    assert 'NOT HEARD: "corner", "044A03"' in text
    assert 'Also heard face7_back: topic = "face7/back"' in text
    pairs = ["044A02=face7_corner", "044A03=face7_back"]
    assert joined(messages, pairs)[1] == {"corner": 0.4, "044A03": 0.3}


@pytest.mark.parametrize(
    ("keys", "every", "kept"),
    [
        ('max_silence = "54m"', 2, False),
        ('max_silence = "54m"', 600, True),
        ('max_silence = "54m"\non_change = true', 2, True),
        ('max_silence = "30s"', 2, True),
    ],
)
def test_an_exports_long_silence_goes_if_the_live_sensor_is_quick(tmp_path, keys, every, kept):
    (path := tmp_path / "face.toml").write_text(CONFIG.replace("column =", f"{keys}\ncolumn ="))
    discovery = Discovery()
    for now in range(0, 3 * every, every):
        discovery.hear(Received("kj/044A02", b"0.4", now, T + now, False))
    corner = tomllib.loads(discovery.joined(read_existing(path, []), {}, []))["sensors"]["corner"]
    assert (corner["topic"], "max_silence" in corner) == ("kj/044A02", kept)


def test_a_new_topic_replaces_the_old_ones_paths_and_keeps_the_scale(joined):
    config = CONFIG.replace("column =", 'value = "old.path"\nscale = 0.5\ncolumn =')
    assert joined({"kj/044A02": 0.8}, config=config)[1] == {"corner": 0.4}


@pytest.mark.parametrize(
    ("stamp", "own", "zone"),
    [
        ("2026-03-01 16:00:00", "", "Asia/Shanghai"),
        ("2026-03-01 08:00:00", "", None),  # T is 08:00 in UTC
        ("2026-03-01T16:00:00+08:00", "", None),
        ("2026-03-01 17:00:00", 'timezone = "Asia/Tokyo"\n', "Asia/Tokyo"),
    ],
)
def test_a_device_that_sends_local_time_gets_the_mines_zone(joined, stamp, own, zone):
    config = 'timezone = "Asia/Shanghai"\n' + CONFIG.replace("column =", f"{own}column =")
    text, _ = joined({"kj/044A02": {"time": stamp, "value": 0.4}}, config=config)
    assert tomllib.loads(text)["sensors"]["corner"].get("timezone") == zone
    assert own or " clock " not in text


@pytest.mark.parametrize(
    ("pair", "message"),
    [("corne=kj_a", "did you mean 'corner'"), ("corner=kj_b", "nothing was heard under that")],
)
def test_a_mistaken_pair_is_refused(joined, pair, message):
    with pytest.raises(UserError, match=message):
        joined({"kj/a": 0.4}, [pair])


def test_discover_prints_the_config_with_the_broker_and_its_topics(mosquitto, tmp_path, capsys):
    (path := tmp_path / "face.toml").write_text(CONFIG)
    mosquitto.client().publish("face7/ch4", "0.4", retain=True)
    options = ["--seconds", "1", "--config", str(path), "--as", "corner=face7_ch4"]
    assert main(["discover", "--url", mosquitto.url, *options]) == 0
    out, err = capsys.readouterr()
    settings = Settings(**tomllib.loads(out))
    assert (settings.mqtt.url, settings.sensors["corner"].topic) == (mosquitto.url, "face7/ch4")
    assert 'NOT HEARD: "044A03"' in err
