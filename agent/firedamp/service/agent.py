"""The loop that joins the broker, the engine and the store.

One thread does all that a reading needs, so nothing here takes a lock, and a failure of the
network code ends the process. Whatever can block (connecting, committing, loading a model) has a
thread of its own, and reports through the mailbox.
"""

import time
from collections import deque
from math import inf
from select import select
from typing import Any

import orjson
from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from prometheus_client import Histogram

from firedamp.errors import UserError
from firedamp.events import LinkLost, Started
from firedamp.service.control import ControlReply, ControlRequest
from firedamp.service.load import Load
from firedamp.service.logs import about, log
from firedamp.service.mailbox import Mailbox
from firedamp.service.mqtt.acks import Acks
from firedamp.service.mqtt.alarm_queue import AlarmQueue
from firedamp.service.mqtt.backlog import Backlog
from firedamp.service.mqtt.link import Link, LinkHandler
from firedamp.service.mqtt.outbox import Outbox
from firedamp.service.mqtt.subscriptions import Subscriptions
from firedamp.service.orders import carry_out
from firedamp.service.recorder import Recorder
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from firedamp.service.snapshot import resume_uptime, take_snapshot
from firedamp.service.store.journal import Journal
from firedamp.service.store.records import WriteBatch
from firedamp.service.store.recovery import Recovered
from firedamp.service.store.writer import StoreWriter

BACKPRESSURE_FORECASTS, BACKPRESSURE_SECONDS = 100, 0.05
"""With more forecasts waiting, acks are delayed this long, so a burst slows to the sending rate."""
STOP_SECONDS = 5.0
CATCH_UP_COMMIT_SECONDS = 0.1
PACE_TOLERANCE = 0.1
"""The message rate is stored again once it has changed by this share."""


class Agent(LinkHandler):
    def __init__(
        self,
        setup: AgentSetup,
        recovered: Recovered,
        model_copies: LastGoodModels,
        mailbox: Mailbox,
    ) -> None:
        settings, last_run = setup.settings, recovered.snapshot or {}
        self.uptime = uptime = resume_uptime(recovered)
        self._mailbox = mailbox
        writer = StoreWriter(settings.state_dir, settings.store, settings.trial)
        self.journal = Journal(writer, uptime, mailbox, self._add_state)
        # A trial has a session of its own, so that neither kind gets the other's queued readings.
        client_id = (
            settings.mqtt.client_id or f"firedamp-{settings.gateway}" + "-trial" * settings.trial
        )
        self.link = Link(settings.mqtt, client_id, self, mailbox, uptime.now)
        changes = AlarmQueue(self.journal, recovered.outbox)
        self.outbox = Outbox(settings.gateway, settings.topic_prefix, self.link, changes)
        self.recorder = Recorder(setup, recovered, model_copies, self.journal, self.outbox)
        self.backlog, self._stored_pace = Backlog(recovered.pace), recovered.pace
        self.subscriptions = Subscriptions(
            self.link, self.backlog, self.outbox, last_run.get("filters", ())
        )
        self.handling = Histogram(
            "firedamp_handling_seconds",
            "Time to handle a message, with the forecasts that it brings.",
            buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
            registry=None,
        )
        self._acks = Acks(self.journal)
        self._load = Load(settings.mqtt.shed_after, uptime.now())
        self._replies: deque[tuple[int, ControlReply]] = deque()
        self._hold_acks_until = inf
        self._stopping = self._caught_up = False
        self._stored_revision: int | None = None
        self._stored_minute = 0.0
        self._topics = set(last_run.get("topics", ()))
        """All that it retains on the broker."""
        self._follow_setup()
        self.recorder.record(Started(*uptime.moment(), uptime.same_boot))

    def turn(self, deadline: float) -> None:
        """Wait for something to do, at most until the deadline, and do it."""
        link, journal, outbox, recorder = self.link, self.journal, self.outbox, self.recorder
        if not self._stopping:
            timers = recorder.due, link.due, self.subscriptions.due, outbox.repeat_due
            deadline = min(deadline, *timers)
        sending = outbox.changes.due, outbox.gather_until, self._hold_acks_until
        self._wait(min(deadline, journal.due, *sending))
        now, wall = self.uptime.moment()
        if not self._stopping:
            self._run_timers(now, wall)
        journal.follow_date(now, wall)
        if now >= journal.due:
            journal.step(now)
        outbox.send(now, wall)
        hold, self._hold_acks_until = min(self._hold_acks_until, now + BACKPRESSURE_SECONDS), inf
        if self._acks.ready() and link.client:
            if len(outbox.forecasts) > BACKPRESSURE_FORECASTS and now < hold:
                self._hold_acks_until = hold
            else:
                self._acks.send(link.client, now)
        while self._replies and self._replies[0][0] <= journal.settled:
            self._replies.popleft()[1].set_result({"stored": not journal.trouble})
        link.settle()

    def stop(self) -> None:
        """Store and send what is waiting, within `STOP_SECONDS`, and publish `offline`."""
        journal, link, self._stopping = self.journal, self.link, True
        deadline, ticket = self.uptime.now() + STOP_SECONDS, journal.ticket
        journal.finish()
        self.outbox.check_readings(self.uptime.now(), last=True)
        self.outbox.queue_status("offline")
        while self.uptime.now() < deadline and not (
            journal.ticket > ticket
            and journal.idle
            and (not link.connected or (self.outbox.empty and not self._acks))
        ):
            self.turn(deadline)
        if self.outbox.empty:  # otherwise the broker must publish the last will
            link.close()
        journal.commit_by(-inf)  # what the broker has taken need not be sent again
        while self.uptime.now() < deadline and (not journal.idle or journal.due == -inf):
            self.turn(deadline if not journal.idle else -inf)
        if journal.idle:
            journal.writer.close()

    def adopt(self, setup: AgentSetup) -> None:
        decoder = self.recorder.decoder
        self.recorder.adopt(setup, *self.uptime.moment())
        self._follow_setup()
        self.outbox.repeat_now(self.uptime.now())
        self._caught_up &= decoder is self.recorder.decoder

    def apply_request(self, request: ControlRequest, reply: ControlReply) -> None:
        now, wall = self.uptime.moment()
        try:
            carry_out(request, self.recorder, now, wall)
        except UserError as error:
            reply.set_result({"error": str(error)})
        else:
            self._replies.append((self.journal.ticket, reply))
            self.journal.commit_by(now)

    def will(self) -> tuple[str, bytes]:
        return self.outbox.will(self.uptime.wall())

    def on_up(self, resumed: bool) -> None:
        self.backlog.connect(resumed, now := self.uptime.now())
        self.subscriptions.start(now)
        self.outbox.start(now)

    def on_down(self) -> None:
        self.subscriptions.stop()
        self.outbox.stop()
        self._acks.forget()
        self.backlog.disconnect(self.uptime.now())
        self._caught_up = False
        self.recorder.decoder.session.disconnect()
        self.recorder.record(LinkLost(*self.uptime.moment()))

    def on_published(self, mid: int, refusal: str | None) -> None:
        self.outbox.acknowledged(mid, refusal, self.uptime.now())

    def on_subscribed(self, mid: int, reasons: list[ReasonCode]) -> None:
        self.subscriptions.answered(mid, reasons)

    def on_message(self, message: MQTTMessage) -> None:
        if self._stopping and message.qos:
            return  # unacknowledged, so the next run gets it
        started, now, wall = time.perf_counter(), self.uptime.now(), self.uptime.wall()
        subscriptions, recorder, backlog = self.subscriptions, self.recorder, self.backlog
        try:
            if (topic := message.topic) == subscriptions.marker_topic:
                subscriptions.on_marker(bytes(message.payload))
                self._follow_load()  # so that the newest forecasts are made before any is sent
            else:
                backlog.count_message()
                if not backlog.awaiting_marker:
                    self.outbox.go_live()
                stored = bool(message.retain or message.dup or backlog.doubtful)
                recorder.receive(topic, bytes(message.payload), now, wall, stored, message.retain)
                if recorder.decoder.session.revision != self._stored_revision:
                    self.journal.commit_by(now)  # no broker sends a birth again
                self._send_requests()
                self.handling.observe(time.perf_counter() - started)
        except Exception as error:
            recorder.errors += 1
            log.exception("a message could not be handled", extra=about(type(error).__name__))
        if message.qos:
            self._acks.add(message.mid, now, message.qos)
            if backlog.doubtful:  # prompt acks let the broker show whether its queue is empty
                self.journal.commit_by(now + CATCH_UP_COMMIT_SECONDS)

    def _send_requests(self) -> None:
        for request in self.recorder.decoder.session.requests():
            if self.link.client and self.link.fits(*request):
                self.link.client.publish(*request)

    def _wait(self, deadline: float) -> None:
        client, mailbox = self.link.client, self._mailbox
        socket = client.socket() if client else None
        buffered = bool(client and client.unread)
        before = self.uptime.now()
        timeout = 0.0 if buffered or deadline <= before else deadline - before + 0.001
        readers: list[Any] = [mailbox, socket] if socket else [mailbox]
        writers = [socket] if client and socket and client.want_write() else []
        started = time.perf_counter()
        readable, writable, _ = select(readers, writers, (), timeout)
        waited = time.perf_counter() - started
        if self.link.connected and not self._acks.overdue(before + waited):
            self.backlog.waited(waited, before + waited)
        self._load.waited(waited, before + waited)
        self._follow_load()
        if client and writable:
            client.loop_write()
        if buffered or socket in readable:
            self.link.read()
        if mailbox in readable:
            mailbox.deliver()

    def _follow_load(self) -> None:
        if (shedding := self._load.sheds(self.backlog.queued)) != self.recorder.shedding:
            self.recorder.shed(shedding, *self.uptime.moment())

    def _run_timers(self, now: float, wall: float) -> None:
        subscriptions, recorder = self.subscriptions, self.recorder
        if now >= self.link.due:
            self.link.step(now)
            self.link.settle()
        if now >= subscriptions.due:
            subscriptions.step(now)
        if not self._caught_up and subscriptions.live:
            self._caught_up = True
            recorder.catch_up(now)
        if now >= recorder.due:
            recorder.tick(now, wall, listening=not self.backlog.doubtful)
            self._send_requests()
        if now >= self.outbox.repeat_due:
            self.outbox.repeat(recorder.engine.current(wall), now)
        if not self.backlog.awaiting_marker:  # a forecast is dated, so it need not wait for more
            self.outbox.go_live()
        if now >= self.outbox.readings.due:
            self.outbox.check_readings(now)

    def _follow_setup(self) -> None:
        engine, readings = self.recorder.engine, self.outbox.readings
        readings.follow(engine.sensors, self.uptime.now())
        engine.observer, readings.mixture = readings.add, engine.mixture
        self.subscriptions.follow(self.recorder.decoder.filters)
        earlier, self._topics = self._topics, self.outbox.retained_topics(engine)
        for topic in sorted(earlier - self._topics):
            self.outbox.clear(topic, *self.uptime.moment())

    def _add_state(self, batch: WriteBatch, snapshot: bool) -> None:
        recorder, states = self.recorder, {}
        try:
            if snapshot:
                states["snapshot"] = take_snapshot(
                    recorder.engine,
                    recorder.setup,
                    self.uptime,
                    shedding=recorder.shedding,
                    topics=sorted(self._topics),
                    filters=sorted(self.subscriptions.held),
                )
            if snapshot or recorder.decoder.session.revision != self._stored_revision:
                self._stored_revision = recorder.decoder.session.revision
                states["decoder"] = orjson.dumps(recorder.decoder.dump())
            batch.states = states
        except Exception:  # the log alone still leads from the last snapshot to the present
            recorder.errors += 1
            log.exception("the state could not be saved", extra=about("state"))
        minute, minutes = batch.moment.wall // 60, self.outbox.readings.minutes
        if minutes and (snapshot or minute != self._stored_minute):
            batch.minutes = orjson.dumps({name: [*minutes[name].values()] for name in minutes})
            self._stored_minute = minute
            minutes.clear()
        pace = self.backlog.pace(batch.moment.now)
        if abs(pace - self._stored_pace) > PACE_TOLERANCE * (self._stored_pace + 1) or snapshot:
            batch.states["pace"], self._stored_pace = orjson.dumps(pace), pace
        if not self.journal.whole:
            batch.outbox = list(self.outbox.changes.undelivered.values())
