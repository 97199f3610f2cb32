"""What counts as having waited at the broker, whatever order the marker comes in."""

from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.service.mqtt.backlog import Backlog


def play(backlog, arrivals, marker_at, resumed=True):
    """Whether each message is taken as stored. The loop wakes at least twice a second."""
    backlog.connect(resumed, 0.0)
    wakes = [(n / 2, "wake") for n in range(int(2 * max(arrivals)))]
    events = [*wakes, *((at, "message") for at in arrivals), (marker_at, "marker")]
    stored, before = [], 0.0
    for now, kind in sorted(event for event in events if event[0] < inf):
        backlog.waited(now - before, now)
        before = now
        if kind == "marker":
            backlog.on_marker()
        elif kind == "message":
            backlog.count_message()
            stored.append(backlog.doubtful)
    return stored


def steady(rate, seconds, start=0.0):
    return [start + (n + 1) / rate for n in range(int(rate * seconds))]


@given(st.floats(5, 5000), st.integers(0, 300) | st.none(), st.floats(0, 1))
def test_no_queued_message_passes_as_live_wherever_the_marker_comes(rate, place, pace):
    queued = [(n + 1) / rate for n in range(300)]
    marker_at = inf if place is None else place / rate
    stored = play(Backlog(pace), [*queued, queued[-1] + 5], marker_at)
    assert stored == [True] * 300 + [False]


def test_a_queue_that_is_no_faster_than_live_traffic_is_found_by_the_marker():
    assert play(Backlog(1.0), steady(1, 20), marker_at=8.5) == [True] * 9 + [False] * 11


def test_a_session_that_was_not_resumed_has_no_queue():
    assert not any(play(Backlog(), steady(1000, 1), inf, resumed=False))


@pytest.mark.parametrize("rate", [0.5, 50, 500])
def test_a_face_that_is_never_quiet_is_live_after_one_round_at_its_usual_pace(rate):
    backlog = Backlog()
    play(backlog, steady(rate, 60), inf, resumed=False)
    backlog.disconnect(60.0)
    assert backlog.pace(60.0) == pytest.approx(rate)
    assert sum(play(backlog, steady(rate, 10), marker_at=0.01)) <= 2 * rate + 1


def test_live_traffic_is_told_from_the_much_faster_queue_before_it():
    stored = play(Backlog(), [*steady(1000, 1), *steady(10, 10, start=1)], marker_at=0.004)
    assert all(stored[:1000])
    assert not any(stored[1040:])


def test_a_surge_that_never_ends_becomes_the_usual_pace_and_the_log_says_so(caplog):
    backlog = Backlog(1.0)
    assert sum(play(backlog, steady(20, 200), marker_at=0.01)) == pytest.approx(20 * 110, abs=50)
    assert backlog.pace(200.0) == pytest.approx(20, abs=1)
    assert "taking them as live" in caplog.text


def test_the_usual_pace_forgets_a_burst():
    backlog = Backlog()
    play(backlog, [*steady(5000, 1), *steady(1, 1300, start=1)], inf, resumed=False)
    assert backlog.pace(1301.0) == pytest.approx(1, abs=0.1)
