"""How long a value that is reported by exception holds, and when a birth is asked for."""

import pytest

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from rig.drive import T0, Drive
from rig.sparkplug import EdgeNode, words


class Host:
    """A decoder that has heard a node's births, with methane at 0.4 and CO at 5."""

    def __init__(self, topic="spBv1.0/mine/DDATA/sub3/head", **keys):
        self.sensors = {"ch4": SensorConfig(topic=topic, value="ch4", on_change=True, **keys)}
        self.decoder, self.now, self.asked = Decoder(self.sensors), 0.0, []
        self.node = EdgeNode(lambda: T0 + self.now)
        self.connect()
        self.be_born()

    def connect(self):
        self.decoder.session.connect(self.now, {"ch4": 600})
        self.wait(0)

    def be_born(self, session=0):
        self.hear(self.node.birth(session))
        return self.hear(self.node.device_birth(ch4=0.4, co=5, state=0))

    def hear(self, message, **flags):
        self.events = self.decoder.decode(*message, self.now, T0 + self.now, **flags)
        self.asked += [self.now for _ in self.decoder.session.requests()]
        return words(self.events)

    def send(self, **metrics):
        return self.hear(self.node.data(**metrics))

    def lose(self, **metrics):
        self.node.data(**metrics)

    def wait(self, seconds):
        end, events = self.now + seconds, []
        while self.decoder.session.due <= end:
            self.now = max(self.now, self.decoder.session.due)
            events += self.decoder.session.tick(self.now, T0 + self.now)
            self.asked += [self.now for _ in self.decoder.session.requests()]
        self.now = end
        return words(events)


@pytest.mark.parametrize("device", ["head", "another"])
def test_a_gap_in_the_sequence_makes_the_values_stale_that_the_next_message_lacks(device):
    host = Host()
    host.lose(ch4=1.8)
    assert host.send(device=device, co=6) == ["stale"]
    assert (host.events[0].sensor, host.events[0].reason) == ("ch4", "messages missed")
    assert host.send(co=7) == []
    host.lose(co=8)
    assert host.send(ch4=0.5) == [0.5]


def test_a_sequence_that_wraps_round_has_no_gap():
    host = Host()
    assert [word for _ in range(600) for word in host.send(co=6)] == []


def test_gaps_are_seen_in_a_node_that_was_born_before_the_agent_started():
    host = Host()
    host.decoder = Decoder(host.sensors)
    assert host.send(ch4=0.4) == [0.4]
    host.lose(ch4=1.8)
    assert host.send(co=6) == ["stale"]


def test_a_gap_is_seen_across_a_reload():
    host = Host()
    host.lose(ch4=1.8)
    previous, host.decoder = host.decoder, Decoder(host.sensors)
    host.decoder.succeed(previous)
    assert host.send(co=6) == ["stale"]


def test_behind_a_wildcard_another_nodes_gap_is_not_this_sensors():
    host, other = Host("spBv1.0/mine/DDATA/+/head"), EdgeNode(lambda: T0, "sub4")
    host.hear(other.data(co=1))
    other.data(co=2)
    assert host.hear(other.data(co=3)) == []


def test_a_value_turns_stale_if_its_device_is_not_born_again_with_its_node():
    host = Host()
    assert (host.be_born(), host.wait(60)) == ([0.4], [])
    assert host.hear(host.node.birth()) + host.wait(4) == []
    assert host.wait(2) == ["stale"]


def test_a_steady_value_that_does_not_come_again_after_a_lost_link_is_said_to_lack_a_birth():
    host = Host()
    host.decoder.session.disconnect()
    host.connect()
    assert host.wait(59) == []
    assert [each.reason for each in host.decoder.session.tick(60, T0 + 60)] == ["no birth"]


def test_a_retained_birth_does_not_vouch_for_the_present():
    host = Host()
    host.hear(host.node.device_birth(ch4=0.4), stored=True, retained=True)
    assert [(each.value, each.time, each.stored) for each in host.events] == [(0.4, None, True)]


def test_only_the_will_that_a_birth_left_outstanding_is_passed_over():
    host = Host()
    host.be_born(session=1)
    assert host.hear(host.node.death(0)) == []
    assert host.hear(host.node.death(0)) == ["death!"]


@pytest.mark.parametrize(
    "between",
    [
        lambda host: host.be_born(session=0),
        lambda host: host.decoder.session.disconnect(),
        lambda host: (host.lose(co=1), host.send(co=2)),
        lambda host: host.wait(121),
        lambda host: host.be_born(session=7),
        lambda host: (host.hear(host.node.death(1)), host.be_born(session=1)),
    ],
    ids=["birth heard", "link lost", "gap", "long after", "sessions ago", "will already heard"],
)
def test_the_death_of_a_node_that_rebooted_and_counts_from_0_again_is_a_fault(between):
    host = Host()
    host.be_born(session=1)
    between(host)
    assert host.hear(host.node.death(0)) == ["death!"]


def test_a_value_sent_under_a_bad_flag_is_read_when_the_flag_turns_good():
    host = Host(quality="state", good=[0])
    assert host.send(state=3) == host.send(ch4=1.8) == ["bad quality!"]
    host.wait(30)
    assert host.send(state=0) == [1.8]
    assert host.events[0].time == T0 + 30
    assert host.send(state=0) == []


def test_a_value_sent_under_a_bad_quality_property_is_read_when_that_alone_turns_good():
    host = Host()
    assert host.send(ch4=(1.8, 500)) == ["bad quality!"]
    assert host.send(ch4=(None, 192)) == [1.8]


def test_the_value_that_stands_at_the_end_of_a_calibration_is_a_measurement():
    host = Host(calibration="state")
    host.send(state=1, ch4=0.3)
    assert (host.send(state=0), host.events[0].calibrating) == ([0.3], False)


@pytest.mark.parametrize("missed", ["a message", "the link"])
def test_a_stale_value_is_read_again_only_as_a_guess(missed):
    host = Host(quality="state", good=[0])
    host.send(state=3)
    host.lose(ch4=1.8) if missed == "a message" else host.decoder.session.disconnect()
    assert host.send(state=0) == (["stale", 0.4] if missed == "a message" else [0.4])
    assert host.events[-1].suspect


def test_a_quality_property_alone_leaves_a_stale_value_stale():
    host = Host()
    host.send(ch4=(1.8, 500))
    host.lose(co=6)
    assert host.send(ch4=(None, 192)) == ["stale", 1.8]
    assert host.events[-1].suspect


@pytest.mark.parametrize("end", [EdgeNode.birth, EdgeNode.death])
def test_a_value_from_before_a_birth_or_a_death_is_not_read_again(end):
    host = Host(quality="state", good=[0])
    host.send(state=3, ch4=1.8)
    host.decoder.session.disconnect()
    host.hear(end(host.node, 0))
    host.send(state=3)
    assert host.send(state=0) == []


@pytest.mark.parametrize("topic", ["spBv1.0/mine/DDATA/sub3/head", "spBv1.0/mine/#"])
def test_a_birth_is_asked_for_on_connecting_though_the_node_says_nothing(topic):
    host = Host(topic, rebirth=True)
    host.asked.clear()
    host.decoder.session.disconnect()
    host.wait(1000)
    host.connect()
    assert host.asked == [1000]


def test_no_birth_is_asked_for_until_the_brokers_queue_is_over():
    host = Host("spBv1.0/mine/#", rebirth=True)
    host.decoder, host.asked = Decoder(host.sensors), []
    host.hear(host.node.data(co=6), stored=True)
    host.wait(5)
    host.connect()
    assert host.asked == [5]


def test_a_birth_is_asked_for_before_a_steady_value_would_go_silent():
    host = Host(rebirth=True)
    host.wait(400)
    host.send(ch4=0.5)
    host.wait(450)
    assert (host.asked, host.be_born()) == ([0, 850], [0.4])
    host.wait(580)
    assert host.asked[2:] == [1300, 1360, 1420]


@pytest.mark.parametrize("skew", [0, -3600, 3600])
def test_after_a_restart_a_steady_value_is_asked_for_until_its_clock_is_believed(skew):
    host = Host(rebirth=True)
    drive = Drive('[sensors.ch4]\ntopic = "a"\nmax_silence = "10m"\nlimits.alarm = 1.0')
    drive.stream([0.4] * 4, after=20, skew=skew).restart()
    host.wait(drive.now)
    host.asked.clear()
    host.connect()
    for _ in range(300):
        if host.asked and host.asked.pop():
            host.be_born()
            drive.read(0.4, after=host.now - drive.now + 1, skew=skew)
            host.decoder.session.judged("ch4", drive.state == "clear", host.now)
        host.wait(1)
    assert drive.state == "clear"
    assert drive.now < 80 + 60


def test_a_value_that_is_never_believed_is_asked_for_early_only_three_times():
    host = Host(rebirth=True)
    for _ in range(6):
        host.decoder.session.judged("ch4", False, host.now)
        host.wait(31)
        host.be_born()
    assert host.asked == [0, 31, 62, 93]


def test_no_timer_stays_due_for_a_sensor_that_has_sent_only_its_history():
    sensor = SensorConfig(topic="spBv1.0/mine/DDATA/sub3/head", value="ch4", rebirth=True)
    decoder = Decoder({"ch4": sensor})
    decoder.session.connect(0, {"ch4": 600})
    decoder.session.judged("ch4", False, 0)
    decoder.session.tick(20, T0 + 20)
    assert decoder.session.due > 20


def test_a_node_whose_every_birth_is_followed_by_a_gap_is_asked_ever_more_seldom():
    host = Host(rebirth=True)
    for _ in range(200):
        host.lose(co=1)
        host.send(co=2)
        before = len(host.asked)
        host.wait(1)
        if host.asked[-1] >= host.now - 1 or len(host.asked) > before:
            host.be_born()
    assert host.asked == [0, 1, 3, 7, 15, 31, 63, 123, 183]


def test_without_rebirth_no_command_is_ever_sent():
    host = Host()
    host.lose(co=1)
    host.send(co=2)
    host.wait(3600)
    assert host.asked == []
