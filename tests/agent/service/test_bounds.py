"""The queues and the log keep to their bounds, at sizes that would take a process too long."""

import json
import logging
from types import SimpleNamespace

import pytest

from firedamp.messages import Alarm, Forecast
from firedamp.service import logs
from firedamp.service.mqtt import alarm_queue, outbox
from firedamp.service.store.records import WriteBatch


class Wire:
    """Stands where the link does, and keeps what it is given."""

    connected, window = True, 10**6

    def __init__(self):
        self.sent = []

    def fits(self, topic, payload):
        return True

    def publish(self, topic, payload, retain, lifetime):
        self.sent.append((topic, json.loads(payload), retain))
        return len(self.sent)


@pytest.fixture
def box():
    journal = SimpleNamespace(batch=WriteBatch(), ticket=1, settled=1, commit_by=lambda _: None)
    wire = Wire()
    box = outbox.Outbox("face-7", "", wire, alarm_queue.AlarmQueue(journal, ()))
    box.go_live()
    box.sent = wire.sent
    return box


def forecast(name, origin):
    return Forecast(name, name, "ok", origin, origin + 90, 30, "%", "online")


def test_past_their_bound_the_oldest_changes_go_and_are_counted(box, monkeypatch):
    monkeypatch.setattr(alarm_queue, "MAX_CHANGES", 100)
    for number in range(130):
        box.put(Alarm("ch4", "alarm", number, "clear", 0, 0.3, 1, "high", 90), 0, 0)
    box.send(0, 0)
    assert [(alarm["id"], kept) for _, alarm, kept in box.sent] == [
        (number, number == 129) for number in range(30, 130)
    ]
    assert box.changes.dropped == 30


def test_forecasts_that_pile_up_give_way_to_the_newest_and_to_alarms(box):
    box.put(forecast("slow", 0), 0, 0)
    for slot in range(outbox.MAX_FORECASTS):
        box.put(forecast("fast", slot), 0, 0)
    box.put(Alarm("ch4", "alarm", 1, "exceeded", 0, 1.4, 1, "high", 90), 0, 0)
    box.send(0, 0)
    assert [topic for topic, _, _ in box.sent] == [
        "alarm/ch4/alarm",
        "forecast/slow",
        "forecast/fast",
    ]
    assert box.sent[-1][1]["origin"] == "1970-01-01T02:46:39Z"  # 9,999 s
    assert box.dropped == outbox.MAX_FORECASTS - 1


def test_a_rush_of_forecasts_is_gathered_and_no_alarm_waits_for_it(box):
    def sent_by(now, *messages):
        for message in messages:
            box.put(message, now, 0)
        box.send(now, 0)
        return [topic for topic, _, _ in box.sent]

    assert sent_by(0, forecast("a", 0)) == ["forecast/a"]
    assert sent_by(0.002, forecast("b", 0)) == ["forecast/a"]
    alarm = Alarm("ch4", "alarm", 1, "exceeded", 0, 1.4, 1, "high", 90)
    assert sent_by(0.004, alarm, forecast("c", 0))[1:] == ["alarm/ch4/alarm"]
    assert sent_by(0.023)[2:] == ["forecast/b", "forecast/c"]
    assert sent_by(0.03, forecast("d", 0))[4:] == ["forecast/d"]


def test_the_log_thins_repeats_counts_them_and_lets_no_name_forge_a_line(monkeypatch):
    limiter = logs.RateLimit()

    def written(at):
        monkeypatch.setattr(logs, "time", SimpleNamespace(monotonic=lambda: at))
        record = logging.makeLogRecord({"msg": "on %s", "args": ("a\nb",), **logs.about("ch4")})
        return limiter.filter(record) and record.getMessage()

    assert [written(at) for at in (0, 1, 59, 60)] == [
        "on a\\nb", False, False, "on a\\nb (2 more like it were left out)"
    ]  # fmt: skip
