"""A stalled agent ends itself where the supervisor restarts only what has exited."""

import re
import signal
import subprocess
import sys

import pytest

from firedamp.errors import UserError
from firedamp.service.watchdog import VARIABLE, Watchdog
from rig.gateway import gateway, patched
from rig.needs import ROOT

# Native code that holds the GIL, so that no Python thread or signal handler can run.
STALL_ON_A_READING = """
import ctypes
from firedamp.engine import Engine
handle = Engine.handle
def stall(self, event):
    while hasattr(event, "value"):
        ctypes.PyDLL(None).sleep(600)
    return handle(self, event)
Engine.handle = stall
"""
FLOOD_THE_LOG = """
import os
from firedamp.service.watchdog import Watchdog
Watchdog().feed()
os.write(2, bytes(10**7))
"""


@pytest.mark.slow
def test_a_stalled_agent_exits_with_a_traceback_and_its_restart_takes_the_reading(
    tmp_path, mosquitto
):
    options = {"command": patched(STALL_ON_A_READING), "env": {VARIABLE: "3s"}}
    with gateway(tmp_path, mosquitto, **options) as agent:
        with pytest.raises(subprocess.TimeoutExpired):  # being idle is no stall
            agent.process.wait(4)
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", "1.6")
        assert agent.process.wait(60) == 1
        assert "Timeout (0:00:03)" in agent.log and "in stall" in agent.log
        client.wait_for("/status", state="offline")
    with gateway(tmp_path, mosquitto, env={VARIABLE: "60s"}) as agent:
        client.wait_for("/alarm/ch4/alarm", state="exceeded")
        assert agent.stop() == 0


def test_it_ends_even_if_nothing_reads_the_log(monkeypatch):
    monkeypatch.setenv(VARIABLE, "0.1s")
    with subprocess.Popen([sys.executable, "-c", FLOOD_THE_LOG], stderr=subprocess.PIPE) as process:
        assert process.wait(60) == -signal.SIGALRM


def test_it_is_off_unless_asked_for_and_the_image_asks(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    before = signal.getitimer(signal.ITIMER_REAL)[0]  # pytest's own timeout
    Watchdog().feed()
    assert signal.getitimer(signal.ITIMER_REAL)[0] == pytest.approx(before, abs=30)
    unit = (ROOT / "deploy/archive/firedamp.service").read_text()
    seconds = re.search(r"WatchdogSec=(\d+)", unit)[1]
    assert f"{VARIABLE}={seconds}s " in (ROOT / "Dockerfile.arm").read_text()


def test_a_mistaken_duration_is_named(monkeypatch):
    monkeypatch.setenv(VARIABLE, "yes")
    with pytest.raises(UserError, match=f"{VARIABLE}: 'yes' is not a duration"):
        Watchdog()
