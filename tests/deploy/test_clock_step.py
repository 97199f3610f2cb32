"""A gateway often gets its time after its broker has started. The shipped configs lose nothing."""

from contextlib import ExitStack

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from firedamp.config.service import MqttConfig
from firedamp.service.mqtt.connection import connected
from rig.agent import Agent
from rig.gateway import ALARM, SENSOR, LiveHead, states
from rig.mine import Gateway, Link, Surface, login
from rig.waiting import wait_for

DAY = 86400


@pytest.mark.parametrize("step_seconds", [40 * DAY, 50 * 365 * DAY], ids=["40 days", "50 years"])
def test_no_queued_alarm_change_or_reading_is_lost_when_the_clock_is_set(tmp_path, step_seconds):
    def has_canary():
        newcomer = broker.as_user("sensors", "canary")
        newcomer.publish("nowhere", "")  # its acknowledgement comes after all that is retained
        return bool(newcomer.messages)

    secret = login("sensors")[1]
    with ExitStack() as stack:
        surface = stack.enter_context(Surface(tmp_path / "surface", "face-7"))
        room = surface.as_user("control-room", "firedamp/#")
        link = stack.enter_context(Link(surface))
        broker = Gateway(tmp_path / "broker").bridge("face-7", link)
        broker.set_clock(0)
        stack.enter_context(broker)
        password = {"FIREDAMP_MQTT__PASSWORD": login("agent")[1]}
        config = 'username = "agent"\n' + SENSOR
        agent = stack.enter_context(Agent(tmp_path, broker.url, config, env=password))
        head, viewer = LiveHead(broker.as_user("sensors")), broker.as_user("viewer", "firedamp/#")
        room.wait_for(ALARM, state="unknown")

        link.cut()
        link.hang_up()
        for value, state in (1.4, "exceeded"), (0.3, "clear"):  # these wait for the surface
            head.send(value)
            viewer.wait_for(ALARM, state=state)
        agent.stop()
        head.send(1.5)  # and this waits for the agent
        canary = Properties(PacketTypes.PUBLISH)
        canary.MessageExpiryInterval = DAY
        with connected(MqttConfig(url=broker.url, username="sensors", password=secret)) as client:
            client.publish("canary", "1", 1, True, canary).wait_for_publish(60)
        assert has_canary()
        broker.set_clock(step_seconds)
        wait_for(lambda: not has_canary(), what="the broker to act on its new time")

        link.restore()
        agent.start()
        room.wait_for(ALARM, state="exceeded", value=1.5)
        assert states(room)[:3] == ["unknown", "exceeded", "clear"]
