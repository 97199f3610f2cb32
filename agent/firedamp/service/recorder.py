"""The engine with its journal: each event is stored, and each message is published or logged."""

from collections.abc import Callable

import orjson

from firedamp.decode import Decoder
from firedamp.engine.core import AnyChannel, Engine
from firedamp.errors import UserError, did_you_mean
from firedamp.events import (
    ClockReset,
    Event,
    LinkLost,
    Maintenance,
    Overload,
    Reading,
    Rejection,
    Reset,
    Tick,
)
from firedamp.messages import Alarm, Notice, Published, topic_of
from firedamp.service.control import ControlRequest
from firedamp.service.logs import ALWAYS, about, log
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from firedamp.service.reminders import Reminders
from firedamp.service.snapshot import handle, resume_engine, take_snapshot
from firedamp.service.store.journal import SNAPSHOT_ENTRIES, Journal
from firedamp.service.store.records import Remark
from firedamp.service.store.recovery import Recovered
from firedamp.service.uptime import Uptime

NOTICES_A_PERIOD = 5
ENTRIES_A_CHANNEL = 200
"""Snapshots grow with the number of forecasts, so the log between them may too."""


class Recorder:
    def __init__(
        self,
        setup: AgentSetup,
        recovered: Recovered,
        model_copies: LastGoodModels,
        journal: Journal,
        publish: Callable[[Published, float, float], None],
    ) -> None:
        self.setup, self._journal, self._publish = setup, journal, publish
        self.engine = resume_engine(recovered, setup, model_copies)
        self.decoder = Decoder(setup.settings.sensors)
        self.shedding = False
        self.errors = 0
        self._reminders = Reminders()
        self._stored_revision: int | None = None
        try:
            self.decoder.restore(recovered.decoder or {})
        except Exception as error:
            log.error("the decoder starts afresh: its state does not fit (%r)", error)
            self.decoder = Decoder(setup.settings.sensors)
        for sensor in self.engine.sensors.values():  # the replay is not this process's work
            sensor.readings = 0
            sensor.rejected.clear()
        for channel in self.channels():
            channel.published = channel.shed = channel.failures = channel.imputed_slots = 0
        self._tune_journal()

    def receive(
        self,
        topic: str,
        payload: bytes,
        now: float,
        wall: float,
        stored: bool,
        retained: bool = False,
    ) -> None:
        for event in self.decoder.decode(topic, payload, now, wall, stored, retained):
            if isinstance(event, Reading):
                self._read(event)
                continue
            sensor, reason = event.sensor, event.reason
            what = "stale" if isinstance(event, LinkLost) else "rejected"
            sent = f" (it sent {event.sent})" if isinstance(event, Rejection) and event.sent else ""
            log.warning(
                "%s: %s on %s: %s%s", sensor, what, topic, reason, sent, extra=about(sensor, reason)
            )
            self.record(event)
        if self.decoder.revision != self._stored_revision:  # no broker sends a birth again
            self._journal.commit_by(now)

    def lose_link(self, now: float, wall: float) -> None:
        self.decoder.disconnect()
        self.record(LinkLost(now, wall))

    def catch_up(self, now: float) -> None:
        """The subscriptions stand, and the broker's backlog has been worked through."""
        self.decoder.connect(now, self._max_silence())

    @property
    def due(self) -> float:
        """No `tick` before this time does anything."""
        return min(self.engine.due, self.decoder.due, self._reminders.due)

    def tick(self, now: float, wall: float, listening: bool) -> None:
        if now >= self.decoder.due:
            for event in self.decoder.tick(now, wall):
                self.record(event)
        if now >= self.engine.due:
            self.record(Tick(now, wall, listening))
        if now >= self._reminders.due:
            self._reminders.check(self.engine, now)

    def record(self, event: Event) -> None:
        self._handle(event)
        if not isinstance(event, Rejection) or event.fault:  # the others are only counted
            self._journal.record(event)

    def shed(self, shedding: bool, now: float, wall: float) -> None:
        self.shedding = shedding
        self.record(Overload(now, wall, shedding))
        log.warning("overloaded: shedding forecasts" if shedding else "no longer overloaded")

    def apply_request(self, request: ControlRequest, now: float, wall: float) -> None:
        """Raises a `UserError` for a request that cannot be carried out."""
        match request:
            case {"maintain": str(name), "seconds": int(seconds) | float(seconds)}:
                _require("sensor", name, list(self.engine.sensors))
                self.record(Maintenance(now, wall, name, seconds))
                log.info("%s: maintenance %s", name, f"for {seconds:g} s" if seconds else "ended")
            case {"reset": str(name)}:
                _require("forecast", name, list(self.engine.forecasts))
                self.record(Reset(now, wall, name))
                log.info("%s: reset; it has forgotten what it learned", name)
            case {"clock": str(name)}:
                _require("sensor", name, list(self.setup.settings.sensors))
                self.record(ClockReset(now, wall, name))
                log.info("%s: its clock is forgotten, and is learned anew", name)
            case _:
                raise UserError("the running agent does not know this order")

    def adopt(self, setup: AgentSetup, now: float, wall: float) -> None:
        """Go on under another config or other models, between two events."""
        old, decoder = self.setup, self.decoder
        max_silence = self._max_silence()
        self.engine = Engine(setup.settings, setup.models, previous=self.engine)
        if (setup.settings.sensors, self._max_silence()) != (old.settings.sensors, max_silence):
            decoder = Decoder(setup.settings.sensors)
            decoder.succeed(self.decoder)
        self.setup, self.decoder = setup, decoder
        self._tune_journal()
        self._journal.snapshot()
        self.record(Overload(now, wall, self.shedding))
        if setup.settings is not old.settings:
            log.info("reloaded the config")
        for key, model in setup.models.items():
            if setup.digests[key] != old.digests.get(key):
                log.info("%s: now running model %s", key, model.id)

    def channels(self) -> list[AnyChannel]:
        engine = self.engine
        return [*engine.forecasts.values(), *engine.estimates.values()]

    def topics(self) -> set[str]:
        """All that it retains on the broker."""
        engine = self.engine
        topics = [topic_of("forecast", name) for name in engine.forecasts]
        topics += [topic_of("estimate", name) for name in engine.estimates]
        topics += [topic_of("reading", name) for name in engine.sensors]
        for name, sensor in engine.sensors.items():
            topics += [topic_of("alarm", name, limit.name) for limit in sensor.limits]
        return {self.setup.settings.topic_prefix + topic for topic in ("status", *topics)}

    def states(self, uptime: Uptime, filters: list[str] | None) -> dict[str, bytes]:
        """For the next commit: the decoder's if it changed, and with `filters` a snapshot."""
        states = {}
        if filters is not None:
            more = {"shedding": self.shedding, "topics": sorted(self.topics()), "filters": filters}
            states["snapshot"] = take_snapshot(self.engine, self.setup, uptime, **more)
        if states or self.decoder.revision != self._stored_revision:
            self._stored_revision = self.decoder.revision
            states["decoder"] = orjson.dumps(self.decoder.dump())
        return states

    def _max_silence(self) -> dict[str, float]:
        return {name: sensor.plan.silences[0] for name, sensor in self.engine.sensors.items()}

    def _tune_journal(self) -> None:
        channels = len(self.channels())
        self._journal.snapshot_entries = max(SNAPSHOT_ENTRIES, ENTRIES_A_CHANNEL * channels)
        self._journal.writer.limits = self.setup.settings.store

    def _read(self, reading: Reading) -> None:
        """The sensor's own counts show what the engine made of the reading."""
        sensor = self.engine.sensors[reading.sensor]
        taken, repeats = sensor.readings, sensor.rejected.get("repeat")
        held = [limit for limit in sensor.limits if limit.hold.active and not limit.exceeded]
        self._handle(reading)
        if held and any(limit.exceeded for limit in held):  # no message is due to store it
            self._journal.commit_by(reading.now)
        remark = Remark.NONE
        if sensor.readings == taken:
            repeat = sensor.rejected.get("repeat") != repeats
            remark = Remark.REPEAT if repeat else Remark.OUT_OF_RANGE
        elif reading.calibrating:
            remark = Remark.CALIBRATING
        elif sensor.in_maintenance(reading.now):
            remark = Remark.MAINTENANCE
        elif reading.stored and reading.time is None:
            remark = Remark.UNDATED
        elif self.setup.settings.sensors[reading.sensor].rebirth:
            self.decoder.judged(reading.sensor, not sensor.trouble, reading.now)
        self._journal.record(reading, remark)

    def _handle(self, event: Event) -> None:
        for message in handle(self.engine, event):
            if not isinstance(message, Notice):
                self._publish(message, event.now, event.wall)
                if isinstance(message, Alarm) and message.reason != "no reading yet":
                    # The flood bound limits these, and a flood is when the log is most needed.
                    log.info("%s", _describe(message), extra=ALWAYS)
            elif message.error:
                self.errors += 1
                kind = type(message.error).__name__
                log.error("%s", message.text, exc_info=message.error, extra=about(kind))
            else:
                # Many sensors may be in trouble at once, and none must crowd out another.
                subject = message.text.partition(": ")[0]
                log.warning("%s", message.text, extra=about(subject, lines=NOTICES_A_PERIOD))


def _describe(alarm: Alarm) -> str:
    facts = [
        None if alarm.value is None else str(alarm.value),
        alarm.why,
        alarm.reason,
        alarm.detail,
        alarm.key and f"see {alarm.key}",
        "a late reading" if alarm.late else None,
        "calibration" if alarm.maintenance else None,
        f"held; crossings meanwhile: {alarm.crossings}" if alarm.held else None,
    ]
    return f"{alarm.sensor}/{alarm.limit}: {alarm.state} ({'; '.join(filter(None, facts))})"


def _require(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise UserError(f"the running agent has no {kind} {name!r}{did_you_mean(name, known)}")
