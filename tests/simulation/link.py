"""Stands in for the agent's `Link` and its paho client, which hold its only socket."""

from collections import deque
from functools import partial
from itertools import count
from math import inf

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from simulation.truth import Message

REDIAL_SECONDS = 10.0
GRANTED = ReasonCode(PacketTypes.SUBACK, identifier=1)


class Connection:
    """From one connect to its end. What the broker sends waits in `inbox` until it is read."""

    unread = b""

    def __init__(self, link, broker):
        self._link, self._broker, self._ids = link, broker, count(1)
        self.inbox = deque()
        self.open = True
        """False once nothing gets through, which the agent may not know yet."""

    def receive(self, delivery):
        self.inbox.append(partial(self._link.hand_over, delivery))

    def lose(self, noticed=True):
        if self.open:
            self.open = False
            self._broker.disconnect()
        if noticed:
            self.inbox.append(partial(self._link.end, self))

    def socket(self):
        return self

    def want_write(self):
        return False

    def ack(self, mid, qos):
        if self.open:
            self._broker.acknowledge(mid)

    def publish(self, topic, payload, qos=0, retain=False):
        mid = next(self._ids)
        if self.open:
            if qos:
                self.inbox.append(partial(self._link.agent.on_published, mid, None))
            self._broker.publish(Message(topic, payload, (), qos, retain, from_agent=True))
        return mid

    def subscribe(self, filters):
        return self._ask(self._broker.subscribe, [each for each, _ in filters])

    def unsubscribe(self, filters):
        return self._ask(self._broker.unsubscribe, filters)

    def _ask(self, act, filters):
        mid = next(self._ids)
        if self.open:
            answer = partial(self._link.agent.on_subscribed, mid, [GRANTED] * len(filters))
            self.inbox.append(answer)
            for each in filters:
                act(each)
        return 0, mid


class Link:
    window, max_packet_bytes = 20, 2**28

    def __init__(self, gateway, config, client_id, agent, mailbox, clock):
        self._gateway, self.agent, self._clock = gateway, agent, clock
        self.client, self.connected, self.due = None, False, -inf

    def step(self, now):
        gateway = self._gateway
        if not gateway.can_reach_broker:
            self.due = now + REDIAL_SECONDS
            return
        self.client, self.connected, self.due = Connection(self, gateway.broker), True, inf
        gateway.timeline.note("agent", "connects")
        self.agent.on_up(gateway.broker.connect(self.client))

    def read(self):
        inbox = self.client.inbox
        while inbox and self.client:
            inbox.popleft()()

    def settle(self):
        pass

    def fits(self, topic, payload):
        return True

    def publish(self, topic, payload, *, retain, lifetime):
        return self.client.publish(topic, payload, 1, retain)

    def close(self):
        if self.client:
            self.client.lose(noticed=False)

    def hand_over(self, delivery):
        oracle = self._gateway.oracle
        oracle.delivering(delivery, self._gateway.date())
        self.agent.on_message(delivery)
        oracle.delivered()

    def end(self, connection):
        if connection is self.client:
            self.client, self.connected, self.due = None, False, self._clock() + 1
            self._gateway.timeline.note("agent", "finds the link lost")
            self._gateway.oracle.link_lost()
            self.agent.on_down()
