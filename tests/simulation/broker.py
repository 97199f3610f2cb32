"""A broker that keeps MQTT's promises and no others: only one topic's messages keep their order."""

from itertools import count
from random import Random
from typing import NamedTuple

from paho.mqtt.client import topic_matches_sub

from simulation.truth import Message


class Delivery(NamedTuple):
    """What the agent reads of a paho message, and the `message` that the world knows."""

    mid: int
    topic: str
    payload: bytes
    qos: int
    retain: bool
    dup: bool
    message: Message
    queued: bool = False
    """It waited for the agent to connect, which MQTT does not say."""


class Broker:
    """It has one lasting session, the agent's. `link` is that session's connection, if any.

    `connected` is when the last one began.
    """

    def __init__(self, plan, seed, timeline, health):
        self.plan, self._timeline, self._health = plan, timeline, health
        self._random = Random(f"{seed} broker")
        self.running, self.restarts, self.link = True, 0, None
        self.retained, self.connected = {}, 0.0
        self._outages, self._listeners, self._ids = 0, {}, count(1)
        self._filters = None  # while there is no session
        self._subscribed = {}  # topic -> whether a filter matches it
        self._queue, self._unacknowledged = [], {}

    def restart(self, seconds, memory):
        self._outages, self.running, self.restarts = self._outages + 1, False, self.restarts + 1
        if self.link:
            self.link.lose()
        if memory == "empty":
            self._filters, self._subscribed, self.retained = None, {}, {}
            self._queue, self._unacknowledged = [], {}
        yield seconds
        self._outages -= 1
        self.running = not self._outages

    def listen(self, topic, act):
        self._listeners[topic] = act

    def publish(self, message):
        if not self.running:
            return
        topic, message.published = message.topic, self._timeline.now
        if message.retain:
            self.retained[topic] = message
        if act := self._listeners.get(topic):
            act()
        if (subscribed := self._subscribed.get(topic)) is None:
            matches = (topic_matches_sub(each, topic) for each in self._filters or ())
            subscribed = self._subscribed[topic] = any(matches)
        if subscribed:
            self._offer(message, retain=False)

    def connect(self, link):
        """Returns whether a session was resumed."""
        resumed, self.link = self._filters is not None, link
        self._filters, self.connected = self._filters or set(), self._timeline.now
        self._queue = [each._replace(queued=True) for each in self._queue]
        self._drain()
        return resumed

    def disconnect(self):
        again = [each._replace(dup=True) for each in self._unacknowledged.values()]
        self._queue = [each for each in again + self._queue if each.qos or self.plan.queues_qos0]
        self.link, self._unacknowledged = None, {}

    def subscribe(self, topic_filter):
        self._filters.add(topic_filter)
        self._subscribed = {}
        for topic, message in self.retained.items():
            if topic_matches_sub(topic_filter, topic):
                self._offer(message, retain=True)

    def unsubscribe(self, topic_filter):
        self._filters.discard(topic_filter)
        self._subscribed = {}

    def acknowledge(self, mid):
        self._unacknowledged.pop(mid, None)

    def _offer(self, message, retain):
        plan, queue = self.plan, self._queue
        delivery = Delivery(
            next(self._ids), message.topic, message.payload, message.qos, retain, False, message
        )
        if self.link and not queue:
            self._send(delivery)
        elif self.link:
            queue.append(delivery)
        elif message.qos or plan.queues_qos0:
            queue.append(delivery)
            if len(queue) > plan.capacity:
                del queue[-1 if plan.drops == "newest" else 0]

    def _send(self, delivery):
        if delivery.qos:
            self._unacknowledged[delivery.mid] = delivery
        self.link.receive(delivery)

    def _drain(self):
        if self._queue:
            self._timeline.note("broker", f"sends {len(self._queue)} queued, {self.plan.order}")
            self._timeline.start(self._send_queue(self.link), after=self.plan.gap_seconds)

    def _send_queue(self, link):
        with self._health.troubled():
            while self._queue and self.link is link:
                self._send(self._queue.pop(self._next_place()))
                yield self.plan.gap_seconds

    def _next_place(self):
        if self.plan.order == "as published":
            return 0
        topics = [each.topic for each in self._queue]
        if self.plan.order == "at random":
            return topics.index(self._random.choice(list(dict.fromkeys(topics))))
        return topics.index(topics[-1])
