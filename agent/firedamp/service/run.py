"""`firedamp run`: start the agent, and keep its loop turning until told to stop."""

import argparse
import gc
import signal
import threading
from contextlib import closing
from pathlib import Path

from firedamp import __version__
from firedamp.service.agent import Agent
from firedamp.service.control import take_orders
from firedamp.service.health import Health
from firedamp.service.logs import log, start_logging
from firedamp.service.mailbox import Mailbox
from firedamp.service.memory import keep_heap_small
from firedamp.service.store.recovery import recover
from firedamp.service.systemd import Systemd
from firedamp.service.updates import Updates
from firedamp.service.web import start_http

BEAT_SECONDS = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    keep_heap_small()
    mailbox, stop, reload = Mailbox(), threading.Event(), threading.Event()
    signal.set_wakeup_fd(mailbox.bell.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGHUP, lambda *_: mailbox.post(reload.set))
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: mailbox.post(stop.set))
    start_logging()
    agent, updates = _start(arguments.config, mailbox, reload)
    settings, health, systemd = updates.setup.settings, Health(agent, updates), Systemd()
    try:
        take_orders(settings.state_dir, mailbox, agent.obey)
    except OSError as error:
        health.handicaps.append(f"maintain and reset cannot reach the agent ({error.strerror})")
        log.error("%s", health.handicaps[-1])

    with closing(start_http(settings.http.listen, health.look, health.vitals)):
        log.info(
            "firedamp %s runs %s (sensors: %d, forecasts: %d, estimates: %d) at http://%s/",
            *(__version__, settings.gateway, len(settings.sensors), len(settings.forecasts)),
            *(len(settings.estimates), settings.http.listen),
        )
        gc.collect()
        gc.freeze()  # or each full collection would walk every imported module
        # Without waiting for the broker: systemd would kill an agent whose link is down.
        systemd.notify("READY=1")
        while not stop.is_set():
            health.beat = agent.uptime.now()
            systemd.feed("; ".join(health.unready()) or "ready")
            next_beat = health.beat + min(BEAT_SECONDS, systemd.feed_seconds)
            while not stop.is_set() and agent.uptime.now() < next_beat:
                agent.turn(next_beat)
        systemd.notify("STOPPING=1")
        agent.stop()
    log.info("stopped")
    return 0


def _start(config: Path, mailbox: Mailbox, reload: threading.Event) -> tuple[Agent, Updates]:
    """A function of its own, so that the snapshot is freed once the engine has taken it in."""
    updates = Updates(config, reload)
    remains = recover(updates.setup.settings.state_dir)
    agent = Agent(updates.setup, remains, updates.shelf, mailbox)
    updates.start(mailbox, agent.adopt, list((remains.snapshot or {}).get("models", {}).values()))
    return agent, updates
