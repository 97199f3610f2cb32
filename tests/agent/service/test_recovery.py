"""The real process through kills, full disks and damaged stores."""

import importlib.util
import os
import resource
import signal
import socket
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from firedamp.units import format_time
from rig.agent import Agent, firedamp
from rig.gateway import (
    ALARM,
    FORECAST,
    SENSOR,
    Head,
    changes,
    exported,
    gateway,
    patched,
    states,
    wait_for_log,
    wait_for_metric,
)
from rig.needs import ROOT, real_data
from rig.waiting import wait_for


@pytest.fixture
def soak():
    spec = importlib.util.spec_from_file_location("soak", ROOT / "benchmarks/soak.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_soak_excuses_only_the_crossings_that_a_hold_hid_and_counts_floods(soak):
    def run(*changes):
        heard = [
            {"sensor": "corner", "id": id_, "time": format_time(60 * minute), "state": state}
            | {"held": "held" in more}
            for id_, (minute, state, *more) in enumerate(changes)
        ]
        return soak.Outcome(Counter(), [], heard, dict.fromkeys(soak.FORECASTS))

    def faults(broken, kind):
        found = soak.judge([[(format_time(6000), "corner", 0.3)]], unbroken, broken)
        return next(counts for name, counts in found.items() if kind in name)

    unbroken = run(*[(10 * n, "clear" if n % 2 else "exceeded") for n in range(6)])
    held = run((0, "exceeded"), (10, "exceeded", "held"), (35, "clear"))
    assert faults(held, "crossings") == (2, 3)
    assert faults(run((0, "exceeded"), (35, "clear")), "crossings") == (5, 6)
    assert faults(run(*[(n / 2, "unknown") for n in range(14)]), "flood") == (2, 14)


@pytest.mark.slow
def test_a_short_soak_loses_nothing(soak, capsys):
    folder = real_data("w15117.csv").parent
    status = soak.main(["--data", str(folder), "--rows", "800", "--kills", "8", "--restarts", "3"])
    assert status == 0, capsys.readouterr().out


def test_after_kills_the_forecasts_are_those_of_an_unbroken_run(tmp_path, mosquitto):
    """Snapshots come often here, so that each recovery has both a snapshot and a log to replay."""
    often = patched("import firedamp.service.recorder as r\nr.SNAPSHOT_ENTRIES = 0")
    with (
        Agent(tmp_path / "a", mosquitto.url, SENSOR + FORECAST, "unbroken", trial=True),
        Agent(
            tmp_path / "b", mosquitto.url, SENSOR + FORECAST, "broken", often, trial=True
        ) as agent,
    ):
        head = Head(client := mosquitto.client("firedamp/#"))
        for _ in range(2):
            head.wander(290)
            client.wait_for("/broken/forecast/ch4", origin=head.time)
            agent.stop(signal.SIGKILL)
            agent.start()
            head.wander(1)
            expected = client.wait_for("unbroken/forecast/ch4", origin=head.time, status="ok")
            assert client.wait_for("/broken/forecast/ch4", origin=head.time) == expected
        assert len(exported(agent)) >= 581


def test_exceeded_outlives_a_kill_even_if_its_reading_came_at_qos_0(tmp_path, mosquitto):
    patient = patched("import firedamp.service.mqtt.alarm_queue as c\nc.DISK_SECONDS = 5")
    config = SENSOR + "limits.cut = 1.5\n"
    with gateway(tmp_path, mosquitto, config, command=patient) as agent:
        client = mosquitto.client("firedamp/#")
        client.paho.publish("mine/ch4", "1.4", qos=0)
        client.wait_for(ALARM, state="exceeded")
        agent.stop(signal.SIGKILL)
        agent.start()
        client.wait_for("alarm/ch4/cut", state="unknown", reason="restarted")
        client.publish("mine/ch4", "0.3")
        client.wait_for(ALARM, state="clear")
        assert states(client) == ["unknown", "exceeded", "clear"]
        assert (ids := [change["id"] for change in changes(client)]) == sorted(ids)


def test_nothing_is_acknowledged_before_it_is_stored(tmp_path, mosquitto):
    """The disk hangs. Forecasts and alarms do not wait, and the broker keeps the readings."""
    hung = """
import time
import firedamp.service.store.journal as journal
journal.PATIENCE_SECONDS = 600
journal.StoreWriter.commit = lambda *_: time.sleep(600)
"""
    agent = gateway(tmp_path, mosquitto, trial=True)
    agent.command, usual = patched(hung), agent.command
    with agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(18)
        head.send(1.4)
        head.client.wait_for("forecast/ch4", origin=head.time)
        head.client.wait_for(ALARM, state="exceeded")
        agent.stop(signal.SIGKILL)
        agent.command = usual
        assert agent.start().stop() == 0
        assert len(exported(agent)) == 19


def test_a_hung_disk_holds_up_no_readings_for_long(tmp_path, mosquitto):
    hung = """
import time
import firedamp.service.store.journal as journal
journal.PATIENCE_SECONDS, journal.MAX_WAITING_ENTRIES = 0.5, 100
journal.StoreWriter.commit = lambda *_: time.sleep(600)
"""
    with gateway(tmp_path, mosquitto, command=patched(hung), trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(300)
        head.client.wait_for("forecast/ch4", origin=head.time)
        assert "the disk has not answered" in agent.get("/healthz")[1]
        assert agent.metric("firedamp_queue_entries", queue="store") <= 100
        assert agent.metric("firedamp_queue_dropped_total", queue="store") >= 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_stops_nothing_and_loses_nothing_once_there_is_room(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto, trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        room = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (0, room[1]))
        head.wander(300)
        head.send(1.4)
        head.client.wait_for(ALARM, state="exceeded")
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        assert agent.metric("firedamp_store_state", state="failing") == 1
        status, verdict = agent.get("/healthz")
        assert (status, "the store fails" in verdict) == (200, True)

        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, room)
        wait_for_metric(agent, "store_state", 1, state="ok")
        agent.stop(signal.SIGKILL)
        assert len(exported(agent)) == 301
        assert exported(agent, "--events")[-1]["state"] == "exceeded"

        full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
        agent.command = patched(full)
        assert agent.start().metric("firedamp_alarm_state", state="exceeded") == 1
        head.wander(1)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")


def test_a_damaged_store_is_set_aside_and_said_so(tmp_path, mosquitto):
    agent = gateway(tmp_path, mosquitto)
    (state := agent.folder / "state").mkdir()
    (state / "store.db").write_bytes(rubbish := os.urandom(5000))
    with agent:
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        assert (state / "damaged-1.db").read_bytes() == rubbish
        assert "set aside as damaged-1.db" in agent.get("/healthz")[1]
        assert agent.metric("firedamp_store_state", state="replaced") == 1
        wait_for(lambda: agent.metric("firedamp_store_commits_total"))
        wait_for(lambda: len(exported(agent)) == 1)


def test_a_newer_store_is_refused_and_left_untouched(tmp_path):
    agent = Agent(tmp_path, "mqtt://127.0.0.1:1", SENSOR)
    (state := tmp_path / "state").mkdir()
    with closing(sqlite3.connect(state / "store.db")) as store:
        store.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in state.iterdir()}
    done = firedamp("run", "--config", agent.config, check=False)
    assert (done.returncode, "store format 99 is newer" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in state.iterdir()} == before


def test_a_second_agent_on_the_same_state_dir_is_refused(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto) as agent:
        done = firedamp("run", "--config", agent.config, check=False)
        assert (done.returncode, "another agent is already running" in done.stderr) == (2, True)
        assert agent.metric("firedamp_mqtt_connections_total") == 1


def test_a_stall_fails_healthz_and_starves_the_watchdog(tmp_path_factory, tmp_path, mosquitto):
    stall = """
import time
import firedamp.service.web.health as health
from firedamp.engine import Engine
handle, health.STALL_SECONDS = Engine.handle, 2
Engine.handle = lambda self, event: time.sleep(600) if hasattr(event, "value") else handle(self, event)
"""  # noqa: E501
    address = str(tmp_path_factory.mktemp("s") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(60)
        env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
        with gateway(tmp_path, mosquitto, command=patched(stall), env=env) as agent:
            assert systemd.recv(999) == b"READY=1"
            wait_for(lambda: systemd.recv(999) == b"STATUS=ready")
            assert [systemd.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3

            mosquitto.client().publish("mine/ch4", "0.3")
            wait_for(lambda: agent.get("/healthz")[0] == 503)
            assert "stalled" in agent.get("/readyz")[1]
            systemd.settimeout(0.5)
            with pytest.raises(TimeoutError):
                for _ in range(1000):
                    systemd.recv(999)


def test_overload_sheds_forecasts_and_no_limit_check(tmp_path, mosquitto):
    slow = """
import time
from firedamp.forecast.forecaster import Forecaster
forecast = Forecaster.forecast
Forecaster.forecast = lambda self, window: time.sleep(0.1) or forecast(self, window)
"""
    config = 'shed_after = "1s"\n' + SENSOR + FORECAST
    with gateway(tmp_path, mosquitto, config, command=patched(slow), trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.send(*([0.3] * 99 + [1.4]) * 15)  # 150 s of forecasts
        wait_for(lambda: states(head.client).count("exceeded") == 15)
        assert agent.metric("firedamp_forecasts_shed_total") > 500
        wait_for_log(agent, "no longer overloaded")
        head.wander(20)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")


def test_a_long_backlog_is_shed_and_ends_with_the_newest_forecast_alone(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto, trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(30)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        agent.stop()
        before = len(head.client.payloads("forecast/ch4"))
        head.wander(2000)
        head.send(1.4)
        agent.start()
        wait_for(lambda: states(head.client)[-1] == "exceeded")
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        assert len(head.client.payloads("forecast/ch4")) == before + 1
        assert 300 < agent.metric("firedamp_forecasts_shed_total") <= 501  # those past 1,500
        assert agent.metric("firedamp_overloaded") == 0


def test_one_failing_model_stops_no_other_and_fails_readyz(tmp_path, mosquitto):
    bug = """
from firedamp.forecast.forecaster import Forecaster
forecast = Forecaster.forecast
Forecaster.forecast = lambda self, window: forecast(self, window) if self._task.horizon == 4 else 1/0
"""  # noqa: E501
    config = SENSOR + '[forecasts.bad]\nsensor = "ch4"\n' + FORECAST
    with gateway(tmp_path, mosquitto, config, command=patched(bug), trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(30)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        head.client.wait_for("forecast/bad", status="failed")
        assert agent.get("/readyz") == (503, "the model of bad fails\n")
        assert agent.get("/healthz")[0] == 200
