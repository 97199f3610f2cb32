"""The floor for any agent in Python: a bare paho client that sends each message back at QoS 1."""

import socket
import sys

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if sys.argv[2] == "5" else MQTTv311)
client.on_socket_open = lambda _client, _data, opened: opened.setsockopt(  # type: ignore[attr-defined]
    socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
)
client.on_connect = lambda *_: client.subscribe("mine/#", qos=1)  # type: ignore[assignment]
client.on_subscribe = lambda *_: print("ready", flush=True)
client.on_message = lambda _client, _data, message: client.publish(  # type: ignore[assignment]
    "firedamp/echo/forecast/" + message.topic.removeprefix("mine/"), message.payload, qos=1
)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
