"""Print what a control room should believe, whenever that changes.

MQTT_USER=control-room MQTT_PASSWORD=... python subscriber.py HOST [PORT]

For TLS, set MQTT_CA_FILE too.
"""

import os
import sys
import time
from queue import Empty, SimpleQueue

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from firedamp.surface.subscriber import FILTERS, Subscriber


def verdict(subscriber: Subscriber, topic: str, now: float) -> str:
    state, message = subscriber.state(topic, now), subscriber.current(topic, now)
    if state == "ok" and message:
        return f"{message['mean'][-1] if 'mean' in message else message['value']:.3g}"
    return "exceeded, and no news since" if state == "exceeded" and not message else state


def main(host: str, port: str = "1883") -> None:
    inbox: SimpleQueue[mqtt.MQTTMessage | None] = SimpleQueue()
    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set(os.environ.get("MQTT_USER"), os.environ.get("MQTT_PASSWORD"))
    if ca_file := os.environ.get("MQTT_CA_FILE"):
        client.tls_set(ca_file)

    def on_connect(
        _client: object, _data: object, _flags: object, reason: object, _: object
    ) -> None:
        print(f"connecting to {host}: {reason}", file=sys.stderr)
        client.subscribe([(each, 1) for each in FILTERS])

    client.on_connect = on_connect
    client.on_message = lambda _client, _data, message: inbox.put(message)
    client.on_disconnect = lambda *_: inbox.put(None)
    client.connect(host, int(port), keepalive=15)
    client.loop_start()

    subscriber = Subscriber()
    shown: dict[str, str] = {}
    while True:
        try:
            if heard := inbox.get(timeout=1):
                subscriber.hear(heard.topic, bytes(heard.payload), time.time(), heard.retain)
            else:
                subscriber.lose_broker()
        except Empty:
            pass  # look all the same: messages expire in silence
        except ValueError as error:
            print(f"{heard and heard.topic}: {error}", file=sys.stderr)
        verdicts = {topic: verdict(subscriber, topic, time.time()) for topic in subscriber.topics()}
        for topic in sorted(shown | verdicts):
            if shown.get(topic) != verdicts.get(topic):
                print(f"{topic}: {verdicts.get(topic, 'removed')}", flush=True)
        shown = verdicts


if __name__ == "__main__":
    main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else sys.exit(__doc__)
