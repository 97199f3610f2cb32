"""A paho client that no single message can disconnect or run out of memory.

paho hangs up on a packet that it cannot parse, and the broker then sends that message again on
every connection. It refuses more than MQTT does, such as U+FEFF in a property, and brokers pass on
properties that they have not checked. firedamp uses no property of a message, so they are skipped.
That is also cheaper, since paho builds a table of all MQTT's properties for each message.

paho has no public hook between reading a packet and parsing it. This is the only module that uses
its private names, and they are why pyproject.toml holds it to one minor version.
"""

from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import MessageType, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

from firedamp.decode import MAX_PAYLOAD_BYTES

MAX_PACKET_BYTES = 2**28 - 1
"""The most that paho takes as a Maximum Packet Size. MQTT lets a broker announce more."""
MAX_KEPT_BYTES = 2 * MAX_PAYLOAD_BYTES
"""Of one packet. The rest is read and thrown away."""
READ_AHEAD_BYTES = 2**14
"""No TLS record is longer, so TLS never keeps bytes back where `select` cannot see them."""
_PUBACK_REASONS = {0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99}
_UNSPECIFIED_ERROR = 0x80


class TolerantClient(Client):
    read_ahead_bytes = 0
    """paho asks the system three times for each packet, which reading ahead saves. A loop that sets
    this must call `loop_read` without waiting while bytes are `unread`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.unread = bytearray()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not (unread := self.unread):
            del self._in_packet["packet"][MAX_KEPT_BYTES:]
            wanted = max(bufsize, self.read_ahead_bytes)
            unread += super()._sock_recv(min(wanted, MAX_PAYLOAD_BYTES))
        taken = bytes(unread[:bufsize])
        del unread[:bufsize]
        return taken

    def _packet_handle(self) -> MQTTErrorCode:
        header, body = self._in_packet["command"], self._in_packet["packet"]
        kind = header & 0xF0
        if kind == MessageType.PUBLISH:
            return self._deliver(header, body)
        if kind == MessageType.PUBACK and len(body) > 2:
            # Mosquitto answers a payload over its message_size_limit with a code that is not one.
            body[2:] = [body[2] if body[2] in _PUBACK_REASONS else _UNSPECIFIED_ERROR]
        elif kind == MessageType.CONNACK and len(body) > 3:
            with suppress(Exception):  # paho reports a malformed one itself
                limits = _CappedLimits(PacketTypes.CONNACK)  # type: ignore[no-untyped-call]
                limits.unpack(body[2:])  # type: ignore[no-untyped-call]
                body[2:] = limits.pack()  # type: ignore[no-untyped-call]
        return super()._packet_handle()

    def _deliver(self, header: int, body: bytearray) -> MQTTErrorCode:
        """A PUBLISH holds a topic, an id unless its QoS is 0, MQTT 5's properties and a payload."""
        qos, topic_end = header >> 1 & 3, 2 + int.from_bytes(body[:2])
        start = id_end = topic_end + 2 * bool(qos)
        if qos > 2 or id_end > len(body):
            return MQTTErrorCode.MQTT_ERR_PROTOCOL
        if self._protocol == MQTTv5:  # the properties' length, and the bytes that say it
            start += sum(VariableByteIntegers.decode(body[start : start + 4]))  # type: ignore[no-untyped-call]
        topic = bytes(body[2:topic_end]) or b"$"  # no filter that begins with a wildcard matches $
        message = MQTTMessage(int.from_bytes(body[topic_end:id_end]), topic)
        message.qos, message.dup, message.retain = qos, bool(header & 8), bool(header & 1)
        # A part must not pass as the payload. The decoder counts its stand-in as too large.
        whole = len(body) == self._in_packet["remaining_length"]
        message.payload = bytes(body[start:] if whole else MAX_PAYLOAD_BYTES + 1)
        if qos == 2:  # paho hands it over when the broker releases it
            self._in_messages[message.mid] = message
            return self._send_pubrec(message.mid)
        if self._on_message:
            self._on_message(self, self._userdata, message)
        if qos and not self._manual_ack:
            return self._send_puback(message.mid)
        return MQTTErrorCode.MQTT_ERR_SUCCESS


class _CappedLimits(Properties):
    def __setattr__(self, name: str, value: Any) -> None:
        capped = min(value, MAX_PACKET_BYTES) if name == "Maximum Packet Size" else value
        super().__setattr__(name, capped)  # type: ignore[no-untyped-call]
