from math import inf

from firedamp.service.mqtt.acks import Acks
from firedamp.service.mqtt.link import MAX_WINDOW


class Journal:
    """Commits only when told to, and notes when it was asked to."""

    def __init__(self):
        self.ticket, self.settled, self.due = 1, 0, inf

    def commit_by(self, moment):
        self.due = min(self.due, moment)

    def commit(self):
        self.ticket, self.settled, self.due = self.ticket + 1, self.ticket, inf


class Client(list):
    def ack(self, mid, _qos):
        self.append(mid)


def test_a_message_is_acknowledged_only_once_its_commit_has_settled():
    acks, client = Acks(journal := Journal()), Client()
    acks.add(1, now=0.0)
    assert not acks.ready()
    journal.commit()
    acks.add(2, now=0.1)
    acks.send(client, now=0.2)
    assert client == [1]


def test_a_slow_disk_is_not_taken_for_a_broker_with_nothing_to_send():
    acks = Acks(journal := Journal())
    acks.add(1, now=0.0)
    assert [acks.overdue(now) for now in (0.5, 1.5)] == [False, True]
    journal.commit()
    acks.send(Client(), now=2.0)
    assert not acks.overdue(9.0)


def test_a_burst_past_the_agreed_window_does_not_leave_the_broker_waiting_afterwards():
    acks = Acks(journal := Journal())
    for mid in range(10 * MAX_WINDOW):
        acks.add(mid, now=0.0)
    journal.commit()
    acks.send(Client(), now=0.0)
    for mid in range(MAX_WINDOW - 1):
        acks.add(mid, now=1.0)
    assert journal.due == 1.0
