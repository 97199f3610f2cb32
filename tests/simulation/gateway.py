"""The machine that the real `Agent` runs on: its clocks, its power, its config and its `select`.

The world moves only while the agent waits in `select`, so everything happens in one thread.
"""

import logging
import shlex
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from firedamp.config.settings import Settings
from firedamp.messages import Alarm
from firedamp.service import agent, reminders, uptime
from firedamp.service.logs import log
from firedamp.service.mqtt import outbox, readings, subscriptions
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from simulation.disk import Disk, Journal
from simulation.link import Link
from simulation.timeline import EPOCH

BOOT_SECONDS = 1.0
MAX_BUSY_TURNS = 10_000
REPEAT_SECONDS = 3600.0
"""For timers that change no state and would outnumber the readings: repeats, `reading` messages,
and asking again for subscriptions, which this broker never refuses."""
REMINDER_SECONDS = 600.0
"""Between the looks for a lasting problem to log, which change no state either."""
COMMAND, REMEDIES = "firedamp reset --clock ", {"rebirth": True, "time_format": "arrival"}
"""What the crew does when a reason names it."""


class Killed(BaseException):
    """Nothing in the agent catches this, just as nothing catches SIGKILL."""


class Mailbox(deque):
    def deliver(self):
        while self:
            self.popleft()()


class Gateway:
    """The methods that take `seconds` are its troubles."""

    def __init__(self, scenario, timeline, broker, devices, oracle, folder):
        self.timeline, self.broker, self.oracle = timeline, broker, oracle
        self._devices, self._disk = devices, Disk(folder)
        self._edits = {
            name: {"threshold": device.plan.measures.threshold, "spare": False}
            for name, device in devices.items()
        }
        self._setup = self._set_up()
        self._date_error, self._booted, self._boots = scenario.date_error_seconds, -30.0, 0
        self._agent, self._mailbox = None, Mailbox()
        self._last_run = self._boots, self._date_error
        oracle.crew = self
        self._stops = self._kills = self._link_outages = self._busy_turns = 0

    @property
    def can_reach_broker(self):
        return self.broker.running and not self._link_outages

    def run(self, until):
        timeline = self.timeline
        with self._installed():
            while timeline.now < until:
                if self._stops or self._kills:
                    timeline.step()
                    continue
                try:
                    self._run_agent(until)
                except Killed:
                    timeline.note("agent", "is killed")
                if self.broker.link:
                    self.broker.link.lose(noticed=False)
                self._agent = None
                self.oracle.stopped()

    def lose_link(self, seconds, unnoticed_seconds):
        self._link_outages += 1
        if connection := self.broker.link:
            connection.lose(noticed=False)
            yield (unnoticed_seconds := min(unnoticed_seconds, seconds))
            connection.lose()
        yield max(seconds - unnoticed_seconds, 0)
        self._link_outages -= 1

    def stop(self, seconds, _):
        self._stops += 1
        yield seconds
        self._stops -= 1

    def kill(self, seconds, _):
        self._kills += 1
        yield seconds
        self._kills -= 1

    def cut_power(self, seconds, clock):
        if self.broker.plan.on_gateway:
            self.timeline.start(self.broker.restart(seconds, "with its sessions"))
        yield from self.kill(seconds, None)
        self._boots, self._booted = self._boots + 1, self.timeline.now - BOOT_SECONDS
        if clock == "date stands still":
            self._date_error -= seconds - BOOT_SECONDS
        elif clock == "date is lost":
            self._date_error = -EPOCH - self._booted

    def set_date(self, seconds, error):
        self._date_error = error
        self._mailbox.append(lambda: None)  # the real link wakes the loop every second
        yield seconds

    def reload(self, seconds, edit):
        name, key, value = edit
        self._edits[name][key] = value
        self._setup = self._set_up()
        self._mailbox.append(partial(self._adopt, self._setup))
        yield seconds

    def settle(self, sensor, limit):
        """Do what the alarm's message says. Returns what that was, or None if it says nothing."""
        running = self._agent
        messages = running.recorder.engine.current(running.uptime.wall())
        [alarm] = [
            m for m in messages if type(m) is Alarm and (m.sensor, m.limit) == (sensor, limit)
        ]
        _, command, name = (alarm.detail or "").partition(COMMAND)
        key = (alarm.key or "").rpartition(".")[2]
        if self._devices[sensor].plan.kind == "sparkplug" and "rebirth = true" in (
            alarm.detail or ""
        ):
            key = "rebirth"
        if command:
            order = {"clock": shlex.split(name)[0]}
            self._mailbox.append(partial(running.apply_request, order, Future()))
            return command.strip(), order["clock"]
        if key in REMEDIES and key not in (remedies := self._devices[sensor].remedies):
            remedies[key] = REMEDIES[key]
            self._setup = self._set_up()
            self._mailbox.append(partial(self._adopt, self._setup))
            return key, sensor
        return None

    def date(self):
        return EPOCH + self.timeline.now + self._date_error

    def _set_up(self):
        table = {"sensors": {}, "derived": {}, "forecasts": {}}
        for name, device in self._devices.items():
            for section, entries in device.config(**self._edits[name]).items():
                table[section] |= entries
                if section == "sensors":
                    table[section] |= {key: each | device.remedies for key, each in entries.items()}
            if device.plan.forecast:
                table["forecasts"][name] = {"sensor": name}
        return AgentSetup(Settings(state_dir=self._disk.folder, **table), {}, {}, {})

    def _adopt(self, setup):
        self.oracle.configured(setup.settings)
        self._agent.adopt(setup)

    def _run_agent(self, until):
        timeline, settings, self._mailbox = self.timeline, self._setup.settings, Mailbox()
        timeline.note("agent", "starts")
        self.oracle.configured(settings)
        boots, date_error = self._last_run
        if boots != self._boots:
            self.oracle.rebooted(gained=self._date_error - date_error)
        recovered, model_copies = (
            self._disk.recover(settings.store),
            LastGoodModels(settings.state_dir),
        )
        self._agent = running = agent.Agent(self._setup, recovered, model_copies, self._mailbox)
        current = running.recorder.engine.current(running.uptime.wall())
        self.oracle.started([message for message in current if type(message) is Alarm])
        deadline = running.uptime.now() + until - timeline.now
        while timeline.now < until and not self._stops:
            # Rounding may bring the agent's clock to the deadline just before the world's.
            running.turn(max(deadline, running.uptime.now() + 1e-6))
        if self._stops:
            self.oracle.stopped()
            running.stop()
            timeline.note("agent", "has stopped")

    def _select(self, readers, writers, errors, timeout):
        timeline, check, mailbox = self.timeline, self.oracle.check, self._mailbox
        inbox = readers[1].inbox if len(readers) > 1 else ()
        self._last_run = self._boots, self._date_error
        deadline, stops = timeline.now + timeout, self._stops
        self._busy_turns = 0 if timeout else self._busy_turns + 1
        if self._busy_turns > MAX_BUSY_TURNS:
            self.oracle.malfunction("its loop spins, and never waits")
        if timeout:  # otherwise the agent has not finished with what has happened
            check()
        while not (inbox or mailbox or self._stops > stops):
            if timeline.next_time > deadline:
                timeline.now = deadline
                break
            timeline.step()
            if self._kills:
                raise Killed
        check()
        return ([mailbox] if mailbox else []) + (readers[1:] if inbox else []), (), ()

    @contextmanager
    def _installed(self):
        timeline, oracle, date = self.timeline, self.oracle, self.date

        class Outbox(outbox.Outbox):
            def put(self, message, now, wall):
                if type(message) is Alarm:
                    oracle.announced(message)
                super().put(message, now, wall)

        class Errors(logging.Handler):
            def emit(self, record):
                oracle.malfunction(self.format(record))

        time = SimpleNamespace(
            time=date, time_ns=lambda: int(date() * 1e9), perf_counter=lambda: timeline.now
        )
        stand_ins = {
            agent: {
                "select": self._select,
                "time": time,
                "Link": partial(Link, self),
                "Journal": partial(Journal, self._disk),
                "Outbox": Outbox,
            },
            uptime: {
                "time": time,
                "_since_boot": lambda: timeline.now - self._booted,
                "_boot_id": lambda: f"boot {self._boots}",
            },
            outbox: {"REPEAT_SECONDS": REPEAT_SECONDS},
            readings: {"INTERVAL_SECONDS": REPEAT_SECONDS},
            subscriptions: {"RETRY_SECONDS": REPEAT_SECONDS},
            reminders: {"CHECK_SECONDS": REMINDER_SECONDS},
            log: {"handlers": [Errors()], "propagate": False},
        }
        with ExitStack() as stack:
            for target, names in stand_ins.items():
                stack.enter_context(patch.multiple(target, **names))
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
            yield
