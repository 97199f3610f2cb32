"""The persistent MQTT session of the agent or of `watch`, driven by its loop.

paho starts no thread here. Each connection gets a new paho client. An old one would send its whole
queue again, stale forecasts and all, and would go on with the password and certificates that it
first read.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count
from math import inf
from typing import Any

from paho.mqtt.client import ConnectFlags, DisconnectFlags, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from firedamp.config.service import MqttConfig
from firedamp.errors import UserError
from firedamp.service.logs import about, log
from firedamp.service.mailbox import Mailbox
from firedamp.service.mqtt import connection
from firedamp.service.mqtt.client import MAX_PACKET_BYTES, READ_AHEAD_BYTES, TolerantClient
from firedamp.service.mqtt.reconnect import SETTLED_SECONDS, ReconnectPolicy

USUAL_WINDOW = 20
"""Messages in flight, each way, by Mosquitto's default. Only MQTT 5 can agree on another number."""
MAX_WINDOW = 100
MAX_PACKETS_A_READ = 40
"""Packets. In a burst it costs a tenth less to read many, handle them, and only then publish."""
_CACHED_EXPIRIES = 64
_PUBLISH_OVERHEAD_BYTES = 15
"""At most: the fixed header, the topic's length, the id, and the properties with an expiry."""
_TAKEN_OVER = 0x8E


class LinkHandler:
    """What a `Link` reports to, always from the loop's thread."""

    own_id = "agent its own gateway or mqtt.client_id"
    """The remedy for two clients with one id, after "give each"."""

    def will(self) -> tuple[str, bytes] | None: ...
    def on_up(self, resumed: bool) -> None: ...
    def on_down(self) -> None: ...
    def on_message(self, message: MQTTMessage) -> None: ...
    def on_published(self, mid: int, refusal: str | None) -> None: ...
    def on_subscribed(self, mid: int, reasons: list[ReasonCode]) -> None: ...


class Link:
    def __init__(
        self,
        config: MqttConfig,
        client_id: str,
        handler: LinkHandler,
        mailbox: Mailbox,
        clock: Callable[[], float],
    ) -> None:
        self._config, self._client_id, self._tls = config, client_id, config.tls
        self._handler, self._mailbox, self._clock = handler, mailbox, clock
        self._policy = ReconnectPolicy(config)
        self.client: TolerantClient | None = None
        self.connected = False
        self.trouble = f"not yet connected to the broker at {config.url}"
        """Why it is not connected."""
        self.window = USUAL_WINDOW
        """How many publishes may await the broker's acknowledgement."""
        self.max_packet_bytes = MAX_PACKET_BYTES
        self.connections = self.published = 0
        self.due = -inf
        self._since = 0.0
        self._v5 = self._closing = False
        self._refusal: ReasonCode | None = None
        self._callbacks: list[Callable[[], None]] = []
        self._unanswered: dict[int, tuple[int, str]] = {}  # id -> bytes, topic
        self._unsent_ids = count(-1, -1)
        self._unparsed = False
        self._drop_cause = ""

    def step(self, now: float) -> None:
        """Call once `due`."""
        if not self.client:
            self.due, self._v5, self._refusal = inf, self._policy.v5, None
            # Name lookup, TCP and TLS can each block for many seconds.
            will = self._handler.will()
            threading.Thread(target=self._connect, args=[will], name="connect", daemon=True).start()
        elif self.connected:
            self.due = now + min(self.client.keepalive / 4 or 1.0, 1.0)
            self.client.loop_misc()
        else:
            self._end(None)

    def read(self) -> None:
        """Call when the socket is readable, or the client has bytes `unread`."""
        callbacks = self._callbacks
        while self.client and len(callbacks) < MAX_PACKETS_A_READ:
            before = len(callbacks)
            if self.client.loop_read() == MQTTErrorCode.MQTT_ERR_PROTOCOL:
                self._unparsed = True
            # One read takes all that has come, but of TLS only one record.
            if len(callbacks) == before or not (self.client.unread or self._tls):
                break
        self.settle()

    def settle(self) -> None:
        """Act on what paho has reported. Outside its callbacks, each publish leaves at once."""
        while self._callbacks:
            callbacks, self._callbacks = self._callbacks, []
            for act in callbacks:
                act()

    def fits(self, topic: str, payload: bytes) -> bool:
        """A broker hangs up on a packet over its Maximum Packet Size."""
        return len(topic.encode()) + len(payload) + _PUBLISH_OVERHEAD_BYTES <= self.max_packet_bytes

    def publish(self, topic: str, payload: bytes, *, retain: bool, lifetime: float | None) -> int:
        """At QoS 1, so only the outbox may call it: it keeps to the `window`.

        Returns the id that `on_published` will report, also for a message that is too large to
        send. With no `lifetime`, the broker never expires the message.
        """
        assert self.client
        if not self.fits(topic, payload):
            mid = next(self._unsent_ids)
            why = f"over its maximum packet size of {self.max_packet_bytes} bytes"
            self._callbacks.append(partial(self._handler.on_published, mid, why))
            self._mailbox.post(self.settle)  # wakes the loop, to use the place in the window
            return mid
        expiry = _expiry(max(round(lifetime), 1)) if self._v5 and lifetime is not None else None
        self.published += 1
        mid = self.client.publish(topic, payload, 1, retain, expiry).mid
        self._unanswered[mid] = len(payload), topic
        return mid

    def instability(self, now: float) -> str | None:
        """Why one connection after another is lost, while that is so."""
        if not self._policy.keeps_dropping or now - self._since > SETTLED_SECONDS:
            return None
        return f"the connection to the broker keeps dropping: {self._drop_cause}"

    def close(self) -> None:
        """A clean disconnect, after which the broker sends no last will."""
        self._closing = True
        if self.client:
            self.client.disconnect()

    def _connect(self, will: tuple[str, bytes] | None) -> None:
        config, more = self._config, dict[str, Any]()
        try:
            client = connection.new_client(config, self._client_id, v5=self._v5, persistent=True)
            client.read_ahead_bytes = READ_AHEAD_BYTES
            client.max_inflight_messages = 0  # the outbox does the counting
            if will:
                client.will_set(*will, qos=1, retain=True)
            if self._v5:
                properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
                properties.SessionExpiryInterval = int(config.session_expiry)
                properties.ReceiveMaximum = MAX_WINDOW
                properties.RequestProblemInformation = 0  # text that paho might refuse to parse
                more = {"clean_start": False, "properties": properties}
            client.connect(config.host, config.port, int(config.keepalive), **more)
        except Exception as error:
            why = str(error) if isinstance(error, UserError) else f"cannot connect: {error!r}"
            if isinstance(error, OSError):
                why = connection.explain_error(error, config)
            self._mailbox.post(partial(self._fail, why))
        else:
            self._mailbox.post(partial(self._attach, client))

    def _attach(self, client: TolerantClient) -> None:
        self.client, handler = client, self._handler
        self._unanswered, self._unparsed = {}, False
        self.due = self._clock() + connection.CONNECT_SECONDS

        def later(act: Callable[..., None]) -> Callable[..., None]:
            return lambda _client, _data, *arguments: self._callbacks.append(
                partial(act, *arguments)
            )

        client.on_connect = later(self._on_connect)
        client.on_disconnect = later(partial(self._on_disconnect, client))
        client.on_message = later(handler.on_message)
        client.on_publish = later(self._on_publish)
        client.on_subscribe = client.on_unsubscribe = later(self._on_subscribe)
        if not client.socket():  # it broke while the first packet was sent
            self._end(None)

    def _on_connect(self, flags: ConnectFlags, reason: ReasonCode, properties: Properties) -> None:
        if reason.is_failure:
            self._refusal = reason
            return
        self.connected, self.connections = True, self.connections + 1
        self._since = self.due = self._clock()
        self.window = min(getattr(properties, "ReceiveMaximum", USUAL_WINDOW), MAX_WINDOW)
        self.max_packet_bytes = connection.max_packet_bytes(properties)
        version = "5" if self._v5 else "3.1.1"
        log.info("connected to %s (MQTT %s)", self._config.url, version)
        self._handler.on_up(flags.session_present)

    def _on_publish(self, mid: int, reason: ReasonCode, _more: Properties) -> None:
        self._unanswered.pop(mid, None)
        self._handler.on_published(mid, str(reason) if reason.is_failure else None)

    def _on_subscribe(self, mid: int, reasons: list[ReasonCode], _more: Properties) -> None:
        self._handler.on_subscribed(mid, reasons)

    def _on_disconnect(
        self, client: TolerantClient, flags: DisconnectFlags, reason: ReasonCode, _more: Properties
    ) -> None:
        if client is self.client:  # paho can report one ending twice
            informative = flags.is_disconnect_packet_from_server or reason != "Unspecified error"
            self._end(reason if informative else None)

    def _end(self, reason: ReasonCode | None) -> None:
        if self.client and (socket := self.client.socket()):
            socket.close()
        self.client, was_connected, self.connected = None, self.connected, False
        refusal, now = self._refusal, self._clock()
        if self._closing:
            self.due = inf
        elif was_connected:
            self.trouble = f"lost the broker at {self._config.url}" + f" ({reason})" * bool(reason)
            log.warning("%s", self.trouble)
            other_cause = self._cause_other_than_a_rival(reason)
            self._drop_cause = other_cause or (
                f"most likely another client uses the client id {self._client_id!r}; "
                f"give each {self._handler.own_id}"
            )
            self.due = now + self._policy.dropped(now - self._since, rival=not other_cause)
            if instability := self.instability(now):
                log.error("%s", instability, extra=about("drops", bool(other_cause)))
            self._handler.on_down()
        elif self._policy.fall_back(refusal):
            self.due = now
        else:
            self._fail(connection.explain_refusal(refusal, self._config))

    def _cause_other_than_a_rival(self, reason: ReasonCode | None) -> str | None:
        """Many brokers give no reason when another client takes the session over."""
        if self._unparsed:
            return "the broker sends a packet that is not valid MQTT"
        if reason is not None:
            taken_over = reason.value == _TAKEN_OVER
            return None if taken_over else f"it ends with {connection.explain_reason(reason)}"
        if self._unanswered:
            size, topic = max(self._unanswered.values())
            return (
                f"the broker hangs up before it answers our messages (the largest: {size} bytes to "
                f"{topic}); see in its log whether it refuses a size, a topic or a subscription"
            )
        return None

    def _fail(self, why: str) -> None:
        if why != self.trouble:
            log.error("%s; trying on", why)
        self.trouble, self.due = why, self._clock() + self._policy.failed()


class _ConstantProperties(Properties):
    """paho packs properties again for each publish, which costs more than the rest of it."""

    pack = lru_cache(_CACHED_EXPIRIES)(Properties.pack)


@lru_cache(_CACHED_EXPIRIES)
def _expiry(seconds: int) -> Properties:
    properties = _ConstantProperties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    properties.MessageExpiryInterval = min(seconds, 2**32 - 1)
    return properties
