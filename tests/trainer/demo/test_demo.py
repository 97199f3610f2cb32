import json
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from firedamp.messages import Alarm
from firedamp_trainer.demo.commentary import Commentary
from firedamp_trainer.demo.processes import USUAL_PORT
from rig.agent import FIREDAMP, firedamp
from rig.waiting import wait_for


@contextmanager
def demo(scratch, *arguments, **environment):
    """In a process group of its own, as a terminal starts it. It must leave nothing behind."""
    process = subprocess.Popen(
        [*FIREDAMP, "demo", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"TMPDIR": str(scratch)} | environment,
        start_new_session=True,
    )
    try:
        yield process
        rest = process.stdout.read()
        assert process.wait() == 0, rest
        assert "Traceback" not in rest
        assert not list(scratch.glob("firedamp-demo-*"))
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.stdout.close()


def read_until(process, pattern):
    said = ""
    for line in process.stdout:
        said += line
        if re.search(pattern, line):
            return said
    pytest.fail(f"the demo never said {pattern!r}:\n{said}")


def fetch(address):
    with build_opener(ProxyHandler({})).open(address) as reply:
        return json.load(reply)


@pytest.mark.slow
def test_a_warning_comes_before_the_exceedance_though_the_usual_port_is_taken(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # taken already, which serves as well
            stack.enter_context(socket.create_server(("127.0.0.1", USUAL_PORT)))
        # Were this obeyed, the agent would refuse to start.
        override = {"FIREDAMP_MQTT__URL": "a real broker"}
        process = stack.enter_context(demo(tmp_path, "--speed=120", "--seconds=18", **override))

        said = read_until(process, "The live page")
        assert "SIMULATED" in said.splitlines()[0]
        mine, face = re.findall(r"http://127\.0\.0\.1:\d+/", said)
        assert f":{USUAL_PORT}/" not in face
        assert fetch(face + "board.json")["gateway"] == "simulated-longwall"

        said = read_until(process, "EXCEEDED: corner")
        assert re.search(r"corner 0\.\d\d %  forecast \+10 min", said)
        assert "WARNING: corner" in said
        assert float(re.search(r"([\d.]+) min after the warning", said)[1]) >= 1

        shown = wait_for(lambda: (found := fetch(mine + "mine.json"))["attention"] and found)
        assert shown["order"] == ["simulated-longwall", "simulated-goaf", "simulated-longwall-2"]
        assert shown["faces"]["simulated-goaf"]["state"] == "clear"
        assert all(face["trial"] for face in shown["faces"].values())
        assert shown["faces"]["simulated-longwall-2"]["state"] == "clear"
        assert shown["attention"][0]["action"].startswith("Slow the shearer")
        events = mine + "events.json?kind=exceeded"
        [episode, *_] = wait_for(lambda: fetch(events)["episodes"])
        assert episode["label"] == "Upper corner" and episode["start"] < episode["passed"]

        assert "UNKNOWN: return reads low. It reads 0." in read_until(process, "reads low")


@pytest.mark.parametrize("stop", [os.killpg, os.kill], ids=["ctrl-c", "the demo alone"])
def test_an_interrupt_leaves_nothing_behind(tmp_path, stop):
    with demo(tmp_path) as process:
        read_until(process, "learning to")
        stop(process.pid, signal.SIGINT if stop is os.killpg else signal.SIGTERM)


@pytest.mark.parametrize("option", ["--seconds=0", "--seconds=nan", "--speed=0"])
def test_a_senseless_option_is_named(option):
    done = firedamp("demo", option, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert option.partition("=")[0] in done.stderr


def test_the_commentary_skips_repeats_and_owns_up_to_a_missed_warning():
    commentary = Commentary("corner", since=-float("inf"))

    def tell(number, state, time):
        alarm = Alarm("corner", "alarm", number, state, time, 1.0, 1.0, "high", time + 90)
        return commentary.line(alarm.topic, alarm.payload())

    assert "may soon reach" in tell(1, "warning", 60)
    assert tell(1, "warning", 60) is None
    assert tell(2, "exceeded", 450).endswith("6.5 min after the warning")
    tell(3, "clear", 900)
    assert tell(4, "exceeded", 960).endswith("unwarned")
