"""A bad minute in a whole mine: two real gateways, bridged, `watch`, Chromium and `review`."""

import json
import random
import re
import signal
import threading
import time
from contextlib import ExitStack
from datetime import datetime

import pytest
from playwright.sync_api import expect

from rig.agent import firedamp
from rig.browser import chromium, headline, tab
from rig.mine import BridgedFace, Surface, login
from rig.waiting import wait_for

expect.set_options(timeout=60_000)

CLOSE = 0.1
"""Seconds. A review dates a change by its publication if that came within 50 ms of its reading."""
SENSOR = """
[sensors.corner]
topic = "corner"
label = "Upper corner"
unit = "%"
limits.cut = { at = 1.0, action = "Cut the power" }
"""
FORECAST = """
[forecasts.corner]
sensor = "corner"
step = "1s"
horizon = "20s"
"""


class Head:
    """A methane head that reads twice a second, in real time. Its gas moves towards a level."""

    def __init__(self, face):
        self._face, self._stop = face, threading.Event()
        self._value, self._goal = 0.3, (0.3, 0.0)
        self._thread = threading.Thread(target=self._read)
        self.sent = []

    def go_to(self, level, a_second=9.0):
        self._goal = level, a_second / 2

    def first_over(self, limit):
        return next(moment for moment, value in self.sent if value >= limit)

    def _read(self):
        noise = random.Random(0)
        while not self._stop.wait(0.5):
            level, most = self._goal
            self._value += max(-most, min(most, level - self._value))
            moment, value = time.time(), round(self._value + noise.uniform(-0.005, 0.005), 3)
            self.sent.append((moment, value))
            self._face.sensors.publish("corner", {"time": moment, "value": value}, wait=False)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()


def acknowledge(page, name, note):
    page.get_by_role("button", name="Acknowledge", exact=True).click()
    for label, text in ("Your name", name), ("Note", note), ("Password", login("operator")[1]):
        page.get_by_label(label).fill(text)
    page.get_by_label("Password").press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("#events")).to_contain_text(note)


def shows(page, said, seven, eight, sound=""):
    expect(headline(page)).to_have_text(said)
    for name, state in ("face-7", seven), ("face-8", eight):
        expect(page.locator(f'.face[data-key="{name}"] .face-head .state')).to_have_text(state)
    expect(page.locator("#sound")).to_have_attribute("data-playing", sound)


def review(*arguments):
    found = json.loads(firedamp("review", *arguments, "--json").stdout)
    return found, {limit["gateway"]: limit for limit in found["limits"]}


def counts(limit):
    return limit["crossings"], limit["caught"], limit["false_warnings"]


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


@pytest.mark.slow
def test_the_page_follows_a_rise_a_cut_link_and_a_killed_gateway_and_review_counts_them(tmp_path):
    with ExitStack() as stack:
        surface = stack.enter_context(Surface(tmp_path / "surface", "face-7", "face-8"))
        room = surface.as_user("control-room", "firedamp/+/reading/#")
        watch = stack.enter_context(surface.watch(tmp_path / "watch"))
        seven = BridgedFace(stack, tmp_path / "seven", "face-7", surface, SENSOR + FORECAST)
        gas_7 = stack.enter_context(Head(seven))
        eight = BridgedFace(stack, tmp_path / "eight", "face-8", surface, SENSOR)
        gas_8 = stack.enter_context(Head(eight))
        page = stack.enter_context(tab(stack.enter_context(chromium())))
        page.goto(watch.page)
        page.get_by_role("button", name="Turn sound on").click()
        seven.viewer.wait_for("forecast/corner", status="ok")
        shows(page, "All clear", "clear", "clear")

        # The gas waits just under the limit for the operator, however slow the machine is.
        gas_7.go_to(0.99, a_second=0.06)
        warning = "WARNING: Upper corner at face-7"
        shows(page, warning, "warning", "clear", sound="warning")
        told = re.compile(r"May reach 1\s%.*ActionCut the power.*When.*Why.*[Uu]p \d")
        expect(page.locator(".alarm")).to_contain_text(told)
        acknowledge(page, "王伟", "Rang the face")
        shows(page, warning, "warning", "clear")

        gas_7.go_to(1.2, a_second=0.06)
        exceeded = "EXCEEDED: Upper corner at face-7"
        shows(page, exceeded, "exceeded", "clear", sound="exceeded")
        acknowledge(page, "Li", "The power is off")
        shows(page, exceeded, "exceeded", "clear")
        gas_7.go_to(0.3)
        shows(page, "All clear", "clear", "clear")

        eight.link.cut()
        eight.link.hang_up()
        shows(page, "NO CONTACT: face-8", "clear", "no contact")
        for level, state in (1.6, "exceeded"), (0.3, "clear"):
            gas_8.go_to(level, a_second=0.9)
            eight.viewer.wait_for("alarm/corner/cut", state=state)
            time.sleep(1.5)  # so that the peak comes after the reading that raised the alarm
        shows(page, "NO CONTACT: face-8", "clear", "no contact")
        eight.link.restore()
        missed = "Clear now. Was exceeded: Upper corner at face-8"
        shows(page, missed, "clear", "clear", sound="exceeded")
        acknowledge(page, "Ola", "It came during the cut")
        shows(page, "All clear", "clear", "clear")

        peak = max(value for _, value in gas_7.sent)
        wait_for(lambda: peak in [each["max"] for each in room.payloads("face-7/reading/corner")])
        seven.agent.stop(signal.SIGKILL)
        shows(page, "STOPPED: face-7", "agent stopped", "clear")
        eight.broker.stop(kill=True)  # as in a power cut, nothing is left to send a last will
        eight.agent.stop(signal.SIGKILL)
        shows(page, "NO CONTACT: face-8. STOPPED: face-7", "agent stopped", "no contact")
        seven.agent.start()
        shows(page, "NO CONTACT: face-8", "clear", "no contact")
        assert watch.stop() == 0

    mine, heard = review("--store", watch.folder / "watch.db", "--out", tmp_path / "mine.html")
    assert (counts(heard["face-7"]), counts(heard["face-8"])) == ((1, 1, 0), (1, 0, 0))
    [warned], [unheard] = heard["face-7"]["exceedances"], heard["face-8"]["exceedances"]
    assert seconds(warned["start"]) == pytest.approx(gas_7.first_over(1.0), abs=CLOSE)
    assert seconds(unheard["start"]) == pytest.approx(gas_8.first_over(1.0), abs=CLOSE)
    first = next(a for a in seven.viewer.payloads("alarm/corner/cut") if a["state"] == "warning")
    lead = min(gas_7.first_over(1.0) - seconds(first["time"]), 20)
    assert warned["lead_seconds"] == pytest.approx(lead, abs=CLOSE)
    assert warned["peak"] == peak
    answers = warned["warning_acknowledged"], warned["acknowledged"], unheard["acknowledged"]
    assert [each["name"] for each in answers] == ["王伟", "Li", "Ola"]
    assert (warned["incomplete"], unheard["incomplete"], mine["incomplete"]) == (False, True, True)
    assert {(each["gateway"], each["why"]) for each in mine["outages"]} == {
        ("face-7", "the agent was stopped or had failed"),
        ("face-8", "no contact with the gateway"),
    }
    assert "It came during the cut" in (tmp_path / "mine.html").read_text(encoding="utf-8")

    # Each gateway counts the same, and has the readings that never came up.
    for face, gas, stops in (seven, gas_7, 1), (eight, gas_8, 0):
        found, limits = review("--config", face.agent.config)
        own, above = limits[face.name], heard[face.name]
        assert counts(own) == counts(above)
        assert own["median_lead_seconds"] == pytest.approx(above["median_lead_seconds"], abs=CLOSE)
        [exceedance] = own["exceedances"]
        end = seconds(above["exceedances"][0]["end"])
        assert seconds(exceedance["end"]) == pytest.approx(end, abs=CLOSE)
        assert exceedance["peak"] == above["exceedances"][0]["peak"] == max(v for _, v in gas.sent)
        assert (len(found["outages"]), found["incomplete"]) == (stops, False)
