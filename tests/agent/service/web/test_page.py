"""The live page in Chromium, served by the real server from a real engine."""

import re
from math import nan

import pytest
from playwright.sync_api import expect

from firedamp.events import Maintenance
from rig.browser import card, drawn, headline
from rig.face import CONFIG, ServedFace

expect.set_options(timeout=60_000)
MARKUP = "<img src=x onerror=alert(1)>&amp;"


@pytest.fixture
def face():
    with ServedFace() as served:
        yield served.step(40)


def test_a_sensor_shows_its_readings_gaps_fan_limits_and_skill(page, face):
    face.step(200).step(2, corner=nan).step(5).step(corner=0.4, shearer=100)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(face.url)
    expect(headline(page)).to_have_text("All clear")
    corner = card(page, "corner")
    expect(corner.locator(".value")).to_have_text("0.40%")
    chart = drawn(corner)
    assert [len(chart[part]) for part in ("imputed", "mean", "lower", "stray")] == [2, 21, 21, 0]
    assert chart["high"][-1] == 0.4
    expect(corner.locator(".limits li")).to_have_text(
        [re.compile(r"clear.*alarm ≥ 1\s%.*% within 10\smin"), re.compile(r"cut ≥ 1.5\s%")]
    )
    ratio = face.engine.forecasts["corner"].forecaster.score.error_ratio
    expect(corner).to_contain_text(f"Error {ratio:.2f} × holding the last value")
    expect(card(page, "drum")).to_contain_text("30°C28 to 32 °C90% interval")
    assert all(url.startswith(face.url) for url in asked)


def test_the_worst_comes_first_in_a_word_and_a_shape(page, face):
    face.step(830).rise_to_a_warning()
    face.read(0.2, after=0, sensor="air_speed", skew=1).fault(sensor="return")
    page.goto(face.url)
    expect(headline(page)).to_have_text("EXCEEDED: air_speed. WARNING: corner")
    expect(page.locator(".card h2")).to_have_text(
        ["air_speed", "corner", "return", "intake", "shearer", "drum"]
    )
    states = page.locator(".card > header .state")
    expect(states).to_have_text(
        ["exceeded", "warning", "unknown", "clear", "no limits", "estimate"]
    )
    shapes = page.evaluate(
        """[...document.querySelectorAll(".card > header use")]
            .map((use) => document.querySelector(use.getAttribute("href")).getAttribute("d"))"""
    )
    assert len(set(shapes[:5])) == 5
    chance = face.forecasts("corner")[-1].limits[0].probability
    expect(card(page, "corner")).to_contain_text(f"chance {chance:.0%} within 10 min")
    expect(card(page, "air_speed")).to_contain_text("Under 0.5 m/s")
    expect(card(page, "return").locator(".present")).to_contain_text("–%Fault code")


def test_it_follows_the_agent_without_a_reload(page, face):
    page.goto(face.url)
    expect(headline(page)).to_have_text("All clear")
    face.step(intake=0.55)
    expect(page).to_have_title("EXCEEDED: intake · face-7")
    face.step(intake=0.48)
    expect(card(page, "intake")).to_contain_text("not yet far enough back to clear")
    face.step().send(Maintenance, "intake", 600)
    expect(card(page, "intake")).to_contain_text("Being calibrated")
    face.feel(connected=False, degraded=["the disk is full"])
    expect(headline(page)).to_have_text("No link to the broker")
    expect(page.locator(".problem")).to_have_text(["The disk is full"])


def assert_stale(page):
    expect(page.locator(".value")).to_have_text([re.compile("^–")] * 6)
    expect(page.locator('[data-state="clear"]')).to_have_count(0)
    assert page.evaluate(
        "[...document.querySelectorAll('.plot')].every((p) => !p.chart?.data[5].some(Boolean))"
    )
    expect(card(page, "intake")).to_have_attribute("data-state", "exceeded")


def test_it_turns_stale_while_the_agent_hangs_and_recovers(page, face):
    page.goto(face.step(intake=0.7).url)
    expect(headline(page)).to_have_text("EXCEEDED: intake")
    with face.answering:  # connections are accepted, and none is answered
        expect(headline(page)).to_contain_text(re.compile(r"STALE: no answer for \d+\ss"))
        assert_stale(page)
    face.step()
    expect(headline(page)).to_have_text("All clear")


def test_it_is_stale_at_once_when_a_phone_wakes_with_no_link(page, face):
    page.goto(face.url)
    expect(headline(page)).to_have_text("All clear")
    page.context.set_offline(True)
    title = page.evaluate(
        """const woken = Date.now() + 600_000;
        Date.now = () => woken;
        document.dispatchEvent(new Event("visibilitychange"));
        document.title"""
    )
    assert title == "STALE: no answer for 10\u00a0min · face-7"


def test_it_turns_stale_when_the_engine_stalls_behind_a_live_server(page, face):
    face.step(intake=0.7).feel(unhealthy=["the engine has stalled"])
    page.goto(face.url)
    expect(headline(page)).to_have_text("STALE: the agent has stalled. EXCEEDED: intake")
    assert_stale(page)


@pytest.mark.parametrize(
    ("config", "said"),
    [(CONFIG, "UNKNOWN: corner, intake, return and 2 more"), ("", "No limits are set")],
    ids=["no reading yet", "no sensor"],
)
def test_knowing_nothing_is_not_all_clear(page, config, said):
    with ServedFace(config) as face:
        page.goto(face.url)
        expect(headline(page)).to_have_text(said)


def test_names_are_text_and_even_long_ones_fit_a_phone(page):
    name = MARKUP + "上隅角" + "W" * 80
    config = f"""[sensors."{name}"]
        topic = "a"
        unit = "{MARKUP}"
        limits = {{ "{MARKUP}" = 1 }}"""
    with ServedFace(config) as face:
        face.read(123456.789, sensor=name).feel(gateway=MARKUP, degraded=[MARKUP])
        page.set_viewport_size({"width": 320, "height": 568})
        page.goto(face.url)
        expect(page.locator(".card h2")).to_have_text(name)
        expect(page.locator("#gateway")).to_have_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_long_page_draws_its_charts_as_they_come_into_sight(page):
    with ServedFace("".join(f'[sensors.s{n}]\ntopic = "s{n}"\n' for n in range(100))) as face:
        page.goto(face.url)
        expect(card(page, "s0").locator("canvas")).to_be_visible()
        expect(card(page, "s99").locator("canvas")).to_have_count(0)
        page.keyboard.press("End")
        expect(card(page, "s99").locator("canvas")).to_be_in_viewport()
