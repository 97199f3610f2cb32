"""Check the agent's health from outside its loop, so that a loop which hangs is noticed."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from prometheus_client import Metric

from firedamp import __version__
from firedamp.engine.view import look
from firedamp.messages import Condition, Payload
from firedamp.service.agent import Agent
from firedamp.service.reload.reloader import Reloader
from firedamp.service.reminders import problems_of
from firedamp.service.store.reader import FILE_NAME, Past, StoreReader
from firedamp.service.web.samples import metric, one_of, singles
from firedamp.text import printable

STALL_SECONDS = 10.0
MAX_PROBLEMS = 20
"""In a status message."""


class HealthReport(NamedTuple):
    gateway: str
    timezone: str | None
    trial: bool
    connected: bool
    unhealthy: list[str]
    """Why /healthz fails. A restart may cure these."""
    unready: list[str]
    """Why /readyz fails. It includes `unhealthy`."""
    degraded: list[str]
    """What is wrong although alarms and forecasts go on. Both checks pass, and say it."""


class Health:
    """Any thread may ask. It only reads, and copies each container in one step."""

    def __init__(self, agent: Agent, reloader: Reloader) -> None:
        self._agent, self._reloader = agent, reloader
        self.heartbeat = agent.uptime.now()
        """When the loop last came round."""
        self.startup_problems: list[str] = []

    def look(self, report: HealthReport) -> list[Payload]:
        engine, uptime = self._agent.recorder.engine, self._agent.uptime
        stalled = bool(report.unhealthy)
        return look(engine, uptime.now(), uptime.wall(), linked=report.connected, stalled=stalled)

    def past(self, sensor: str, seconds: float) -> Past:
        agent = self._agent
        unstored = list(agent.outbox.readings.minutes.get(sensor, {}).values())
        with closing(StoreReader(agent.recorder.setup.settings.state_dir / FILE_NAME)) as store:
            minutes, alarms = store.past(sensor, agent.uptime.now() - seconds)
        return minutes + unstored, alarms

    def unready(self) -> list[str]:
        agent = self._agent
        link, subscriptions = agent.link, agent.subscriptions
        reasons = [*subscriptions.refused.copy().values(), *agent.outbox.refused.copy().values()]
        if not link.connected:
            reasons = [link.trouble]
        elif not (subscriptions.live and agent.outbox.accepted):
            reasons = reasons or ["catching up with the broker"]
        return reasons + [
            f"the model of {channel.name} fails"
            for channel in agent.recorder.engine.channels
            if (message := channel.message) and message.status == "failed"
        ]

    def condition(self) -> Condition:
        """For the status. It has no problem's `detail`, which may change with every reading."""
        recorder, unready = self._agent.recorder, self.unready()
        problems = [f"not ready: {reason}" for reason in unready] + self._degraded()
        problems += [
            f"{subject}: {problem.reason}; see {problem.key}"
            for subject, problem in problems_of(recorder.engine).items()
            if problem.key
        ]
        if (more := len(problems) - MAX_PROBLEMS) > 0:
            problems[MAX_PROBLEMS:] = [f"and {more} more"]
        return Condition(
            config=recorder.setup.checksum,
            models={name: c.forecaster.model_id for name, c in recorder.engine.forecasts.items()},
            problems=[printable(problem) for problem in problems],
            refused_files=self._reloader.refused_files(),
            ready=not unready,
            timezone=recorder.setup.settings.timezone,
            trial=recorder.setup.settings.trial,
        )

    def report(self) -> HealthReport:
        agent, settings = self._agent, self._agent.recorder.setup.settings
        stalled = agent.uptime.now() - self.heartbeat
        unhealthy = [f"the engine has stalled for {stalled:.0f} s"] * (stalled > STALL_SECONDS)
        return HealthReport(
            *(settings.gateway, settings.timezone, settings.trial, agent.link.connected),
            *(unhealthy, unhealthy + self.unready(), self._degraded()),
        )

    # fmt: off
    def metrics(self, report: HealthReport) -> Iterator[Metric]:
        """Those of the service itself. Counts run from the process's start."""
        agent, reloader, writer = self._agent, self._reloader, self._agent.journal.writer
        link, journal, outbox = agent.link, agent.journal, agent.outbox
        [handling] = agent.handling.collect()
        *buckets, count, total, _created = handling.samples
        handling.samples = [*buckets, count, total]
        yield handling
        yield metric("agent_info", "Always 1. The gateway's name and the agent's version.",
            [({"gateway": report.gateway, "version": __version__}, 1)])
        yield from singles(
            ("trial", "1 if the agent is fed replays, and no live mine.", report.trial),
            ("healthy", "1 while /healthz passes.", not report.unhealthy),
            ("ready", "1 while /readyz passes.", not report.unready),
            ("degraded", "1 while something is wrong although alarms go on.",
                bool(report.degraded)),
            ("overloaded", "1 while forecasts are being shed.", agent.recorder.shedding),
            ("errors_total", "Bugs that were caught and logged.", agent.recorder.errors),
            ("mqtt_connected", "1 while connected to the broker.", report.connected),
            ("mqtt_connections_total", "Times that the broker accepted the agent.",
                link.connections),
            ("mqtt_received_total", "Messages from the broker.", count.value),
            ("mqtt_published_total", "Messages to the broker.", link.published),
            ("mqtt_refused_total", "Messages that the broker refused.", outbox.refusals),
            ("store_size_bytes", "The store's size on disk.", writer.size_bytes),
            ("store_commits_total", "Writes to the store.", journal.commits),
            ("store_failures_total", "Writes to the store that failed.", journal.failures))
        store = "failing" if journal.trouble else "replaced" if writer.damaged else "ok"
        yield one_of("store_state", [({}, {"state": store})], "state",
            Literal["ok", "replaced", "failing"])
        waiting = {"alarms": len(outbox.changes.undelivered), "forecasts": len(outbox.forecasts),
            "store": len(journal.batch.entries)}
        dropped = {"alarms": outbox.changes.dropped, "forecasts": outbox.dropped,
            "store": journal.dropped}
        for name, meaning, label, counts in (
            ("queue_entries", "Entries waiting for the broker or the disk.", "queue", waiting),
            ("queue_dropped_total", "Entries that a queue gave up.", "queue", dropped),
            ("reloads_total", "Changed configs and models that were taken.", "kind",
                reloader.accepted),
            ("reloads_refused_total", "Those that were refused.", "kind", reloader.refused),
            ("refused_files", "Files in whose place the last good one runs.", "kind",
                reloader.refused_files()),
        ):
            yield metric(name, meaning, (({label: key}, n) for key, n in counts.items()))
    # fmt: on

    def _degraded(self) -> list[str]:
        agent, now = self._agent, self._agent.uptime.now()
        journal, writer = agent.journal, agent.journal.writer
        degraded = [
            journal.trouble and f"the store fails ({journal.trouble})",
            writer.pruning_trouble,
            *(f"a damaged store was set aside as {path.name}" for path in writer.damaged[-3:]),
            "overloaded: forecasts are being shed" if agent.recorder.shedding else None,
            agent.link.instability(now),
            *agent.subscriptions.downgraded.copy().values(),
            *self._reloader.troubles(),
            *self.startup_problems,
        ]
        return list(filter(None, degraded))
