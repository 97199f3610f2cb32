"""Both pages mark a trial, and the mine's page leaves a live face beside it unmarked."""

import pytest
from playwright.sync_api import expect

from rig.browser import headline
from rig.face import ServedFace

SCREENS = pytest.mark.parametrize("size", [(1440, 900), (360, 640)], ids=["desktop", "phone"])


@SCREENS
def test_a_gateways_page_says_trial_also_once_it_is_stale(page, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    with ServedFace() as face:
        page.goto(face.step(40).url)
        expect(headline(page)).to_have_text("All clear")
        expect(page.locator("body")).not_to_contain_text("trial", ignore_case=True)
        face.feel(trial=True)
        expect(page.get_by_text("This is not a live mine")).to_be_in_viewport()
        expect(page).to_have_title("All clear · face-7 (TRIAL)")
    page.evaluate("const later = Date.now() + 60_000; Date.now = () => later")
    expect(headline(page)).to_contain_text("STALE", timeout=20_000)
    page.mouse.wheel(0, 5000)
    expect(page.get_by_text("face-7 (TRIAL)")).to_be_in_viewport()


@SCREENS
def test_the_mines_page_marks_a_trial_wherever_it_names_it(page, served, face, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page.goto(served.page)
    expect(page).to_have_title("All clear · The mine")
    served.face("bench").status(trial=True).alarm("a", "exceeded", 1.4)
    served.wait(1)
    expect(headline(page)).to_have_text("EXCEEDED: a at bench (TRIAL)")
    expect(page.get_by_text("Includes a TRIAL")).to_be_in_viewport()
    for part in ".alarm", ".face[data-key=bench]", "#events":
        expect(page.locator(part)).to_contain_text("bench (TRIAL)")
    expect(page.locator(".face[data-key=f7]")).not_to_contain_text("trial", ignore_case=True)

    face.alarm("b", "exceeded", 1.2)
    served.wait(1)
    expect(headline(page)).to_contain_text("b at f7")
    expect(page.locator("body")).not_to_contain_text("f7 (TRIAL)")


def test_watch_knows_a_trial_after_a_restart_and_until_it_speaks_as_live(served, face):
    def trials():
        lines = served.wait(1).request("/metrics")[1].splitlines()
        metric = 'firedamp_trial{instance="%s",job="firedamp"} 1.0'
        shown = [name for name, each in served.board()["faces"].items() if each["trial"]]
        assert [
            line for line in lines if line.startswith("firedamp_trial") and line.endswith("1.0")
        ] == [metric % name for name in shown]
        return shown

    assert trials() == []
    face.status(trial=True)
    assert trials() == ["f7"]
    served.stop()
    served.start()
    assert trials() == ["f7"]
    face.status(trial=False)
    assert trials() == []
