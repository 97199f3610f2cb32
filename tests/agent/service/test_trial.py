"""A trial says what it is, and shares no store or session with a live gateway."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from rig.agent import firedamp
from rig.gateway import ALARM, SENSOR, exported, gateway, wait_for_log, wait_for_metric

HERE = Path(__file__).parent


def files(agent):
    state = agent.folder / "state"
    return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}


def switch(agent):
    agent.trial = not agent.trial
    agent.configure(SENSOR)


def refusal(agent):
    """What a start says, which must change nothing in `state_dir`."""
    before = files(agent)
    done = firedamp("run", "--config", agent.config, check=False, timeout=60)
    assert done.returncode == 2
    assert "set state_dir to another folder" in done.stderr
    assert files(agent) == before
    return done.stderr


@pytest.mark.parametrize("trial", [False, True], ids=["live", "trial"])
def test_each_status_says_it_and_only_the_same_kind_opens_the_store(tmp_path, mosquitto, trial):
    client = mosquitto.client("firedamp/#")
    with gateway(tmp_path, mosquitto, SENSOR, trial=trial) as agent:
        assert agent.metric("firedamp_trial") == trial
        assert json.loads(agent.get("/board.json")[1])["trial"] is trial
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        agent.stop(signal.SIGKILL)
        client.wait_for("status", state="offline", time=None)

        switch(agent)
        assert f"the store of {'a trial' if trial else 'a live gateway'}," in refusal(agent)
        switch(agent)
        assert agent.start().metric("firedamp_alarm_state", state="exceeded") == 1
        agent.stop()
        client.wait_for("status", state="offline")
    assert {status["trial"] for status in client.payloads("status")} == {trial}


@pytest.mark.parametrize("store", ["released", "stores/1", "stores/2"])
@pytest.mark.parametrize("length", [None, 3000], ids=["whole", "damaged"])
def test_a_trial_leaves_the_store_of_a_release_alone(tmp_path, mosquitto, store, length):
    agent = gateway(tmp_path, mosquitto, SENSOR, trial=True)
    (state := agent.folder / "state").mkdir()
    (state / "store.db").write_bytes((HERE / store / "store.db").read_bytes()[:length])
    (state / "last-good-config.json").write_text("{}")
    assert "the store of a live gateway," in refusal(agent)


def test_neither_a_reload_nor_the_last_good_config_makes_a_trial_of_a_live_gateway(
    tmp_path, mosquitto
):
    with gateway(tmp_path, mosquitto, SENSOR) as agent:
        switch(agent)
        agent.process.send_signal(signal.SIGHUP)
        wait_for_log(agent, "a change to trial needs a restart")
        wait_for_metric(agent, "refused_files", 1, kind="config")
        assert agent.metric("firedamp_trial") == 0
        agent.stop()

        # As after any refused reload, a power cut must not leave the mine unwatched.
        assert agent.start().metric("firedamp_trial") == 0
        assert "the last good one runs: state_dir" in agent.log
        agent.stop()
        done = firedamp(
            "run", "--config", agent.config, check=False, timeout=60,
            env=os.environ | {"FIREDAMP_TRIAL": "true"},
        )  # fmt: skip
        assert (done.returncode, "the store of a live gateway" in done.stderr) == (2, True)


def test_a_trial_that_was_told_to_go_live_does_not_come_back_as_its_last_good_config(
    tmp_path, mosquitto
):
    with gateway(tmp_path, mosquitto, SENSOR, trial=True) as agent:
        switch(agent)
        agent.process.send_signal(signal.SIGHUP)
        wait_for_metric(agent, "refused_files", 1, kind="config")
        assert agent.metric("firedamp_trial") == 1
        agent.stop()
        assert "the store of a trial," in refusal(agent)


def test_a_live_gateway_gets_no_replay_that_queued_for_a_trial_of_its_name(tmp_path, mosquitto):
    client = mosquitto.client("firedamp/#")
    with gateway(tmp_path, mosquitto, SENSOR, trial=True) as agent:
        agent.stop()
        client.publish("mine/ch4", "1.4")
        shutil.rmtree(agent.folder / "state")
        switch(agent)
        agent.start()
        client.publish("mine/ch4", "0.3")
        client.wait_for(ALARM, state="clear")
        agent.stop()
        assert [row["value"] for row in exported(agent, "--all")] == ["0.3"]
