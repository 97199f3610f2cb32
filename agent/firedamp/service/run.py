"""Start the agent, and run its loop until SIGTERM or SIGINT."""

import gc
import signal
import threading
from contextlib import closing
from pathlib import Path

from firedamp import __version__
from firedamp.service.agent import STOP_SECONDS, Agent
from firedamp.service.control import serve_requests
from firedamp.service.logs import log, start_logging
from firedamp.service.mailbox import Mailbox
from firedamp.service.memory import keep_heap_small
from firedamp.service.reload.reloader import Reloader
from firedamp.service.store.recovery import recover
from firedamp.service.systemd import Systemd
from firedamp.service.watchdog import Watchdog
from firedamp.service.web.health import Health
from firedamp.service.web.routes import start_http

HEARTBEAT_SECONDS = 1.0


def serve(config: Path) -> None:
    keep_heap_small()
    mailbox, stop, reload = Mailbox(), threading.Event(), threading.Event()
    signal.set_wakeup_fd(mailbox.wakeup_writer.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGHUP, lambda *_: mailbox.post(reload.set))
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: mailbox.post(stop.set))
    start_logging()
    watchdog = Watchdog()
    agent, reloader = _start(config, mailbox, reload)
    settings, health, systemd = reloader.setup.settings, Health(agent, reloader), Systemd()
    agent.outbox.condition = health.condition
    try:
        serve_requests(settings.state_dir, mailbox, agent.apply_request)
    except OSError as error:
        health.startup_problems.append(
            f"maintain and reset cannot reach the agent ({error.strerror})"
        )
        log.error("%s", health.startup_problems[-1])

    with closing(start_http(settings.http, health)):
        log.info(
            "firedamp %s runs %s (sensors: %d, forecasts: %d, estimates: %d) at http://%s/",
            *(__version__, settings.gateway, len(settings.sensors), len(settings.forecasts)),
            *(len(settings.estimates), settings.http.listen),
        )
        gc.unfreeze()
        gc.collect()
        gc.freeze()  # or each full collection would walk every imported module
        # Without waiting for the broker: systemd would kill an agent whose link is down.
        systemd.notify("READY=1")
        period = min(HEARTBEAT_SECONDS, systemd.feed_seconds, watchdog.feed_seconds)
        while not stop.is_set():
            health.heartbeat = agent.uptime.now()
            systemd.feed("; ".join(health.unready()) or "ready")
            watchdog.feed()
            agent.outbox.check_condition(health.heartbeat)
            next_heartbeat = health.heartbeat + period
            while not stop.is_set() and agent.uptime.now() < next_heartbeat:
                agent.turn(next_heartbeat)
        systemd.notify("STOPPING=1")
        watchdog.allow(STOP_SECONDS)
        agent.stop()
    log.info("stopped")


def _start(config: Path, mailbox: Mailbox, reload: threading.Event) -> tuple[Agent, Reloader]:
    """A function of its own, so that the snapshot is freed once the engine has taken it in."""
    reloader = Reloader(config, reload)
    recovered = recover(reloader.setup.settings.state_dir)
    agent = Agent(reloader.setup, recovered, reloader.model_copies, mailbox)
    reloader.start(
        mailbox, agent.adopt, list((recovered.snapshot or {}).get("models", {}).values())
    )
    return agent, reloader
