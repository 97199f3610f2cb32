"""An alias that may have been dealt again can raise an alarm, and ends none."""

import pytest

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from firedamp.events import LinkLost
from rig.drive import T0, Drive
from rig.sparkplug import EdgeNode, words

TOPIC = "spBv1.0/mine/DDATA/sub3/head"


class Face:
    """An engine behind a decoder, which has heard methane at 0.4 under alias 1."""

    def __init__(self, **keys):
        self.sensors = {"ch4": SensorConfig(topic=TOPIC, value="ch4", **keys)}
        self.decoder = Decoder(self.sensors)
        self.drive = Drive(f'[sensors.ch4]\ntopic = "{TOPIC}"\nvalue = "ch4"\nlimits.alarm = 1.0')
        self.node = EdgeNode(lambda: T0 + self.drive.now)
        self.node.aliases = {"ch4": 1, "co2": 2, "state": 3}
        self.hear(*self.births())
        assert self.drive.state == "clear"

    def births(self, ch4=0.4):
        return self.node.birth(), self.node.device_birth(ch4=ch4, co2=0.06, state=0)

    def hear(self, *messages, **flags):
        now = self.drive.now
        events = [
            e for each in messages for e in self.decoder.decode(*each, now, T0 + now, **flags)
        ]
        for event in events:
            self.drive.messages += self.drive.engine.handle(event)
        self.drive.wait(10)
        return events

    def send(self, **metrics):
        return self.hear(self.node.data(**metrics))

    def restart(self):
        state, self.decoder = self.decoder.dump(), Decoder(self.sensors)
        self.decoder.restore(state)
        self.drive.restart()

    def lose_link(self):
        self.decoder.session.disconnect()
        self.drive.send(LinkLost)

    def lose_messages(self):
        self.node.sequence += 5

    def hear_retained_births(self):
        self.lose_link()
        self.hear(*self.births(), stored=True, retained=True)


MISSES = [Face.restart, Face.lose_link, Face.lose_messages, Face.hear_retained_births]


@pytest.mark.parametrize("miss", MISSES)
def test_aliases_that_were_swapped_unheard_clear_nothing_until_the_next_birth(miss):
    face = Face()
    if miss is not Face.lose_messages:
        miss(face)
    face.node.aliases |= {"ch4": 2, "co2": 1}
    face.births(1.8)  # unheard, and the sequence numbers follow on as if nothing had been missed
    if miss is Face.lose_messages:
        miss(face)
    for step in range(60):
        face.send(ch4=1.8, co2=0.06 + step / 1000)
        shown = face.drive.shown()
        assert (shown.state, shown.reason, shown.key) == (
            "unknown",
            "no birth",
            "sensors.ch4.rebirth",
        )
    face.hear(*face.births(1.8))
    assert face.drive.state == "exceeded"


@pytest.mark.parametrize("miss", MISSES)
def test_an_alias_in_doubt_raises_an_alarm_that_only_a_birth_lets_end(miss):
    face = Face()
    miss(face)
    face.send(ch4=1.8)
    for step in range(20):
        assert face.drive.state == "exceeded"
        face.send(ch4=0.3 + step / 1000)
    face.hear(*face.births())
    for step in range(5):
        face.send(ch4=0.3 + step / 1000)
    assert face.drive.state == "clear"


@pytest.mark.parametrize("miss", MISSES)
def test_an_alias_in_doubt_asks_for_a_birth(miss):
    face = Face(rebirth=True)
    miss(face)
    face.send(co2=0.07)
    assert [topic for topic, _ in face.decoder.session.requests()] == ["spBv1.0/mine/NCMD/sub3"]


def test_a_guessed_value_is_still_a_guess_when_its_flag_turns_good():
    face = Face(quality="state", good=[0])
    face.lose_link()
    face.send(state=3, ch4=1.8)
    del face.node.aliases["state"]
    [reading] = face.send(state=0)
    assert (reading.value, reading.suspect) == (1.8, True)


@pytest.mark.parametrize("miss", [Face.restart, Face.lose_link, Face.lose_messages])
@pytest.mark.parametrize("by_alias", [False, True])
@pytest.mark.parametrize(("value", "state"), [(1.8, "exceeded"), (0.3, "unknown")])
def test_a_stale_value_whose_flag_turns_good_can_raise_an_alarm_and_clears_none(
    miss, by_alias, value, state
):
    face = Face(quality="state", good=[0])
    if not by_alias:
        face.node.aliases = {}
    face.send(state=3, ch4=value)
    miss(face)
    face.hear(face.node.data(co2=0.07), stored=True)
    assert face.drive.state == "unknown"
    face.hear(face.node.data(state=0), stored=True)
    assert face.drive.state == state


def test_a_last_value_is_stored_at_once_only_when_it_crosses_a_limit():
    face = Face(quality="state", good=[0], limits={"alarm": 1.0})
    face.send(state=3)
    stored = []
    for value in 0.5, 1.8, 1.9, 0.6:
        before = face.decoder.session.revision
        face.send(ch4=value)
        stored.append(face.decoder.session.revision > before)
    assert stored == [False, True, False, True]


def test_a_value_of_bad_quality_stays_bad_when_its_flag_turns_good():
    face = Face(quality="state", good=[0])
    face.send(state=3, ch4=(0.3, 500))
    assert words(face.send(state=0)) == ["bad quality!"]


def test_a_guess_from_the_queue_raises_its_alarm_at_its_own_date():
    face = Face()
    face.lose_link()
    taken, queued = T0 + face.drive.now, face.node.data(ch4=1.8)
    face.drive.wait(900)
    face.hear(queued, stored=True)
    assert (face.drive.state, face.drive.alarms()[-1].time) == ("exceeded", taken)


@pytest.mark.parametrize("miss", MISSES)
def test_a_flag_that_may_have_changed_unheard_clears_nothing_while_a_birth_is_asked_for(miss):
    face = Face(quality="state", good=[0], rebirth=True)
    miss(face)
    face.node.aliases = {}
    for step in range(10):
        face.send(ch4=0.3 + step / 1000)
        assert (face.drive.state, face.drive.shown().reason) == ("unknown", "no birth")
    face.send(ch4=1.8)
    assert face.drive.state == "exceeded"
    for step in range(10):
        face.send(ch4=0.3 + step / 1000, state=0)
    assert face.drive.state == "clear"


def test_a_devices_birth_vouches_for_its_own_aliases_alone():
    face = Face()
    face.lose_link()
    face.hear(face.node.device_birth("another", ch4=0.1))
    assert words(face.send(ch4=0.5)) == [0.5, "no birth!"]
    face.hear(face.node.device_birth(ch4=0.4))
    assert words(face.send(ch4=0.5)) == [0.5]


def test_a_reload_keeps_the_aliases():
    face = Face()
    previous, face.decoder = face.decoder, Decoder(face.sensors)
    face.decoder.succeed(previous)
    assert words(face.send(ch4=0.5)) == [0.5]
