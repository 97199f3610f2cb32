"""Publish at QoS 1, never far ahead of the broker's acknowledgements, and never to a live mine."""

import threading
from queue import Empty, SimpleQueue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from firedamp.errors import UserError
from firedamp.surface.payloads import parse

IN_FLIGHT = 20
TIMEOUT_SECONDS = 60.0


def refuse_live_broker(client: Client) -> None:
    """Raise a `UserError` unless every status that the broker holds is a trial's.

    MQTT marks no end of the retained messages, and Mosquitto denies a read in silence. So after
    each quiet second an empty status goes out, under a name that no gateway can have. Once that
    has come back, all the others have been heard. It is tried for ten seconds.
    """
    heard = SimpleQueue[MQTTMessage]()
    client.on_message = lambda _client, _data, message: heard.put(message)
    client.subscribe("firedamp/+/status")
    for _ in range(10):
        try:
            while (status := heard.get(timeout=1)).payload:
                if not parse("status", status.payload)["trial"]:
                    raise UserError(
                        f"the broker holds {status.topic}, the status of a live gateway, whose "
                        "alarms a replay could clear; set mqtt.url to a test broker, or, if that "
                        "gateway is gone for good, delete this retained message"
                    )
            return
        except ValueError:
            raise UserError(
                f"the broker holds {status.topic}, which is unreadable and may be live; "
                "set mqtt.url to a test broker, or delete this retained message"
            ) from None
        except Empty:
            client.publish("firedamp/%replay/status")
    raise UserError(
        "cannot tell whether a live gateway uses this broker, which refused a message or did not "
        "pass it back; this login needs the right to read and write firedamp/+/status"
    )


class Publisher:
    """Bounds paho's queue, and raises when the broker refuses a message, which paho does not."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._in_flight = threading.Semaphore(IN_FLIGHT)
        self._refusal: ReasonCode | None = None
        self.acknowledged = 0
        client.on_publish = self._on_publish

    def publish(self, topic: str, payload: bytes) -> None:
        self._wait_for_room()
        self._client.publish(topic, payload, qos=1)

    def finish(self) -> None:
        """Wait until the broker has everything."""
        for _ in range(IN_FLIGHT):
            self._wait_for_room()
        self._in_flight.release(IN_FLIGHT)

    def _wait_for_room(self) -> None:
        if not self._in_flight.acquire(timeout=TIMEOUT_SECONDS):
            raise UserError(f"the broker stopped answering after {self.acknowledged:,} messages")
        if self._refusal is not None:
            raise UserError(
                f"the broker refused a message ({self._refusal}); "
                "this login needs the right to publish on the sensors' topics"
            )

    def _on_publish(
        self, _client: Client, _data: Any, _id: int, reason: ReasonCode, _: Any
    ) -> None:
        if reason.is_failure:
            self._refusal = reason
        else:
            self.acknowledged += 1
        self._in_flight.release()
