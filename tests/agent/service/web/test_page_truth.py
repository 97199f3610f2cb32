"""The live page says what the alarms say, and why: in Chromium, from a real engine."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from firedamp.events import LinkLost, Maintenance, Rejection
from rig.browser import card, drawn, headline
from rig.drive import T0
from rig.face import CONFIG, ServedFace

expect.set_options(timeout=60_000)
PLANNED = 'label = "上隅角"\nlimits.alarm = { at = 1.0, action = "Slow the <b>shearer</b>" }'
HEADS = [f"head{number}" for number in range(28)]
CROWDED = "".join(
    f'[sensors.{name}]\ntopic = "{name}"\nunit = "%"\nrange = [0, 4]\nlimits.alarm = 1.0\n'
    for name in HEADS
) + (
    '[sensors.oxygen]\ntopic = "oxygen"\nunit = "%"\nlow_limits.alarm = 19.5\n'
    '[sensors.co]\ntopic = "co"\nunit = "ppm"\nlimits.alarm = 24\n'
)


@pytest.fixture
def crowd():
    """Thirty sensors in clean air."""
    with ServedFace(CROWDED) as face:
        for _ in range(3):
            face.wait(10)
            for name, value in (dict.fromkeys(HEADS, 0.3) | {"oxygen": 20.9, "co": 3}).items():
                face.read(value, after=0, sensor=name)
        yield face


@pytest.fixture
def warned():
    with ServedFace() as face:
        yield face.step(870).rise_to_a_warning()


def present(page, name):
    return card(page, name).locator(".present")


def test_no_card_is_green_once_the_link_is_lost_nor_after_it_until_a_reading(page, crowd):
    page.goto(crowd.url)
    expect(page.locator('.card[data-state="clear"]')).to_have_count(30)
    crowd.feel(connected=False)
    expect(page.locator('.card[data-state="unknown"]')).to_have_count(30)
    expect(present(page, "co")).to_contain_text("Link lost")
    crowd.send(LinkLost)
    crowd.feel(connected=True)
    crowd.read(3, sensor="co")
    expect(page.locator('.card[data-state="clear"] h2')).to_have_text(["co"])
    expect(headline(page)).to_contain_text("UNKNOWN")


def test_an_alarm_does_not_hide_the_lost_link_nor_the_link_a_warning(page, warned):
    warned.send(LinkLost)
    warned.feel(connected=False)
    page.goto(warned.url)
    expect(headline(page)).to_have_text("No link to the broker. WARNING: corner")
    expect(present(page, "corner")).to_contain_text(re.compile("May reach 1.*now: link lost"))
    warned.read(0.7, sensor="intake")
    expect(headline(page)).to_have_text("No link to the broker. EXCEEDED: intake. WARNING: corner")


def test_a_warning_says_how_soon_the_limit_may_be_reached(page, warned):
    page.goto(warned.foresee(earliest_seconds=110).url)
    expect(present(page, "corner").locator("strong")).to_have_text("May reach 1 % in 1 min")
    warned.wait(55)
    expect(present(page, "corner").locator("strong")).to_have_text("May reach 1 % within a minute")


def test_exceedances_rank_by_how_far_they_are_past_their_limits(page, crowd):
    gases = {"head1": 1.0, "head2": 1.0, "head3": 1.0, "head9": 1.3, "oxygen": 9, "co": 900}
    for name, value in gases.items():
        crowd.read(value, after=1, sensor=name)
    page.goto(crowd.url)
    expect(headline(page)).to_have_text("EXCEEDED: co, oxygen, head9 and 3 more")
    expect(page.locator('.card[data-state="exceeded"] h2')).to_have_text(
        ["co", "oxygen", "head9", "head1", "head2", "head3"]
    )


def test_a_reading_over_the_range_shows_its_number_and_its_place_in_the_chart(page, crowd):
    crowd.read(5.2, sensor="head5").read(1.5, after=0, sensor="head1")
    page.goto(crowd.url)
    expect(page.locator(".card h2").first).to_have_text("head5")
    expect(present(page, "head5")).to_have_text("5.20%Over 1 %and out of its range")
    expect(card(page, "head5").locator("code")).to_have_text("sensors.head5.range")
    chart = drawn(card(page, "head5"))
    assert (chart["stray"], set(chart["high"])) == ([5.2], {0.3})


def test_a_tile_keeps_a_reading_over_the_range_and_its_place_through_later_faults(page, crowd):
    crowd.read(5.2, sensor="head5").read(1.5, after=0, sensor="head1")
    page.goto(crowd.url + "#compact=1")
    for fault, trouble in (
        (lambda: None, "out of range"),
        (
            lambda: crowd.send(Rejection, "head5", "not a number", True, True, "OVER"),
            "not a number",
        ),
        (lambda: crowd.wait(720), "silent"),
        (lambda: crowd.read(-5, sensor="head5"), "out of range"),
    ):
        fault()
        with page.expect_response(
            lambda reply, said=trouble: f'"trouble":"{said}"' in reply.text()
        ):
            page.evaluate("dispatchEvent(new Event('hashchange'))")
        expect(page.locator(".tile").first).to_have_text("head55.20%over range")


def test_the_history_has_the_peak_of_an_exceedance_that_still_stands(crowd):
    crowd.stream([29.72, 62, 40], sensor="co")
    [found] = json.loads(crowd.request("/history.json?sensor=co")[2])["exceedances"]
    assert (found["end"], found["peak"]) == (None, 62)


def test_a_fault_code_on_the_safe_side_is_never_shown_as_the_value(page, crowd):
    crowd.read(1.6, sensor="head5").read(-1, sensor="head5")
    page.goto(crowd.url)
    expect(present(page, "head5")).to_have_text("–%Last 1.6 %, 10 s agonow: out of range")


def test_an_exceeded_sensor_that_fell_silent_shows_its_last_value_and_its_age(page, crowd):
    crowd.read(1.2, sensor="head5").read(1.6, sensor="head5").wait(720)
    page.goto(crowd.url)
    expect(present(page, "head5")).to_have_text("–%Last 1.6 %, 12 min agonow: silent")


def test_an_exceedance_that_a_late_reading_raised_names_that_reading(page, crowd):
    crowd.read(0.44, sensor="head5").read(1.4, after=0, sensor="head5", time=T0 - 260)
    crowd.read(1.7, after=0, sensor="head6", time=None, stored=True)
    page.goto(crowd.url)
    expect(present(page, "head5")).to_have_text("0.44%A late reading of 1.4 %from 5 min ago")
    expect(present(page, "head6")).to_contain_text("A late reading of 1.7 %of unknown age")


def test_rounding_never_puts_a_clear_value_at_its_limit(page, crowd):
    crowd.read(0.999996, sensor="head5").read(19.500004, after=0, sensor="oxygen")
    page.goto(crowd.url)
    expect(headline(page)).to_have_text("All clear")
    expect(card(page, "head5").locator(".value")).to_have_text("0.99999%")
    expect(card(page, "oxygen").locator(".value")).to_have_text("19.501%")


def test_calibration_gas_is_named_in_the_bar_and_hides_no_real_exceedance(page, crowd):
    crowd.send(Maintenance, "head5", 600)
    page.goto(crowd.read(2.0, sensor="head5").url)
    expect(headline(page)).to_have_text("EXCEEDED in calibration: head5")
    crowd.read(1.0, sensor="head7")
    expect(headline(page)).to_have_text("EXCEEDED: head7")
    expect(page.locator("#tally")).to_have_text("1 exceeded · 28 clear · 1 in calibration")
    expect(page.locator(".card h2").first).to_have_text("head7")


def test_a_held_alarm_says_so_with_its_crossings_and_the_key_that_settles_it(page, crowd):
    crowd.stream([1.2, 0.3] * 12, after=1, sensor="head5")
    crossings = crowd.engine.sensors["head5"].limits[0].message(T0).crossings
    page.goto(crowd.url)
    expect(present(page, "head5")).to_contain_text("0.30%Held at exceeded")
    expect(card(page, "head5").locator(".held")).to_have_text(f"held, {crossings} crossings")
    expect(card(page, "head5").locator(".advice")).to_contain_text("readings alternate")
    expect(card(page, "head5").locator("code")).to_have_text("sensors.head5.where")
    expect(page.locator("#tally")).to_contain_text("1 held")


def test_what_a_sensor_sent_is_shown_as_text(page, crowd):
    crowd.send(Rejection, "head5", "not a number", True, True, "<b>OVER</b>")
    page.goto(crowd.url)
    expect(present(page, "head5")).to_have_text("–%Not a numberlast 0.3 %, 0 s ago")
    expect(card(page, "head5").locator(".advice")).to_contain_text("<b>OVER</b>")


def test_a_forecast_that_is_stuck_names_its_key(page):
    config = '[sensors.ch4]\ntopic = "a"\nmax_silence = "1h"\n[forecasts.ch4]\nsensor = "ch4"'
    with ServedFace(config) as face:
        page.goto(face.stream([0.3, 0.31] * 4, after=600).url)
        expect(card(page, "ch4").locator("code")).to_have_text("forecasts.ch4.step")
        expect(page.locator("#tally")).to_contain_text("1 to check")


def test_a_warning_gives_its_label_since_when_why_and_the_mines_plan(page):
    config = CONFIG.replace("limits = { alarm = 1.0, cut = 1.5 }", PLANNED)
    with ServedFace(config) as face:
        face.step(870).rise_to_a_warning().feel(timezone="Asia/Kathmandu")
        warning = face.alarms(sensor="corner")[-1]
        page.goto(face.url)
        expect(headline(page)).to_have_text("WARNING: 上隅角")
        action, since, why = card(page, "上隅角").locator("dd").all_inner_texts()
    assert since.startswith(time.strftime("%H:%M", time.gmtime(warning.since + 5.75 * 3600)))
    assert (why.lower(), action) == (warning.why.lower(), "Slow the <b>shearer</b>")


def test_thirty_sensors_fit_the_compact_view(page, crowd):
    page.goto(crowd.read(1.2, sensor="head9").url)
    page.get_by_role("link", name="Compact").click()
    expect(page.locator(".tile")).to_have_count(30)
    expect(page.locator(".tile").first).to_have_text("head91.20%exceeded")
    expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
    page.locator(".tile", has_text="oxygen").click()
    expect(card(page, "oxygen")).to_be_in_viewport()
