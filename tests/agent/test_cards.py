"""The gateway and `watch` show the same card for what the engine has published."""

import json
import subprocess
import sys
from math import nan

import pytest

from firedamp.events import LinkLost
from rig.face import ServedFace
from rig.watch import ServedMine

DOUBTS = {
    "fault code": lambda face: face.fault(sensor="corner"),
    "out of range": lambda face: face.read(-1, sensor="corner"),
    "silent": lambda face: face.step(11, corner=nan),
    "link lost": lambda face: face.send(LinkLost),
}


@pytest.fixture
def warned():
    with ServedFace() as face:
        yield face.step(870).rise_to_a_warning()


def corner(cards):
    """(state, trouble, value, the state of each limit)"""
    [card] = [each for each in cards if each["name"] == "corner"]
    return card["state"], card["trouble"], card["value"], [a["state"] for a in card["limits"]]


def cards_of(face):
    return json.loads(face.request("/board.json")[2])["cards"]


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_ends_a_clear_and_no_warning_on_either_page(tmp_path, warned, doubt):
    DOUBTS[doubt](warned)
    expected = "warning", doubt, None, ["warning", "unknown"]
    assert corner(cards_of(warned)) == expected

    wall = warned.wall_offset + warned.now
    with ServedMine(tmp_path, now=wall) as served:
        served.face("f7").status()
        for limit in warned.engine.sensors["corner"].limits:
            alarm = limit.message(wall)
            served.hear(f"firedamp/f7/{alarm.topic}", json.dumps(alarm.payload()))
        assert corner(served.board("f7")["faces"]["f7"]["cards"]) == expected


def test_a_warning_outlasts_a_doubt_that_the_engine_has_yet_to_handle_but_not_a_stall(warned):
    warned.feel(connected=False)
    assert corner(cards_of(warned)) == ("warning", "link lost", None, ["warning", "unknown"])
    warned.feel(connected=True)
    warned.now += 301
    assert corner(cards_of(warned)) == ("warning", "silent", None, ["warning", "unknown"])
    warned.feel(unhealthy=["the engine has stalled"])
    assert corner(cards_of(warned)) == ("unknown", "agent stalled", None, ["unknown", "unknown"])
    assert [card["name"] for card in cards_of(warned) if card["was_warning"]] == ["corner"]


def test_watch_makes_its_cards_without_loading_the_engine():
    script = "import sys, firedamp.surface.run; sys.exit('firedamp.engine' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
