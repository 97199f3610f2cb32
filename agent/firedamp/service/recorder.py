"""Give each event to the engine and to the journal, so that a replay meets the same events."""

from firedamp.decode import Decoder
from firedamp.engine.core import Engine
from firedamp.events import (
    Event,
    LinkLost,
    Overload,
    Reading,
    Rejection,
    Tick,
)
from firedamp.messages import Alarm, Notice, topic_of
from firedamp.service.logs import about, log
from firedamp.service.message_log import log_alarm, log_notice
from firedamp.service.mqtt.outbox import Outbox
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from firedamp.service.reminders import Reminders
from firedamp.service.snapshot import handle, resume_engine
from firedamp.service.store.journal import SNAPSHOT_ENTRIES, Journal
from firedamp.service.store.records import Remark
from firedamp.service.store.recovery import Recovered

ENTRIES_A_CHANNEL = 200
"""Snapshots grow with the number of forecasts, so the log between them may too."""
CLOCK_GAIN_SECONDS = 1.0
"""A reading that shows its clock to be so much further on than was known is stored at once."""


class Recorder:
    def __init__(
        self,
        setup: AgentSetup,
        recovered: Recovered,
        model_copies: LastGoodModels,
        journal: Journal,
        outbox: Outbox,
    ) -> None:
        self.setup, self._journal, self._outbox = setup, journal, outbox
        self.engine = resume_engine(recovered, setup, model_copies)
        self.decoder = Decoder(setup.settings.sensors)
        self.shedding = False
        self.errors = 0
        self._reminders = Reminders()
        try:
            self.decoder.restore(recovered.decoder or {})
        except Exception as error:
            log.error("the decoder starts afresh: its state does not fit (%r)", error)
            self.decoder = Decoder(setup.settings.sensors)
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

    def catch_up(self, now: float) -> None:
        """The subscriptions stand, and the broker's backlog has been worked through."""
        self.decoder.session.connect(now, self._max_silence())

    @property
    def due(self) -> float:
        """No `tick` before this time does anything."""
        return min(self.engine.due, self.decoder.session.due, self._reminders.due)

    def tick(self, now: float, wall: float, listening: bool) -> None:
        if now >= self.decoder.session.due:
            for event in self.decoder.session.tick(now, wall):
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

    def _max_silence(self) -> dict[str, float]:
        return {name: sensor.plan.silences[0] for name, sensor in self.engine.sensors.items()}

    def _tune_journal(self) -> None:
        channels = len(self.engine.channels)
        self._journal.snapshot_entries = max(SNAPSHOT_ENTRIES, ENTRIES_A_CHANNEL * channels)
        self._journal.writer.limits = self.setup.settings.store

    def _read(self, reading: Reading) -> None:
        """The sensor's own counts show what the engine made of the reading."""
        sensor = self.engine.sensors[reading.sensor]
        taken, repeats = sensor.readings, sensor.rejected.get("repeat")
        offset = sensor.clock.offset
        held = [limit for limit in sensor.limits if limit.hold.active and not limit.exceeded]
        self._handle(reading)
        for limit in held:
            if limit.exceeded:  # and no change is due, which would store it and tell of it
                self._journal.commit_by(reading.now)
                self._outbox.recount(topic_of("alarm", sensor.name, limit.name), reading.now)
        # A broker sends no part of a sample again at QoS 0, and no message as promptly as before.
        amid_sample = any(each.amid_sample for each in self.engine.users[sensor.name])
        if amid_sample or sensor.clock.offset > offset + CLOCK_GAIN_SECONDS:
            self._journal.commit_by(reading.now)
        remark = Remark.NONE
        if sensor.readings == taken:
            repeat = sensor.rejected.get("repeat") != repeats
            remark = Remark.REPEAT if repeat else Remark.OUT_OF_RANGE
        elif reading.calibrating:
            remark = Remark.CALIBRATING
        elif sensor.in_maintenance(reading.now):
            remark = Remark.MAINTENANCE
        elif reading.alarm_only:
            remark = Remark.SUSPECT if reading.suspect else Remark.UNDATED
        elif self.setup.settings.sensors[reading.sensor].rebirth:
            self.decoder.session.judged(reading.sensor, not sensor.trouble, reading.now)
        self._journal.record(reading, remark)

    def _handle(self, event: Event) -> None:
        for message in handle(self.engine, event):
            if isinstance(message, Notice):
                self.errors += bool(message.error)
                log_notice(message)
            else:
                self._outbox.put(message, event.now, event.wall)
                if isinstance(message, Alarm):
                    log_alarm(message)
