"""The real command, with a real Mosquitto, Chromium and Prometheus."""

import json
import re
import signal
from contextlib import closing
from functools import partial

import pytest
from playwright.sync_api import expect

from firedamp.cli import main
from firedamp.surface.store.reader import SurfaceReader
from firedamp.units import format_time
from rig.agent import Agent
from rig.browser import card, drawn, headline, tab
from rig.needs import ROOT
from rig.prometheus import Prometheus
from rig.scripted import ScriptedBroker
from rig.waiting import free_port, wait_for
from rig.watch import T0, Sender, ServedMine, Watch

expect.set_options(timeout=60_000)
MARKUP = "<img src=x onerror=alert(1)>"
CONFIG = """
[sensors.corner]
topic = "corner"
label = "上隅角"
unit = "%"
limits.cut = { at = 1.0, action = "Cut the power" }
"""


def sender(broker, name):
    return Sender(name, partial(broker.client().publish, retain=True))


def test_a_real_agents_exceedance_is_sounded_acknowledged_and_recorded(
    tmp_path, mosquitto, browser, page
):
    (password := tmp_path / "password").write_text("\ufeffopen sesame\r\n")
    agent, sensors = Agent(tmp_path / "agent", mosquitto.url, CONFIG), mosquitto.client()
    watch = Watch(tmp_path / "watch", mosquitto.url, "--operator-password-file", password)
    with watch, agent, tab(browser) as other:
        sensors.publish("corner", "0.4")
        for each in page, other:
            each.goto(watch.page)
            expect(headline(each)).to_have_text("All clear")
            each.get_by_role("button", name="Turn sound on").click()
        mosquitto.client("firedamp/#").wait_for("reading/corner", value=0.4)
        sensors.publish("corner", "1.3")
        expect(headline(page)).to_have_text("EXCEEDED: 上隅角 at face-7")
        expect(page.locator(".alarm")).to_contain_text(re.compile("1.30%.*Cut the power"))
        expect(other.locator("#sound")).to_have_attribute("data-playing", "exceeded")

        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_label("Your name").fill("王伟")
        page.get_by_label("Note").fill(MARKUP)
        for typed, said in ("guess", "The password is wrong."), ("open sesame", ""):
            page.get_by_label("Password").fill(typed)
            page.get_by_label("Password").press("Enter")
            expect(page.locator("#order-error")).to_have_text(said)
        expect(other.locator(".alarm .answer")).to_contain_text(MARKUP)
        expect(other.locator("#sound")).to_have_attribute("data-playing", "")

        agent.stop(signal.SIGKILL)
        expect(headline(page)).to_have_text("EXCEEDED: 上隅角 at face-7. STOPPED: face-7")
        page.locator(".tile").click()
        expect(card(page, "上隅角")).to_contain_text("now: agent stopped")
    with closing(SurfaceReader(watch.folder / "watch.db")) as reader:
        *_, clear, exceeded = (each.message for each in reader.changes("face-7"))
        assert (clear["state"], exceeded["answers"][0]["name"]) == ("clear", "王伟")
        assert reader.readings("face-7", "corner").value[0] == 0.4


def test_the_page_is_never_green_without_the_broker_or_watch_and_misses_no_change(
    tmp_path, mosquitto, page
):
    mosquitto.stop()
    with Watch(tmp_path / "watch", mosquitto.url).running(ready=False) as watch:
        wait_for(lambda: "cannot reach the broker" in watch.get("/readyz")[1])
        mosquitto.start()
        face = sender(mosquitto, "f7").status()
        face.alarm("a", "clear")
        mosquitto.client().publish("firedamp/f7/forecast/a", b"\xff" * 3_000_000)
        page.goto(watch.page)
        expect(headline(page)).to_have_text("All clear")

        watch.stop(signal.SIGKILL)
        expect(headline(page)).to_contain_text("STALE")
        expect(page.locator('[data-state="clear"]')).to_have_count(0)
        face.alarm("a", "exceeded", 1.2)
        face.alarm("a", "clear")
        watch.start()
        expect(headline(page)).to_have_text("Clear now. Was exceeded: a at f7")

        mosquitto.stop(kill=True)
        expect(headline(page)).to_have_text("No link to the broker. Was exceeded: a at f7")
        expect(page.locator('[data-state="clear"]')).to_have_count(0)
        assert watch.stop() == 0
    assert "Traceback" not in watch.log


def test_a_warning_of_the_first_release_says_how_soon_in_the_mines_zone(tmp_path, page):
    with ServedMine(tmp_path, timezone="Asia/Shanghai") as served:
        forecast = {"origin": format_time(T0), "probability": 0.4, "seconds": 420}
        served.face("f7").status().alarm("a", "warning", 0.8, forecast=forecast)
        page.goto(served.wait(0).page + "#face=f7")
        expect(card(page, "a")).to_contain_text(re.compile(r"May reach 1 in 6\smin.*Since22:02"))
        expect(page.locator("#events li").first).to_contain_text("22:02:03f7 a: warning, cut 1")
        served.wait(100)
        expect(headline(page)).to_have_text("Was warning: a at f7. NO CONTACT: f7")
        expect(card(page, "a")).to_contain_text("No contact, and it was warning")

        page.get_by_role("button", name="Remove").click()
        page.get_by_label("Your name").fill("Li")
        page.get_by_label("Your name").press("Enter")
        expect(headline(page)).to_have_text("No face has been heard yet")


def test_thirty_sensors_fit_a_screen_and_any_name_a_phone(served, page):
    face = served.face(name := MARKUP + "综采工作面" + "W" * 60).status(problems=[MARKUP])
    for number in range(30):
        state = "exceeded" if number == 7 else "clear"
        face.alarm(f"s/{number}", state, label=name, unit=MARKUP, action=name, threshold=None)
        face.reading(f"s/{number}", 12345.678, unit=MARKUP)
    face.forecast("s/7", 0.4, 0.6)
    page.goto(served.wait(0).page)
    expect(page.locator(".tile").nth(29)).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 320, "height": 568})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator(".tile").first.click()
    assert len(drawn(page.locator(".card").first)["mean"]) == 21
    expect(page.locator(".face h2")).to_have_text(name)
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_shipped_rules_and_the_mines_dashboard_work_from_watch_alone(tmp_path, served, face):
    face.alarm("a", "exceeded", 1.2)
    face.alarm("b", "warning", 0.8)
    face.reading("b", 0.8)
    face.forecast("b", 0.8, 1.1, probability=0.7, earliest=120)
    served.face("f8").status("offline")
    prometheus = Prometheus(tmp_path / "prometheus", served.port, surface=True)
    panels = json.loads((ROOT / "deploy/grafana/dashboards/mine.json").read_text())["panels"]
    queries = [t["expr"].replace("$__interval", "1m") for p in panels for t in p["targets"]]
    with prometheus:
        wait_for(
            lambda: {"FiredampLimitExceeded", "FiredampExceedanceLikely"} <= prometheus.firing()
        )
        down = 'ALERTS{alertname="FiredampAgentDown", instance="f8"}'
        wait_for(lambda: prometheus.values(down))
        assert sorted(prometheus.values(queries[0])) == [3, 4]  # exceeded, and no answer
        # The forecast's mean has no time to the limit here.
        empty = [query for query in queries if not prometheus.values(query)]
        assert [re.findall(r"firedamp_(\w+)", query) for query in empty] == [
            ["forecast_time_to_limit_seconds"]
        ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--listen", ":80"], "--listen: ':80' is not HOST:PORT"),
        (["--timezone", "Mars/Olympus"], "--timezone: 'Mars/Olympus' is not a time zone"),
        (["--max-size", "5"], "--max-size: it must be at least"),
        (["--operator-password-file", "/dev/null"], "write one line"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, capsys, options, said):
    url = f"mqtt://127.0.0.1:{free_port()}"
    assert main(["watch", "--url", url, "--state-dir", str(tmp_path), *options]) == 2
    assert said in capsys.readouterr().err


def test_a_refused_subscription_is_named_and_watch_is_not_ready(tmp_path):
    with (
        ScriptedBroker(granted_qos=0x87) as broker,
        Watch(tmp_path / "watch", broker.url).running(ready=False) as watch,
    ):
        wait_for(lambda: "refuses a subscription to firedamp/" in watch.get("/readyz")[1])
        assert watch.get("/readyz")[0] == 503
        broker._granted_qos = 1
        watch.wait_until_ready()
