"""Check the agent's health from outside its loop, so that a loop which hangs is noticed."""

from contextlib import closing

from firedamp.engine.view import look
from firedamp.errors import UserError
from firedamp.messages import Condition, Payload
from firedamp.service.agent import Agent
from firedamp.service.reload.reloader import Reloader
from firedamp.service.reminders import problems_of
from firedamp.service.store.reader import FILE_NAME, STORE_ERRORS, Past, StoreReader
from firedamp.service.web.report import HealthReport, StoreState
from firedamp.text import printable

STALL_SECONDS = 10.0
MAX_PROBLEMS = 20
"""In a status message."""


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
        try:
            with closing(StoreReader(agent.recorder.setup.settings.state_dir / FILE_NAME)) as store:
                minutes, alarms = store.past(sensor, agent.uptime.now() - seconds)
        except STORE_ERRORS as error:
            raise UserError(f"the store cannot be read ({error})") from None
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
        agent, now = self._agent, self._agent.uptime.now()
        journal, outbox, writer = agent.journal, agent.outbox, agent.journal.writer
        stalled = now - self.heartbeat
        unhealthy = [f"the engine has stalled for {stalled:.0f} s"] * (stalled > STALL_SECONDS)
        store: StoreState = "failing" if journal.trouble else "replaced" if writer.damaged else "ok"
        settings = agent.recorder.setup.settings
        return HealthReport(
            gateway=settings.gateway,
            timezone=settings.timezone,
            trial=settings.trial,
            connected=agent.link.connected,
            unhealthy=unhealthy,
            unready=unhealthy + self.unready(),
            degraded=self._degraded(),
            connections=agent.link.connections,
            messages_received=sum(agent.latencies.counts),
            messages_published=agent.link.published,
            publishes_refused=outbox.refusals,
            handler_errors=agent.recorder.errors,
            queues={
                "alarms": len(outbox.changes.undelivered),
                "forecasts": len(outbox.forecasts),
                "store": len(journal.batch.entries),
            },
            dropped={
                "alarms": outbox.changes.dropped,
                "forecasts": outbox.dropped,
                "store": journal.dropped,
            },
            overloaded=agent.recorder.shedding,
            store_state=store,
            store_size_bytes=writer.size_bytes,
            store_commits=journal.commits,
            store_failures=journal.failures,
            reloads=dict(self._reloader.accepted),
            reloads_refused=dict(self._reloader.refused),
            refused_files=self._reloader.refused_files(),
            latency_counts=tuple(agent.latencies.counts),
            latency_sum_seconds=agent.latencies.sum_seconds,
        )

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
