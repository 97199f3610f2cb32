"""`reading/SENSOR` and `status`, from a real engine and outbox on made-up clocks, and live."""

import json
import random
import signal
from contextlib import closing
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

from firedamp.config.settings import Settings
from firedamp.events import Maintenance
from firedamp.messages import Condition
from firedamp.service.mqtt.alarm_queue import AlarmQueue
from firedamp.service.mqtt.outbox import Outbox
from firedamp.service.reload.last_good_models import AgentSetup
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import WriteBatch
from rig.drive import T0, Drive
from rig.gateway import ALARM, FORECAST, SENSOR, gateway
from rig.waiting import wait_for

CONFIG = """
[sensors.ch4]
topic = "ch4"
label = "Upper corner"
unit = "%"
range = [0, 4]
max_silence = "1m"
limits.alarm = 1.0
[sensors.air]
topic = "air"
[derived.share]
kind = "ratio"
inputs = { numerator = "ch4", denominator = "air" }
"""


class Published(Drive):
    """It is the link too. The broker answers each second, while it is `answering`."""

    connected, answering, window, refusal = True, True, 20, None

    def __init__(self):
        super().__init__(CONFIG)
        journal = SimpleNamespace(batch=WriteBatch(), ticket=1, settled=1)
        self.outbox = Outbox("face-7", "", self, AlarmQueue(journal, ()))
        self.outbox.go_live()
        self.outbox.readings.follow(self.engine.sensors, self.now)
        self.engine.observer = self.outbox.readings.add
        self.unanswered, self.taken = {}, []

    def fits(self, topic, payload):
        return True

    def publish(self, topic, payload, retain, lifetime):
        self.unanswered[mid := object()] = topic, json.loads(payload), self.now, lifetime
        return mid

    def run(self, values=(None,), **options):
        """A second for each."""
        for value in values:
            self.wait(1) if value is None else self.read(value, after=1, **options)
            self.outbox.check_readings(self.now)
            self.outbox.check_condition(self.now)
            self.outbox.send(self.now, T0 + self.now)
            while self.answering and self.unanswered:
                mid, sent = self.unanswered.popitem()
                self.taken += [] if self.refusal else [sent]
                self.outbox.acknowledged(mid, self.refusal, self.now)
        return self

    def idle(self, seconds):
        return self.run([None] * seconds)

    def reconnect(self):
        self.unanswered.clear()
        self.outbox.stop()
        self.outbox.go_live()

    def heard(self, wanted="reading/ch4"):
        return [
            SimpleNamespace(**payload, sent=sent, lifetime=lifetime)
            for topic, payload, sent, lifetime in self.taken
            if topic == wanted
        ]


def seconds_left(message):
    return datetime.fromisoformat(message.expires).timestamp() - T0 - message.sent


def test_a_burst_gives_its_first_value_at_once_and_then_its_last_with_its_extremes():
    first, second = Published().run([0.3, 0.9, 0.1, 0.4]).idle(30).heard()
    assert (first.sent, first.value, first.label, first.unit) == (1, 0.3, "Upper corner", "%")
    assert (second.sent, second.value, second.min, second.max) == (11, 0.4, 0.1, 0.9)
    assert second.time == "2026-03-01T08:00:04Z"
    assert seconds_left(second) == second.lifetime == 60 - 7


def test_a_derived_sensor_has_readings_too():
    face = Published().run([2.0], sensor="air").run([0.5])
    assert [message.value for message in face.heard("reading/share")] == [0.25]


def test_silence_withdraws_the_value_and_a_sensor_never_heard_says_so():
    face = Published().run([0.3]).idle(70)
    silent, [unheard] = face.heard()[-1], face.heard("reading/air")
    assert (silent.sent, silent.reason, silent.value, seconds_left(silent)) == (
        61,
        "silent",
        0.3,
        0,
    )
    assert (unheard.value, unheard.max, unheard.reason) == (None, None, "no reading yet")


@pytest.mark.parametrize("dated", [True, False])
def test_buffered_readings_give_their_peak_and_never_look_current(dated):
    face = Published()
    for number, value in enumerate([0.3, 0.8, 0.2]):
        face.run([value], time=T0 - 7200 + 30 * number if dated else None, stored=True)
    heard = face.idle(12).heard()
    assert heard[-1].max == 0.8
    assert all(message.reason and seconds_left(message) == 0 for message in heard)


def test_gas_past_the_range_is_a_peak_and_a_fault_code_below_it_is_not():
    face = Published().run([0.3, 5.2, -99, 0.4]).idle(7).run([-99]).idle(9).run([0.4]).idle(9)
    _, peak, code, sound = face.heard()
    assert (peak.min, peak.max, peak.out_of_range, peak.reason) == (0.4, 5.2, True, None)
    assert (code.value, code.out_of_range, code.reason) == (-99, True, "out of range")
    assert (sound.min, sound.out_of_range) == (0.4, False)


def test_calibration_gas_is_marked_for_as_long_as_it_is_in_the_message():
    face = Published().run([0.3])
    face.send(Maintenance, "ch4", 3)
    face.run([2.0, 2.0] + [0.3] * 18)
    assert [(m.max, m.maintenance) for m in face.heard()[1:]] == [(2.0, True), (0.3, False)]


@pytest.mark.parametrize("seed", range(10))
def test_no_peak_is_lost_whatever_the_broker_does(seed):
    chance, face, arrived = random.Random(seed), Published(), []
    for _ in range(300):
        if chance.random() < 0.08:
            face.answering, face.window = chance.random() < 0.5, chance.choice([0, 1, 20, 20])
            face.refusal = chance.choice([None, None, "Quota exceeded"])
        if chance.random() < 0.02:
            face.reconnect()
        face.run([value := chance.uniform(0, 4)])
        arrived.append((face.now, value))
    face.answering, face.window, face.refusal = True, 20, None
    heard = face.idle(25).heard()
    assert all(later.sent - earlier.sent >= 10 for earlier, later in pairwise(heard))
    assert heard[-1].value == value
    for now, value in arrived:
        telling = next(message for message in heard if message.sent >= now)
        assert telling.min <= value <= telling.max


def test_a_condition_that_keeps_changing_does_not_flood_and_its_last_change_is_told():
    face = Published().run([0.3])
    face.outbox.condition = lambda: Condition(problems=[str(min(face.now, 13))])
    told = [(m.sent, m.problems) for m in face.idle(25).heard("status")]
    assert told == [(2, ["2.0"]), (7, ["7.0"]), (12, ["12.0"]), (17, ["13"])]


def test_the_checksum_follows_the_settings_and_not_the_password():
    def checksum(password, **more):
        settings = Settings(mqtt={"username": "agent", "password": password}, **more)
        return AgentSetup(settings, {}, {}, {}).checksum

    assert checksum("one") == checksum("two") != checksum("one", timezone="Europe/Warsaw")
    assert checksum("one", state_dir=Path("\udcbf\udcf3")) != checksum("one")  # not UTF-8


def test_a_reload_and_its_refusal_show_at_the_surface(tmp_path, mosquitto):
    client = mosquitto.client("firedamp/#")
    with gateway(tmp_path, mosquitto) as agent:
        first = client.wait_for("status", ready=True, problems=[], models={"ch4": "online"})
        client.publish("mine/ch4", "0.3")
        clear = client.wait_for(ALARM, state="clear", label=None)
        client.wait_for("reading/ch4", value=0.3)

        sensor = SENSOR.replace("warn = false", 'action = "Withdraw."') + 'label = "上隅角"\n'
        agent.configure(sensor + FORECAST)
        good = 'timezone = "Asia/Shanghai"\n' + agent.config.read_text()
        agent.config.write_text(good)
        agent.process.send_signal(signal.SIGHUP)
        client.wait_for(ALARM, 20, label="上隅角", action="Withdraw.", id=clear["id"])
        second = client.wait_for("status", timezone="Asia/Shanghai")
        assert second["config"] != first["config"]

        client.publish("mine/ch4", "-9999")
        agent.config.write_text(good + "[cut_off")
        agent.process.send_signal(signal.SIGHUP)
        problems = [
            "the config file was refused; the last good one runs",
            "sensor ch4: out of range; see sensors.ch4.range",
        ]
        wait_for(lambda: client.payloads("status")[-1]["problems"][:2] == problems, 20)
        assert client.payloads("status")[-1]["config"] == second["config"]
        assert agent.metric("firedamp_refused_files", kind="config") == 1

        client.publish("mine/ch4", "0.7")
        wait_for(lambda: agent.metric("firedamp_readings_total") == 1)
        agent.stop()
    client.wait_for("reading/ch4", value=0.7, label="上隅角")
    with closing(StoreReader(agent.folder / "state/store.db")) as reader:
        _, snapshot = reader.state("snapshot")
    assert (snapshot["timezone"], snapshot["labels"]) == ("Asia/Shanghai", {"ch4": "上隅角"})
