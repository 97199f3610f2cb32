"""A paho client that no single message can disconnect or run out of memory.

paho hangs up on a packet that it cannot parse, and the broker then sends that message again on
every connection. It refuses more than MQTT does, such as U+FEFF in a property, and brokers pass on
properties that they have not checked. firedamp uses no property of a message, so they are removed
before paho parses them.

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
    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][MAX_KEPT_BYTES:]
        return super()._sock_recv(min(bufsize, MAX_PAYLOAD_BYTES))

    def _packet_handle(self) -> MQTTErrorCode:
        packet = self._in_packet
        kind, body = packet["command"] & 0xF0, packet["packet"]
        if kind == MessageType.PUBLISH:
            whole = len(body) == packet["remaining_length"]
            _simplify_publish(body, bool(packet["command"] & 0x06), self.protocol == MQTTv5, whole)
            if self._deliver(packet["command"], body):
                return MQTTErrorCode.MQTT_ERR_SUCCESS
        elif kind == MessageType.PUBACK and len(body) > 2:
            # Mosquitto answers a payload over its message_size_limit with a code that is not one.
            body[2:] = [body[2] if body[2] in _PUBACK_REASONS else _UNSPECIFIED_ERROR]
        elif kind == MessageType.CONNACK and len(body) > 3:
            with suppress(Exception):  # paho reports a malformed one itself
                limits = _CappedLimits(PacketTypes.CONNACK)  # type: ignore[no-untyped-call]
                limits.unpack(body[2:])  # type: ignore[no-untyped-call]
                body[2:] = limits.pack()  # type: ignore[no-untyped-call]
        return super()._packet_handle()

    def _deliver(self, header: int, body: bytearray) -> bool:
        """Take a simplified PUBLISH off paho's hands, or return false."""
        return False


class LinkClient(TolerantClient):
    """For a loop of its own that acknowledges by hand. It reads a message more cheaply.

    paho asks the system three times for each packet, and builds a table of all MQTT's properties
    for each message. While bytes are `unread`, the loop must call `loop_read` without waiting.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.unread = bytearray()

    def _sock_recv(self, bufsize: int) -> bytes:
        if not (unread := self.unread):
            unread += super()._sock_recv(max(bufsize, READ_AHEAD_BYTES))
        taken = bytes(unread[:bufsize])
        del unread[:bufsize]
        return taken

    def _deliver(self, header: int, body: bytearray) -> bool:
        qos, topic_end = header >> 1 & 3, 2 + int.from_bytes(body[:2])
        id_end = topic_end + 2 * qos
        start = id_end + (self.protocol == MQTTv5)
        if qos > 1 or start > len(body) or not self.on_message:
            return False
        message = MQTTMessage(int.from_bytes(body[topic_end:id_end]), bytes(body[2:topic_end]))
        message.qos, message.dup, message.retain = qos, bool(header & 8), bool(header & 1)
        message.payload = bytes(body[start:])
        self.on_message(self, None, message)
        return True


class _CappedLimits(Properties):
    def __setattr__(self, name: str, value: Any) -> None:
        capped = min(value, MAX_PACKET_BYTES) if name == "Maximum Packet Size" else value
        super().__setattr__(name, capped)  # type: ignore[no-untyped-call]


def _simplify_publish(body: bytearray, has_id: bool, has_properties: bool, whole: bool) -> None:
    r"""Leave a topic, the message's id and the payload.

    >>> body = bytearray(b"\0\3ch4" b"\0\7" b"\6\3\0\3\xef\xbb\xbf" b"1.4")
    >>> _simplify_publish(body, has_id=True, has_properties=True, whole=True)
    >>> bytes(body)
    b'\x00\x03ch4\x00\x07\x001.4'
    """
    topic_bytes = int.from_bytes(body[:2])
    start = 2 + topic_bytes + 2 * has_id
    if not whole:
        # A part must not pass as the payload. The decoder counts this one as too large.
        body[start:] = bytes(has_properties + MAX_PAYLOAD_BYTES + 1)
    elif has_properties and start < len(body) and body[start]:
        length, length_bytes = VariableByteIntegers.decode(body[start : start + 4])  # type: ignore[no-untyped-call]
        body[start : start + length_bytes + length] = b"\0"
    if not topic_bytes:
        body[:2] = b"\0\1$"  # no filter that begins with a wildcard matches this topic
