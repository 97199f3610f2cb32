"""`maintain` and `reset`, and what `export` makes of a running agent's store."""

import signal
import stat

import pytest

from firedamp.cli import main
from firedamp_trainer.history import read_history
from rig.agent import Agent
from rig.gateway import ALARM, FORECAST, SENSOR, Head, LiveHead, exported, gateway, wait_for_metric
from rig.waiting import wait_for


@pytest.fixture
def order(capsys):
    def give(agent, *words):
        capsys.readouterr()
        status = main([*words, "--config", str(agent.config)])
        return status, "".join(capsys.readouterr())

    return give


def test_maintenance_marks_alarms_outlives_a_kill_and_ends(tmp_path, mosquitto, order):
    # Deep enough that the socket's path is too long for an address.
    with gateway(tmp_path / ("deep" * 30), mosquitto) as agent:
        head = LiveHead(client := mosquitto.client("firedamp/#"))
        for count in 1, 2, 3:
            head.send(0.3)
            wait_for_metric(agent, "readings_total", count)
        client.wait_for(ALARM, state="clear")
        status, said = order(agent, "maintain", "ch4", "--for", "30m")
        assert (status, "in maintenance for 30m" in said) == (0, True)
        assert stat.S_IMODE((agent.folder / "state/control.sock").stat().st_mode) == 0o600
        agent.stop(signal.SIGKILL)
        assert "no agent is running" in order(agent, "maintain", "ch4", "--end")[1]
        agent.start()
        head.send(2.0)
        client.wait_for(ALARM, state="exceeded", maintenance=True)

        assert order(agent, "maintain", "ch4", "--for", "0.5s")[0] == 0
        wait_for_metric(agent, "sensor_maintenance", 0)
        assert order(agent, "maintain", "ch4", "--for", "1h")[0] == 0
        assert order(agent, "maintain", "ch4", "--end")[0] == 0
        head.send(0.4)
        client.wait_for(ALARM, state="clear", maintenance=False)

        status, said = order(agent, "maintain", "CH4", "--for", "30m")
        assert (status, "nothing was done" in said, "did you mean 'ch4'" in said) == (2, True, True)
        assert "at most 24h" in order(agent, "maintain", "ch4", "--for", "30d")[1]
        assert "not a duration" in order(agent, "maintain", "ch4", "--for", "soon")[1]
        agent.stop()
    assert [row["value"] for row in exported(agent)] == ["0.3"] * 3 + ["0.4"]
    assert [row["remark"] for row in exported(agent, "--all")] == [""] * 3 + ["maintenance", ""]


def test_a_reset_forecast_starts_learning_afresh(tmp_path, mosquitto, order):
    config = SENSOR + FORECAST + FORECAST.replace("s.ch4", "s.twin")
    with gateway(tmp_path, mosquitto, config, trial=True) as agent:
        head = Head(client := mosquitto.client("firedamp/#"))

        def both():
            return [
                client.wait_for(f"forecast/{name}", origin=head.time, status="ok")["upper"]
                for name in ("ch4", "twin")
            ]

        head.wander(300)
        assert both()[0] == both()[1]
        assert order(agent, "reset", "ch4") == (
            0,
            "ch4 has forgotten what it learned on this gateway.\n",
        )
        head.wander(30)
        assert both()[0] != both()[1]
        assert order(agent, "reset", "intake")[0] == 2


def test_a_running_agents_export_is_a_history_of_its_measurements(tmp_path, mosquitto, order):
    odd = '[sensors."=甲烷,1"]\ntopic = "mine/odd"\n'
    with gateway(
        tmp_path, mosquitto, SENSOR + "range = [0, 4]\n" + FORECAST + odd, trial=True
    ) as agent:
        head = Head(client := mosquitto.client("firedamp/#"))
        head.wander(30)
        head.send(1.4, 4.6, 0.3)
        client.publish("mine/ch4", {"time": head.time, "value": 0.3})
        client.publish("mine/odd", {"time": head.time, "value": -0.25})
        wait_for(lambda: agent.metric("firedamp_store_commits_total"))
        wait_for(lambda: len(exported(agent)) == 33)
        assert exported(agent)[-1] == {"time": head.time, "sensor": "'=甲烷,1", "value": "-0.25"}

        history = read_history(agent.folder / "export.csv")
        assert (history.step_seconds, len(history)) == (30, 32)
        assert history.column("ch4")[-2:].tolist() == [1.4, 0.3]
        assert "left out 1 (out of range)" in order(agent, "export", "--out", "-")[1]

        events = exported(agent, "--events")
        assert [row["state"] for row in events][:3] == ["unknown", "clear", "exceeded"]
        assert (events[2]["value"], events[2]["forecast"]) == ("1.4", "ch4")
        assert (events[2]["late"], events[2]["held"]) == ("false", "false")
        assert 0 <= float(events[2]["probability"]) <= 1

        store = agent.folder / "state/store.db"
        assert "would destroy it" in order(agent, "export", "--out", str(store))[1]
        assert "No such file" in order(agent, "export", "--out", str(tmp_path / "no/x.csv"))[1]


def test_export_without_a_store_or_from_rubbish_says_so(tmp_path, order):
    agent, out = Agent(tmp_path, "mqtt://127.0.0.1:1", SENSOR), tmp_path / "out.csv"
    assert "no store is there" in order(agent, "export", "--out", str(out))[1]
    (tmp_path / "state").mkdir()
    (tmp_path / "state/store.db").write_text("rubbish" * 500)
    assert "damaged, or not a store" in order(agent, "export", "--out", str(out))[1]
    assert not out.exists()
