import json
import subprocess
import sys

import pytest

from firedamp.messages import Alarm, Estimate, Forecast
from firedamp.surface.subscriber import Subscriber
from firedamp.units import format_time

ALARM, STATUS = "firedamp/face-7/alarm/corner/cut", "firedamp/face-7/status"
WILL = json.dumps({"schema": 1, "state": "offline", "expires": None})


def alarm(number, state, expires):
    return json.dumps(Alarm("corner", "cut", number, state, 0, 0.5, 1.5, "high", expires).payload())


@pytest.mark.parametrize(
    ("state", "later"),
    [("clear", "unknown"), ("warning", "unknown"), ("exceeded", "exceeded")],
)
def test_an_alarm_holds_until_it_expires_or_its_agent_goes(state, later):
    mine = Subscriber()
    mine.hear(ALARM, alarm(1, state, expires=1060), now=1000)
    assert [mine.state(ALARM, now) for now in (1059, 1060)] == [state, later]
    mine.hear(STATUS, WILL, now=1001)
    assert (mine.state(ALARM, 1002), mine.state(STATUS, 1002)) == (later, "stopped")


def test_a_clock_that_runs_ahead_does_not_prolong_a_clear():
    mine = Subscriber()
    mine.hear(ALARM, alarm(1, "clear", expires=10**9), now=1000)
    assert mine.state(ALARM, 1090) == "unknown"


@pytest.mark.parametrize(("now", "expires"), [(1001, 1080), (2000, 1080)])
def test_an_older_change_does_not_end_an_exceedance(now, expires):
    mine = Subscriber()
    mine.hear(ALARM, alarm(8, "exceeded", expires=1090), now=1000)
    mine.hear(ALARM, alarm(7, "clear", expires), now)
    assert mine.state(ALARM, now) == "exceeded"


def test_a_gateway_whose_ids_start_again_is_heard_once_the_old_message_has_expired():
    mine = Subscriber()
    mine.hear(ALARM, alarm(8, "clear", expires=1090), now=1000)
    mine.hear(ALARM, alarm(1, "exceeded", expires=1190), now=1100)
    assert mine.state(ALARM, 1100) == "exceeded"


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        (Forecast("a", "a", "ok", 990, 1080, 30, "%", "m", mean=[0.5, 0.75]), "ok"),
        (Estimate("a", "ok", 990, 1080, None, model="m", value=31.5), "ok"),
    ],
)
def test_a_figure_is_shown_only_while_it_is_ok_and_current(message, verdict):
    mine, topic = Subscriber(), f"firedamp/face-7/{message.topic}"
    mine.hear(topic, json.dumps(message.payload()), now=1000)
    assert [mine.state(topic, now) for now in (1000, 1080)] == [verdict, "unknown"]


FORECAST = "firedamp/face-7/forecast/a"


def forecast(origin):
    return json.dumps(
        Forecast("a", "a", "ok", origin, origin + 90, 30, "%", "m", mean=[0.5]).payload()
    )


def online(now):
    times = {"time": format_time(now), "expires": format_time(now + 90)}
    return json.dumps({"schema": 1, "state": "online", **times})


@pytest.mark.parametrize("skew", [0, 8 * 3600, -120, -80])
def test_whatever_the_sensors_clock_a_forecast_holds_while_its_gateway_lives(skew):
    mine = Subscriber()
    for now in range(1000, 1300, 30):
        mine.hear(STATUS, online(now), now)
        mine.hear(FORECAST, forecast(now + skew), now)
        assert mine.state(FORECAST, now + 45) == "ok"
    assert mine.state(FORECAST, now + 90) == "unknown"


def test_a_forecast_that_is_sent_again_is_no_younger():
    mine = Subscriber()
    for now in 1000, 1080:
        mine.hear(STATUS, online(now), now)
        mine.hear(FORECAST, forecast(1000 + 8 * 3600), now)
    assert mine.state(FORECAST, 1090) == "unknown"


@pytest.mark.parametrize(("status", "verdict"), [(None, "unknown"), (0, "unknown"), (990, "ok")])
def test_a_retained_forecast_counts_only_beside_a_current_status(status, verdict):
    mine = Subscriber()
    mine.hear(FORECAST, forecast(8 * 3600), 1000, retained=True)
    if status is not None:
        mine.hear(STATUS, online(status), 1000, retained=True)
    assert mine.state(FORECAST, 1000) == verdict


@pytest.mark.parametrize("skew", [8 * 3600, 45, -70, -8 * 3600])
def test_a_wrong_clock_is_learned_and_then_a_backlog_does_not_clear(skew):
    mine = Subscriber()
    for now in range(100_000, 100_091, 30):
        mine.hear(ALARM, alarm(1, "clear", now + skew + 90), now)
        mine.hear(STATUS, online(now + skew), now)
    assert [mine.state(ALARM, now + age) for age in (89, 90)] == ["clear", "unknown"]
    mine.hear(STATUS, online(now + 600 + skew), now + 600)
    mine.hear(ALARM, alarm(2, "clear", now + 300 + skew), now + 600)
    assert mine.state(ALARM, now + 600) == "unknown"


def test_a_backlog_of_statuses_is_not_taken_for_a_slow_clock():
    mine = Subscriber()
    for step in range(100):
        sent, now = 1000 + 30 * step, 9000 + step
        mine.hear(STATUS, online(sent), now)
        mine.hear(ALARM, alarm(1, "clear", sent + 90), now)
        assert (mine.state(STATUS, now), mine.state(ALARM, now)) == ("no_contact", "unknown")


def test_what_a_dead_gateway_with_a_fast_clock_left_on_the_broker_is_not_current():
    mine = Subscriber()
    mine.hear(STATUS, online(9000), 1000, retained=True)
    mine.hear(ALARM, alarm(1, "clear", 9090), 1000, retained=True)
    assert (mine.state(STATUS, 1000), mine.state(ALARM, 1000)) == ("no_contact", "unknown")


@pytest.mark.parametrize(
    "happen",
    [
        lambda mine: mine.lose_broker(),
        lambda mine: mine.hear("links/face-7", b"0", 1001),
        lambda mine: mine.hear(STATUS, WILL, 1001),
    ],
    ids=["own broker", "bridge", "agent"],
)
def test_a_clear_from_before_a_loss_returns_only_with_its_own_message(happen):
    mine = Subscriber()
    mine.hear(STATUS, online(1000), 1000)
    mine.hear(ALARM, alarm(1, "clear", 1090), 1000)
    happen(mine)
    assert mine.state(STATUS, 1001) != "online"
    mine.hear(STATUS, online(1002), 1002)
    assert mine.state(ALARM, 1002) == "unknown"
    mine.hear(ALARM, alarm(1, "clear", 1093), 1003)
    assert mine.state(ALARM, 1003) == "clear"


@pytest.mark.parametrize("retained", [False, True])
def test_an_older_clear_that_has_not_expired_does_not_hide_an_exceedance(retained):
    mine = Subscriber()
    mine.hear(ALARM, alarm(8, "exceeded", expires=1000), 1000)  # overtaken, so sent expired
    mine.lose_broker()
    mine.hear(ALARM, alarm(7, "clear", expires=1089), 1005, retained)
    assert mine.state(ALARM, 1005) == "exceeded"


def test_setting_the_subscribers_clock_back_prolongs_nothing():
    mine = Subscriber()
    mine.hear(ALARM, alarm(1, "clear", 9090), 9000)
    assert mine.state(ALARM, 5400) == "unknown"


@pytest.mark.parametrize("bad", ["{", "[]", "7", '{"schema": 2}', alarm("1", "clear", 0)])
@pytest.mark.parametrize(("state", "after"), [("clear", "unknown"), ("warning", "warning")])
def test_an_unreadable_alarm_ends_a_clear_and_nothing_worse(bad, state, after):
    mine = Subscriber()
    mine.hear(ALARM, alarm(1, state, 1090), 1000)
    with pytest.raises(ValueError, match="not a firedamp alarm"):
        mine.hear(ALARM, bad, 1001)
    assert mine.state(ALARM, 1001) == after


def test_it_needs_only_the_standard_library():
    file = sys.modules[Subscriber.__module__].__file__
    subprocess.run([sys.executable, "-I", "-S", file], check=True)


def test_a_reading_may_outlast_90_seconds_but_not_its_gateway_nor_a_doubt():
    mine, topic = Subscriber(), "firedamp/face-7/reading/a"
    reading = {"schema": 1, "value": 0.4, "time": format_time(5), "expires": format_time(1600)}
    mine.hear(topic, json.dumps(reading), 1000)
    mine.hear(STATUS, online(1200), 1200)
    assert [mine.state(topic, now) for now in (1289, 1290)] == ["ok", "unknown"]
    mine.hear(topic, json.dumps(reading | {"reason": "fault code"}), 1201)
    assert mine.state(topic, 1201) == "no_data"
