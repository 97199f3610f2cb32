"""An operator's and a shift boss's jobs on the mine's page, in Chromium, at a phone's size."""

import re

import pytest
from playwright.sync_api import expect

from firedamp.units import format_time
from rig.browser import card, drawn, headline
from rig.drive import Drive

expect.set_options(timeout=60_000)
CONFIG = """
[sensors.ch4]
topic = "t"
unit = "%"
limits.alarm = { at = 1.0, action = "Slow down" }
limits.cut = { at = 1.5, action = "Cut the power" }
[sensors.co]
topic = "co"
unit = "ppm"
limits.alarm = { at = 24, action = "Withdraw" }
"""
LABEL = "Tailgate methane, ten metres behind the shearer's head, "


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": 375, "height": 667})
    return page


def acknowledge(page, button):
    button.click()
    page.get_by_label("Your name").fill("Li")
    page.get_by_label("Your name").press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_two_limits_have_one_card_and_a_tile_leads_to_its_one_acknowledgement(served, phone):
    served.relay(Drive(CONFIG).read(3, sensor="co").stream([0.3, 2.1]))
    phone.goto(served.page)
    expect(phone.locator(".alarm")).to_have_count(1)
    expect(phone.locator(".alarm dd").first).to_have_text("Cut the power")
    phone.locator(".tile").first.click()
    button = card(phone, "ch4").get_by_role("button", name="Acknowledge")
    expect(button).to_be_in_viewport(ratio=1)
    sizes = phone.locator("button:visible, nav a:visible, select").evaluate_all(
        "(all) => all.map((each) => Math.min(each.offsetWidth, each.offsetHeight))"
    )
    assert min(sizes) >= 44
    acknowledge(phone, button)
    assert served.sounding() == []


def test_a_note_is_kept_and_offered_for_the_worse_alarm_and_no_password_stays(served, face, phone):
    face.alarm("a", "warning", 0.8)
    phone.goto(served.page)
    phone.get_by_role("button", name="Acknowledge").click()
    phone.get_by_label("Your name").fill("Li")
    phone.get_by_label("Note").fill("Rang the face")
    phone.evaluate("document.querySelector('[name=password]').value = 'secret'")
    face.alarm("a", "exceeded", 1.1)
    phone.locator("#order-send").click()
    expect(phone.get_by_role("dialog")).to_contain_text(re.compile("exceeded.*has changed", re.S))
    expect(phone.get_by_label("Note")).to_have_value("Rang the face")
    assert served.sounding() == [("a", 3)]
    phone.locator("#order-send").click()
    expect(phone.get_by_role("dialog")).to_be_hidden()
    [answer] = served.events(sensor="a")[0]["answers"]
    assert (answer["note"], answer["kind"]) == ("Rang the face", "exceeded")
    expect(phone.get_by_label("Password")).to_have_value("")


def test_what_a_cut_link_held_back_shows_each_start_peak_end_and_action(served, phone):
    drive = Drive(CONFIG).read(0.3)  # from 08:00 UTC
    drive.stream([3, 29.72, 62, 3], after=60, sensor="co")
    drive.stream([1.1, 1.45, 0.3, 1.03, 0.3], after=60)
    phone.goto(served.relay(drive).page)
    said = (
        "Withdraw.*08:02 to 08:04.*62",
        "Slow.*08:05 to 08:07.*1.45",
        "Slow.*08:08 to 08:09.*1.03",
    )
    expect(phone.locator(".alarm.sounds")).to_have_text([re.compile(each) for each in said])
    expect(phone.locator("#zone")).to_have_text("Times are in UTC.")


def test_no_event_is_shown_before_the_mines_time_zone_is_known(served, face, page):
    face.status(timezone="Asia/Shanghai").alarm("a", "exceeded", 1.2)
    page.clock.set_fixed_time(served.now)  # so that the page does not turn stale meanwhile
    page.add_init_script("performance.now = () => 0")
    page.route("**/mine.json*", lambda route: route.abort())
    with page.expect_response("**/events.json*") as answer:
        page.goto(served.wait(1).page)
    answer.value.finished()
    assert "14:02" not in page.locator("#events").inner_text()
    page.unroute("**/mine.json*")
    expect(page.locator("#events time").first).to_contain_text("22:02")


def test_what_needs_the_operator_is_first_and_nothing_leaves_the_bar(served, face, phone):
    for sensor in "a", "b":
        served.acknowledge("f7", sensor, face.alarm(sensor, "exceeded", 3.0, label=LABEL + sensor))
    cut, stopped = served.face("f8").status(), served.face("f9").status()
    stopped.alarm("w", "warning")
    served.acknowledge("f9", "w", 1)
    for sensor in "xyz":
        served.acknowledge("f8", sensor, cut.alarm(sensor, "exceeded", 2.0))
    served.hear("links/f8", "0")
    stopped.status("offline")
    face.alarm("new", "exceeded", 1.01)
    phone.goto(served.page)
    parts = ["EXCEEDED: new at f7", "Was warning: w at f9", "NO CONTACT: f8", "STOPPED: f9"]
    expect(headline(phone).locator("span")).to_contain_text(parts)
    for part in headline(phone).locator("span").all():
        expect(part).to_be_in_viewport(ratio=1)
    expect(phone.locator(".alarm")).to_have_count(7)
    expect(phone.locator(".alarm h3").first).to_have_text("f7new")
    expect(phone.get_by_role("button", name="Acknowledge")).to_be_in_viewport(ratio=1)


def test_long_labels_can_be_told_apart_and_a_reading_over_range_stays(served, face, phone):
    for end in "inbye", "outbye":
        face.alarm(end, "clear", label=LABEL + end)
        face.reading(end, 0.56, label=LABEL + end)
    served.wait(10)
    face.alarm("outbye", "exceeded", 5.2, reason="out of range", label=LABEL + "outbye")
    face.alarm("a", "exceeded", 1.5)
    served.wait(10)
    face.reading("outbye", -5, reason="silent", out_of_range=True, label=LABEL + "outbye")
    phone.goto(served.wait(1).page + "#face=f7&compact=1")
    expect(phone.locator(".tile").first).to_have_text(re.compile(r"head, outbye5.20%over range$"))
    expect(phone.locator(".tile", has_text="head, inbye")).to_have_count(1)
    assert phone.locator(".tile bdi, .tile .figure").evaluate_all(
        """(all) => all.every((each) =>
            each.getBoundingClientRect().right
            <= each.closest(".tile").getBoundingClientRect().right)"""
    )


def test_a_chart_goes_back_and_shows_a_peak_between_two_readings_and_a_gap(served, face, phone):
    for minutes in 400, 399, *range(20, -1, -1):
        peak = {399: 2.4, 10: 0.93}.get(minutes, 0.4)
        face.reading("a", 0.4, max=peak, time=format_time(served.now - 60 * minutes))
    phone.goto(served.wait(5).page + "#face=f7&sensor=a")
    assert max(drawn(card(phone, "a"), "chart.data[0].length > 20")["high"]) == 0.93
    card(phone, "a").get_by_role("link", name="8 h").click()
    assert drawn(card(phone, "a"), "chart.data[2].includes(2.4)")["high"][:3] == [0.4, 2.4, None]
    left = (
        card(phone, "a")
        .locator(".plot")
        .evaluate("({chart}) => chart.valToPos(chart.data[0][1], 'x')")
    )
    card(phone, "a").locator(".u-over").evaluate(
        """(over, left) => over.dispatchEvent(new PointerEvent("pointerdown",
            {pointerType: "touch", clientX: over.getBoundingClientRect().left + left + 1}))""",
        left,
    )
    expect(card(phone, "a").locator(".readout")).to_have_text("07:23 · 0.40 to 2.40 %")


def test_events_are_paged_and_narrowed_and_a_busy_shift_prints_on_two_pages(served, face, page):
    other = served.face("f8").status()
    for number in range(120):
        face.repeat()
        other.repeat().alarm("c", "unknown" if number % 2 else "clear", reason="silent")
        if number % 2:
            sender, state = (face, "warning") if number % 6 > 1 else (other, "exceeded")
            served.acknowledge(
                sender.name, "a", sender.alarm("a", state, 1.2), note="Told the deputy"
            )
            sender.alarm("a", "clear")
        served.now += 20
    for state in "unknown", "clear":  # as in a restart
        for number in range(30):
            face.alarm(f"s{number}", state, reason="restarted")
    face.alarm("b", "exceeded", 1.3)
    page.goto(served.wait(1).page)
    events = page.locator("#events li")
    expect(events).to_have_count(100 - 29)
    expect(events.filter(has_text="and 27 more: restarted")).to_have_count(1)
    page.get_by_role("button", name="Older").click()
    expect(events).to_have_count(151 - 100)
    for name, choice, count in ("Face", "f8", 80), ("Sensor", "a", 20), ("Kind", "Warning", 1):
        page.get_by_label(name, exact=True).select_option(choice)
        expect(events).to_have_count(count)
    expect(events).to_have_text(["None"])

    page.get_by_role("link", name="Handover").click()
    still_open, happened, blind = (page.locator("#handover ol").nth(n) for n in range(3))
    expect(still_open.locator("li")).to_contain_text(["c: silent", "b: exceeded"])
    expect(happened.locator("li", has_text="Acknowledged by Li")).to_have_count(60)
    expect(blind.locator("li")).to_have_count(15)
    expect(page.locator("#handover")).to_contain_text("And 45 more")
    expect(page.locator("#handover")).to_contain_text("The record begins only at 14:02.")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2
