"""The shipped Mosquitto configs, with real agents."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from firedamp.surface.subscriber import Subscriber
from rig.agent import FIREDAMP
from rig.mine import SHIPPED, BridgedFace, Gateway, Link, Surface
from rig.waiting import wait_for

CONFIG = """
    [sensors.corner]
    topic = "mine/corner"
    limits.alarm = { at = 1.0, warn = false }
    [forecasts.corner]
    sensor = "corner"
"""
FACES = ("face-7", "face-8")
SHORT_LIVED = (  # so that a test need not wait 90 s for a message to expire
    *(sys.executable, "-c"),
    "import firedamp.messages as m; m.LIFETIME_SECONDS = 6; import firedamp.cli as c; c.main()",
)


class Face(BridgedFace):
    def __init__(self, stack, folder, name, surface, command):
        super().__init__(stack, folder, name, surface, CONFIG, command, trial=True)
        self.alarm = f"{name}/alarm/corner/alarm"
        self.date = None

    def cross(self, times):
        """Each time, the gas passes the limit and falls back, too gently to start a hold."""
        for count in range(times):
            for value in 1.01 + count / 100_000, 0.89 - count / 100_000:
                self.date = self.date + 90 if self.date else time.time()
                self.sensors.publish("mine/corner", {"time": self.date, "value": value})
        self.viewer.wait_for(self.alarm, state="clear", value=value)

    def changes(self, client):
        return {alarm["id"]: alarm["state"] for alarm in client.payloads(self.alarm)}


@pytest.fixture
def mine(tmp_path, request):
    command = getattr(request, "param", FIREDAMP)
    with ExitStack() as stack:
        surface = stack.enter_context(Surface(tmp_path / "surface", *FACES))
        room = surface.as_user("control-room", "firedamp/#", "links/#")
        yield (
            surface,
            room,
            [Face(stack, tmp_path / name, name, surface, command) for name in FACES],
        )


def test_every_alarm_change_of_two_faces_reaches_the_surface_across_a_cut_link(mine):
    surface, room, faces = mine
    for face in faces:
        face.cross(1)
        room.wait_for(face.alarm, state="clear")
        face.link.cut()
    seven, eight = faces
    seven.cross(600)  # past the 1,000 messages that Mosquitto queues by default
    eight.cross(5)
    eight.broker.stop()  # the queue outlives a restart
    eight.broker.start()
    eight.viewer.wait_for(eight.alarm, state="unknown", reason="link lost")
    assert [list(face.changes(room).values()).count("exceeded") for face in faces] == [1, 1]

    for face, crossings, ending in (seven, 601, []), (eight, 6, ["unknown"]):
        face.link.restore()
        wait_for(lambda face=face: face.changes(room) == face.changes(face.viewer))
        states = [state for _, state in sorted(face.changes(room).items())]
        assert states == ["unknown", *["exceeded", "clear"] * crossings, *ending]

    newcomer = surface.as_user("control-room", "firedamp/#", "links/#")
    for face in faces:
        newcomer.wait_for(face.alarm, id=max(face.changes(face.viewer)))
        newcomer.wait_for(f"{face.name}/status", state="online")
        newcomer.wait_for(f"{face.name}/forecast/corner")
        newcomer.wait_for(f"{face.name}/reading/corner")
        wait_for(lambda face=face: newcomer.payloads(f"links/{face.name}")[-1:] == [1])


@pytest.mark.parametrize("mine", [SHORT_LIVED], indirect=True, ids=[""])
@pytest.mark.slow
def test_a_gateway_that_lost_power_does_not_pass_as_clear_at_the_surface(mine):
    surface, room, (dead, alive) = mine
    for face in (dead, alive):
        face.cross(1)
    wait_for(lambda: [a["state"] for a in room.payloads(dead.alarm)].count("clear") > 1)
    dead.link.cut()
    dead.broker.stop(kill=True)  # first, so that it sends no last will
    dead.agent.stop(signal.SIGKILL)

    def retained():
        newcomer = surface.as_user("control-room", "firedamp/+/status", "firedamp/+/alarm/#")
        newcomer.wait_for(alive.alarm, state="clear")
        newcomer.publish("nowhere", "")  # its acknowledgement comes after all that is retained
        newcomer.close()
        time.sleep(0.5)
        return {message.topic.split("/")[1] for message in newcomer.messages}

    # Whoever comes later is told nothing of it, and whoever was listening sees it expire.
    wait_for(lambda: retained() == {alive.name})
    assert room.payloads(dead.alarm)[-1]["state"] == "clear"
    assert room.payloads(f"{dead.name}/status")[-1]["state"] == "online"
    believed = Subscriber()
    for message in list(room.messages):
        if message.topic.startswith(f"firedamp/{dead.name}/"):
            believed.hear(message.topic, message.payload, time.time())
    soon = time.time() + 2  # the broker counts in whole seconds
    verdicts = {believed.state(topic, soon) for topic in believed.topics()}
    assert verdicts <= {"unknown", "no_contact"}
    assert believed.state(f"firedamp/{dead.alarm}", soon) == "unknown"


def test_readings_go_up_and_perish_on_a_cut_link_and_nothing_comes_down(tmp_path):
    topic = "firedamp/face-8/reading/corner"
    with (
        Surface(tmp_path / "s", "face-8") as surface,
        Link(surface) as link,
        Gateway(tmp_path / "g").bridge("face-8", link) as gateway,
    ):
        room, agent = surface.as_user("control-room", "firedamp/#"), gateway.as_user("agent", "#")
        agent.publish(topic, {"value": 1}, retain=True)
        room.wait_for(topic, value=1)
        link.cut()
        link.hang_up()
        for value in 2, 3, 4:
            agent.publish(topic, {"value": value}, retain=True)
        impostor = surface.as_user("face-8")
        for kind in "reading/other", "alarm/corner/alarm", "status":
            impostor.publish(f"firedamp/face-8/{kind}", {"from": "above"}, retain=True)
        link.restore()
        room.wait_for(topic, value=4)
        agent.publish(topic, {"value": 5})
        agent.wait_for(topic, value=5)
        room.wait_for(topic, value=5)
        assert {reading["value"] for reading in room.payloads(topic)} == {1, 4, 5}
        assert not any(b"above" in message.payload for message in agent.messages)


def test_the_bridge_is_given_its_name_once_and_keeps_any_password_whole(tmp_path):
    def filled(*arguments, password="a&b/\\1 $face-7\n"):
        command = ["sh", SHIPPED / "bridge.sh", *arguments]
        return subprocess.run(command, input=password, capture_output=True, text=True)

    lines = filled("一号面", "surface.example").stdout.splitlines()
    assert [line for line in lines if "face-7" in line] == ["remote_password a&b/\\1 $face-7"] * 2
    assert {"address surface.example:8883", "notification_topic links/一号面"} < set(lines)
    for refused in filled("face 7", "s"), filled("face-7"), filled("face-7", "s", password=""):
        assert (refused.returncode, refused.stdout) == (2, "")
    (config := tmp_path / "firedamp.toml").write_text('gateway = "face8"  # the return\n')
    assert filled("face8", "s", config).returncode == 0
    assert "names the gateway face8" in filled("face-8", "s", config).stderr


def test_the_agent_may_ask_a_sparkplug_node_for_a_rebirth(tmp_path):
    with Gateway(tmp_path) as gateway:
        node = gateway.as_user("sensors", "spBv1.0/mine/NCMD/plc")
        gateway.as_user("agent").publish("spBv1.0/mine/NCMD/plc", "rebirth")
        assert wait_for(lambda: node.messages)[0].payload == b"rebirth"


def test_no_account_can_speak_for_a_gateway_but_its_own(tmp_path):
    topic = "firedamp/face-7/alarm/corner/alarm"
    with Gateway(tmp_path / "g") as gateway, Surface(tmp_path / "s", *FACES) as surface:
        for broker, reader, writers in [
            (gateway, "viewer", ["sensors", "viewer", "agent"]),
            (surface, "control-room", ["face-8", "watch", "control-room", "face-7"]),
        ]:
            heard = broker.as_user(reader, "#")
            for writer in writers:
                broker.as_user(writer).publish(topic, {"from": writer})
            heard.wait_for(topic, **{"from": writers[-1]})
            assert len(heard.messages) == 1


def test_a_reader_at_the_surface_cannot_make_up_a_face_of_its_own_name(tmp_path):
    with Surface(tmp_path, "face-7") as surface:
        heard = [surface.as_user(reader, "#") for reader in ("watch", "control-room")]
        for writer in "watch", "control-room", "face-7":
            surface.as_user(writer).publish(f"firedamp/{writer}/status", {"from": writer})
        for each in heard:
            each.wait_for("status", **{"from": "face-7"})
            assert len(each.messages) == 1
