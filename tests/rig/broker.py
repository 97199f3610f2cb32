"""A real Mosquitto, and a client that keeps what it hears."""

import getpass
import json
import socket
import subprocess
import threading

import paho.mqtt.client as mqtt

from rig.needs import tool
from rig.waiting import free_port, listening, wait_for


class Mosquitto:
    """`settings` are lines of mosquitto.conf, which come after the defaults and so win."""

    def __init__(self, folder, settings="", persistent=False):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._clients = []
        folder.mkdir(parents=True, exist_ok=True)
        self.config = folder / "mosquitto.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            "set_tcp_nodelay true\nmax_queued_messages 1000000\n"
            f"persistence {str(persistent).lower()}\npersistence_location {folder}/\n{settings}\n"
        )

    def start(self):
        with (self.folder / "mosquitto.log").open("a") as log:
            self.process = subprocess.Popen([tool("mosquitto"), "-c", self.config], stderr=log)
        wait_for(lambda: listening(self.port), what="Mosquitto")

    def stop(self, kill=False):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    def client(self, *filters, **options):
        self._clients.append(Client(self.port, *filters, **options))
        return self._clients[-1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.stop()


class Client:
    """Publishes and subscribes at QoS 1. With a `session` name it misses nothing while away."""

    def __init__(self, port, *filters, session="", login=None):
        self.messages = []
        ready = threading.Event()
        self.paho = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2, client_id=session, clean_session=not session
        )
        if login:
            self.paho.username_pw_set(*login)

        def on_connect(client, *_):
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.subscribe([(each, 1) for each in filters]) if filters else ready.set()

        self.paho.on_connect = on_connect
        self.paho.on_subscribe = lambda *_: ready.set()
        self.paho.on_message = lambda _client, _data, message: self.messages.append(message)
        self.paho.reconnect_delay_set(1, 1)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        wait_for(ready.is_set, what="the test client to connect")

    def publish(self, topic, payload, retain=False, wait=True):
        body = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        sent = self.paho.publish(topic, body, qos=1, retain=retain)
        if wait:
            sent.wait_for_publish(60)
        return sent

    def payloads(self, topic_end):
        """The JSON heard so far on topics with this ending, oldest first."""
        heard = list(self.messages)
        return [json.loads(m.payload) for m in heard if m.topic.endswith(topic_end) and m.payload]

    def wait_for(self, topic_end, seconds=60, **fields):
        """Wait until the newest message on such a topic has these fields, and return it."""

        def newest():
            heard = self.payloads(topic_end)
            return heard and fields.items() <= heard[-1].items() and heard[-1]

        return wait_for(newest, seconds, f"{fields} on {topic_end}")

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
