"""Models and configs that change under the real process."""

import json
import shutil
import signal
import zipfile

import orjson
import pytest

from firedamp.config.settings import load_settings
from firedamp.errors import UserError
from firedamp.models.file import pack_model, read_model
from firedamp.service.reload.last_good_models import LastGoodModels
from firedamp_trainer.api.models import Model
from rig.agent import Agent, firedamp
from rig.gateway import (
    ALARM,
    FORECAST,
    SENSOR,
    Head,
    exported,
    gateway,
    patched,
    retained,
    wait_for_log,
    wait_for_metric,
)
from rig.model_files import repacked
from rig.waiting import wait_for

TRAINED = """
[forecasts.ch4]
model = "ch4.firedamp"
inputs = { corner = "ch4", return = "ch4", shearer = "ch4" }
"""


def variant(source, path, **changes):
    """A sound model file that differs in its manifest. Returns its id."""
    with zipfile.ZipFile(source) as archive:
        graph, test = archive.read("model.tflite"), json.loads(archive.read("manifest.json"))
    spec = read_model(source).spec.model_copy(update=changes)
    Model(pack_model(spec, graph, test["self_test"]["input"])).save(path)
    return read_model(path).id


def of_an_unknown_scaler(source, path):
    repacked(source, path, lambda manifest: manifest["scaler"].update(kind="unheard of"), True)


def reload(agent, config=None):
    if config:
        agent.configure(config)
    agent.process.send_signal(signal.SIGHUP)


def test_a_model_is_swapped_in_and_the_last_good_one_outlives_bad_ones(
    tmp_path, mosquitto, longwall
):
    agent = gateway(tmp_path, mosquitto, SENSOR + TRAINED, trial=True)
    file = shutil.copy(longwall.model, agent.folder / "ch4.firedamp")
    with agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(40)
        head.client.wait_for("forecast/ch4", origin=head.time, model=read_model(file).id)

        second = variant(file, file, scores={"version": 2})
        while f"now running model {second}" not in agent.log and head.count < 5000:
            head.wander(1)
            head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
            wait_for(lambda: agent.metric("firedamp_readings_total") == head.count)
        head.wander(1)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok", model=second)

        file.write_bytes(file.read_bytes()[:-100])
        wait_for_metric(agent, "reloads_refused_total", 1, kind="model")
        assert "cut off" in agent.log
        refusal = "forecasts.ch4 runs on its last good model: its file was refused"
        head.client.wait_for("status", problems=[refusal], models={"ch4": second}, ready=True)
        assert agent.metric("firedamp_refused_files", kind="model") == 1
        assert agent.get("/readyz") == (200, f"ok\ndegraded: {refusal}\n")
        agent.stop(signal.SIGKILL)
        agent.start()
        head.wander(1)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok", model=second)

        third = variant(longwall.model, file, scores={"version": 3})
        wait_for(lambda: agent.get("/readyz")[1] == "ok\n")
        wait_for_log(agent, third)
        assert agent.stop() == 0
    assert len(exported(agent)) == head.count
    assert len(list(agent.folder.glob("state/models/*.firedamp"))) == 2


def oversized(_source, path):
    with path.open("wb") as file:
        file.truncate(2**30)


def flipped(source, path):
    content = bytearray(source.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def newer(source, path):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr("manifest.json", orjson.dumps({"format_version": 2}))
        new.writestr("model.tflite", old.read("model.tflite"))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (oversized, "larger than"),
        (flipped, "damaged"),
        (newer, "newer than"),
        (lambda _source, path: path.unlink(), "No such file"),
        (lambda source, path: variant(source, path, inputs=("corner", "return", "co")), "'co'"),
        (lambda source, path: variant(source, path, target="return"), "a model of 'other'"),
        (of_an_unknown_scaler, "unheard of"),
    ],
)
def test_a_bad_file_is_refused_for_the_last_good_model(tmp_path, longwall, spoil, words):
    config = '[sensors.other]\ntopic = "o"\n' + TRAINED.replace(
        'return = "ch4"', 'return = "other"'
    )
    settings = load_settings(Agent(tmp_path, "mqtt://127.0.0.1:1", SENSOR + config).config)
    file = shutil.copy(longwall.model, tmp_path / "ch4.firedamp")
    settings.state_dir.mkdir()
    model_copies = LastGoodModels(settings.state_dir)
    good = model_copies.set_up(settings)
    model_copies.keep(also=())

    spoil(longwall.model, file)
    after_reboot = LastGoodModels(settings.state_dir).set_up(settings)
    assert after_reboot.models == good.models
    assert words in after_reboot.refusals["forecasts.ch4"]


def test_a_bad_file_with_no_good_one_before_it_is_a_mistake(tmp_path):
    settings = load_settings(Agent(tmp_path, "mqtt://127.0.0.1:1", SENSOR + TRAINED).config)
    (tmp_path / "ch4.firedamp").write_text("not a model")
    with pytest.raises(UserError, match=r"ch4\.firedamp"):
        LastGoodModels(settings.state_dir).set_up(settings)


def test_a_reload_keeps_what_stays_and_clears_what_leaves(tmp_path, mosquitto):
    co = '[sensors.co]\ntopic = "mine/co"\nlimits.alarm = 24\n[forecasts.co]\nsensor = "co"\n'
    o2 = '[sensors.o2]\ntopic = "mine/o2"\nlow_limits.alarm = 19\n'
    quick = patched("import firedamp.service.mqtt.readings as it\nit.INTERVAL_SECONDS = 0.5")
    with gateway(tmp_path, mosquitto, SENSOR + FORECAST + co, command=quick, trial=True) as agent:
        head = Head(client := mosquitto.client("firedamp/#"))
        head.wander(30)
        head.send(1.4)
        client.wait_for(ALARM, state="exceeded")
        assert {"forecast/co", "alarm/co/alarm"} < retained(mosquitto).keys()

        reload(agent, SENSOR + FORECAST + o2)
        staying = {"status", "forecast/ch4", "reading/ch4", ALARM}
        wait_for(lambda: retained(mosquitto).keys() == staying | {"alarm/o2/alarm", "reading/o2"})
        client.publish("mine/o2", "18")
        client.wait_for("alarm/o2/alarm", state="exceeded")
        head.send(1.4)
        client.wait_for("forecast/ch4", origin=head.time, status="ok")
        assert client.payloads(ALARM)[-1]["state"] == "exceeded"

        agent.stop(signal.SIGKILL)  # and the same when the config changes while it is down
        agent.configure(SENSOR + FORECAST)
        agent.start()
        wait_for(lambda: retained(mosquitto).keys() == staying)
        received = agent.metric("firedamp_mqtt_received_total")
        client.publish("mine/co", "3")
        client.publish("mine/o2", "18")
        head.send(0.3)
        client.wait_for(ALARM, state="clear")
        assert agent.metric("firedamp_mqtt_received_total") == received + 1


def test_a_refused_config_stops_neither_the_agent_nor_its_next_start(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto) as agent:
        good = 'state_dir = "state"\n' + agent.config.read_text()
        for count, (bad, words) in enumerate(
            [
                (good.replace("face-7", "face-8"), "gateway needs a restart"),
                (good.replace('sensor = "ch4"', 'sensor = "ch5"'), "no sensor 'ch5'"),
                (good + "[sensors.cut_off", "not valid TOML"),
            ],
            start=1,
        ):
            agent.config.write_text(bad)
            reload(agent)
            wait_for_metric(agent, "reloads_refused_total", count, kind="config")
            assert words in agent.log

        agent.stop(signal.SIGKILL)
        assert "the last good one runs" in agent.start().get("/readyz")[1]
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        agent.stop()

    agent.config.write_text(good + "[sensors.another_slip")
    assert firedamp("run", "--config", agent.config, check=False).returncode == 2
