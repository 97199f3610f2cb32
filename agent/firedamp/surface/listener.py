"""Hear the surface broker. Nothing is ever published.

The session is persistent, and alarms alone are asked for at QoS 1. So while `watch` is away the
broker keeps the alarm changes for it, and none of the messages that perish.
"""

import threading
import time
from select import select
from typing import Any

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from firedamp.config.service import MqttConfig
from firedamp.service.logs import about, log
from firedamp.service.mailbox import Mailbox
from firedamp.service.mqtt.connection import new_client
from firedamp.service.mqtt.link import Link, LinkHandler
from firedamp.surface.desk import Desk
from firedamp.surface.subscriber import FILTERS

SESSION_SECONDS = 30 * 86400
TURN_SECONDS = 0.2
"""The longest that messages are read, or waited for, before the desk has its turn."""
SUBSCRIBE_SECONDS = 5.0
"""A subscription that was refused, or not answered, is asked for again this often."""


class Listener(LinkHandler):
    own_id = "watch its own --state-dir, and not a copy of another's"

    def __init__(self, config: MqttConfig, desk: Desk) -> None:
        new_client(config)  # a password or certificate that is missing ends the start
        self._desk, self._mailbox = desk, Mailbox()
        config = config.model_copy(update={"session_expiry": SESSION_SECONDS})
        self._link = Link(config, desk.mine.client_id, self, self._mailbox, time.monotonic)
        self._unacknowledged: list[int] = []
        self._subscribe_due = 0.0

    def run(self, stop: threading.Event) -> None:
        desk, link = self._desk, self._link
        while not stop.is_set():
            if (now := time.monotonic()) >= link.due:
                link.step(now)
            wait = TURN_SECONDS
            while self._read(wait) and time.monotonic() < now + TURN_SECONDS:
                wait = 0  # all that waits, so that a burst of changes shares a commit
            desk.turn()
            if not (link.client and link.connected):
                desk.broker_trouble = link.trouble
            elif desk.mine.listening or now < self._subscribe_due:
                while self._unacknowledged:  # only now that its change is stored
                    link.client.ack(self._unacknowledged.pop(0), 1)
            else:
                self._subscribe_due = now + SUBSCRIBE_SECONDS
                link.client.subscribe([(each, int("/alarm/" in each)) for each in FILTERS])
        link.close()

    def on_up(self, resumed: bool) -> None:
        self._subscribe_due = 0.0

    def on_down(self) -> None:
        self._unacknowledged.clear()
        self._desk.broker_trouble = self._link.trouble
        with self._desk.lock:
            self._desk.mine.lose_broker(self._desk.clock())

    def on_subscribed(self, mid: int, reasons: list[ReasonCode]) -> None:
        desk = self._desk
        for topic, reason in zip(FILTERS, reasons, strict=False):
            if reason.is_failure and topic.startswith("firedamp/"):
                desk.broker_trouble = f"the broker refuses a subscription to {topic}"
                log.error("%s; trying on", desk.broker_trouble, extra=about(topic))
                return
        with desk.lock:
            if not desk.mine.listening:
                desk.mine.gain_broker(desk.clock())

    def on_message(self, message: MQTTMessage) -> None:
        if message.qos:
            self._unacknowledged.append(message.mid)
        topic = "a topic that is not UTF-8"
        try:
            topic, payload = message.topic, bytes(message.payload)
            with self._desk.lock:
                self._desk.mine.hear(topic, payload, self._desk.clock(), message.retain)
        except ValueError as error:
            log.warning("left out %.200s: %s", topic, error, extra=about("refused", lines=5))
        except Exception:
            log.exception("could not take %.200s", topic, extra=about("bug"))

    def _read(self, wait: float) -> bool:
        """Returns whether the broker had sent anything."""
        client = self._link.client
        socket, buffered = client and client.socket(), client and client.unread
        readers: list[Any] = [self._mailbox, socket] if socket else [self._mailbox]
        sent = socket in select(readers, [], [], 0 if buffered else wait)[0] or bool(buffered)
        if client and client.want_write():
            client.loop_write()
        if sent:
            self._link.read()
        self._mailbox.deliver()
        self._link.settle()
        return sent
