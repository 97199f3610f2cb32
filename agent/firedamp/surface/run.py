"""Start `watch`, and run it until SIGTERM or SIGINT."""

import gc
import signal
import threading
from contextlib import closing
from pathlib import Path

from firedamp import __version__
from firedamp.config.service import HttpConfig, MqttConfig
from firedamp.service.logs import log, start_logging
from firedamp.service.memory import keep_heap_small
from firedamp.surface.access import Access
from firedamp.surface.desk import Desk
from firedamp.surface.listener import Listener
from firedamp.surface.routes import start_http


def serve(
    mqtt: MqttConfig,
    http: HttpConfig,
    access: Access,
    folder: Path,
    timezone: str | None,
    max_bytes: int,
) -> None:
    keep_heap_small()
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        # From a thread, since a handler that finds the event's lock taken would wait for ever.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    start_logging()
    with closing(Desk(folder, timezone, max_bytes)) as desk:
        listener = Listener(mqtt, desk)
        with closing(start_http(http, desk, access)):
            log.info("firedamp %s shows the mine at http://%s/", __version__, http.listen)
            if access.operators == "none":
                log.warning("nobody can acknowledge an alarm without --operator-password-file")
            gc.freeze()  # or each full collection would walk every imported module
            listener.run(stop)
    log.info("stopped")
