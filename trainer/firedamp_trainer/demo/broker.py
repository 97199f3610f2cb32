"""A broker inside the demo's own process, so that the demo needs nothing installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker

HOST = "127.0.0.1"
_ANYONE = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}


def free_port(wanted: int = 0) -> int:
    """The wanted one, or any other if that is taken."""
    try:
        probe = socket.create_server((HOST, wanted))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its URL. It avoids the usual port, so that no real client reads simulated gas."""
    address = f"{HOST}:{free_port()}"
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)  # it warns of every client that leaves
    loop = asyncio.new_event_loop()
    listeners = {"default": {"type": "tcp", "bind": address}}

    async def start() -> Broker:
        broker = Broker({"listeners": listeners, "plugins": _ANYONE})
        await broker.start()
        return broker

    broker = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    try:
        yield f"mqtt://{address}"
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
