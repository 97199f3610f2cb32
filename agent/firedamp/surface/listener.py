"""Hear the surface broker. Nothing is ever published.

The session is persistent, and alarms alone are asked for at QoS 1. So while `watch` is away the
broker keeps the alarm changes for it, and none of the messages that perish.
"""

import secrets
import threading
import time

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from firedamp.config.service import MqttConfig
from firedamp.errors import UserError
from firedamp.service.logs import about, log
from firedamp.service.mqtt import connection
from firedamp.service.mqtt.reconnect import ReconnectPolicy
from firedamp.surface.desk import Desk
from firedamp.surface.subscriber import FILTERS

SESSION_SECONDS = 30 * 86400
TURN_SECONDS = 0.2
"""The longest that messages are read, or waited for, before the desk has its turn."""


class Listener:
    def __init__(self, config: MqttConfig, desk: Desk, stop: threading.Event) -> None:
        connection.new_client(config)  # a password or certificate that is missing ends the start
        self._config, self._desk, self._stop = config, desk, stop
        self._policy = ReconnectPolicy(config)
        store = desk.mine.store
        self._client_id = store.state("client_id") or f"firedamp-watch-{secrets.token_hex(4)}"
        store.set_state("client_id", self._client_id)
        self._unacknowledged: list[int] = []
        self._answer: ReasonCode | None = None
        self._denied: str | None = None

    def run(self) -> None:
        """Until `stop` is set."""
        while not self._stop.is_set():
            try:
                trouble, pause = self._listen()
            except OSError as error:
                trouble = connection.explain_error(error, self._config)
                pause = self._policy.failed()
            except UserError as error:
                trouble, pause = str(error), self._policy.failed()
            if self._stop.is_set():
                return
            with self._desk.lock:
                if self._desk.mine.listening or (pause and trouble != self._desk.broker_trouble):
                    log.error("%s; trying on", trouble)
                    self._desk.broker_trouble = trouble
                self._desk.mine.lose_broker(self._desk.clock())
            self._desk.turn()
            self._stop.wait(pause)

    def _listen(self) -> tuple[str, float]:
        """One connection. Returns why it ended, and how long to wait before the next."""
        config, start = self._config, time.monotonic()
        client = self._connect()
        try:
            while not (self._stop.is_set() or self._denied) and self._read(client):
                self._desk.turn()
                for mid in self._unacknowledged:  # only now that its change is stored
                    client.ack(mid, 1)
                self._unacknowledged.clear()
                waited = time.monotonic() - start
                if waited > connection.CONNECT_SECONDS and not self._desk.mine.listening:
                    break
        finally:
            client.disconnect()
        if self._denied:
            return f"the broker refuses a subscription to {self._denied}", self._policy.failed()
        if self._desk.mine.listening:
            lasted = time.monotonic() - start
            return f"lost the broker at {config.url}", self._policy.dropped(lasted, rival=False)
        refusal = self._answer if self._answer is not None and self._answer.is_failure else None
        pause = 0.0 if self._policy.fall_back(refusal) else self._policy.failed()
        return connection.explain_refusal(refusal, config), pause

    def _connect(self) -> Client:
        config = self._config
        self._answer, self._denied, self._unacknowledged = None, None, []
        client = connection.new_client(config, self._client_id, v5=self._policy.v5, persistent=True)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        connection.resume_session(client, config, SESSION_SECONDS)
        return client

    def _read(self, client: Client) -> bool:
        """All that waits, so that a burst of changes shares a commit. False if the link is gone."""
        wait, deadline = TURN_SECONDS, time.monotonic() + TURN_SECONDS
        while True:
            received = self._desk.mine.received
            if client.loop(wait) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                return False
            if self._desk.mine.received == received or time.monotonic() > deadline:
                return True
            wait = 0

    def _on_connect(
        self, client: Client, _data: object, _flags: object, reason: ReasonCode, _more: object
    ) -> None:
        self._answer = reason
        if not reason.is_failure:
            client.subscribe([(each, int("/alarm/" in each)) for each in FILTERS])

    def _on_subscribe(
        self, _client: Client, _data: object, _mid: int, reasons: list[ReasonCode], _more: object
    ) -> None:
        for topic, reason in zip(FILTERS, reasons, strict=False):
            if reason.is_failure and topic.startswith("firedamp/"):
                self._denied = topic
                return
        log.info("connected to %s", self._config.url)
        with self._desk.lock:
            self._desk.mine.gain_broker(self._desk.clock())

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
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
