"""A stretch of cable between the agent and its broker, which a test can cut."""

import socket
import threading
from contextlib import suppress

from rig.waiting import free_port

_REFUSE_VERSION = b"\x20\x02\x00\x01"  # the CONNACK of a 3.1.1 broker to a newer client


class Relay:
    """With `old`, it stands for a broker that knows no MQTT 5: "refuses" it or "hangs up"."""

    def __init__(self, broker, old=None, rewrite=(b"", b"")):
        self._target, self._old, self._open = broker.port, old, []
        self._rewrite = rewrite
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.up = True
        self.swallowing = set()
        """The ways, "up" to the broker and "down", that are dead with neither end being told."""
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.up, self.swallowing = False, set()
        while self._open:
            with self._open.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._join, args=[near], daemon=True).start()

    def _join(self, near):
        hello = near.recv(4096)
        if not self.up or (self._old and b"MQTT\x05" in hello):
            with near:
                near.sendall(_REFUSE_VERSION * (self._old == "refuses"))
            return
        far = socket.create_connection(("127.0.0.1", self._target))
        self._open += near, far
        far.sendall(hello)
        threading.Thread(target=self._carry, args=[far, near, "down"], daemon=True).start()
        self._carry(near, far, "up")

    def _carry(self, source, sink, way):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if way not in self.swallowing:
                    sink.sendall(data.replace(*self._rewrite))
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
