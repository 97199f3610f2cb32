"""A `Drive` that writes a real store, so that days of a gateway's life take a moment."""

import tomllib
from types import SimpleNamespace

import orjson

from firedamp.config.service import StoreConfig
from firedamp.config.settings import Settings
from firedamp.events import Reading
from firedamp.messages import Alarm
from firedamp.service.reload.last_good_models import AgentSetup
from firedamp.service.snapshot import take_snapshot
from firedamp.service.store.records import QueuedAlarm, Remark, WriteBatch
from firedamp.service.store.writer import StoreWriter
from firedamp.service.uptime import Moment
from rig.drive import T0, Drive


class StoredDrive(Drive):
    def __init__(self, folder, config, timezone=None, wall=T0, limits=None):
        self.path, self.timezone = folder / "store.db", timezone
        self._writer, self._batch = StoreWriter(folder, limits or StoreConfig()), WriteBatch()
        super().__init__(config, wall=wall)

    def send(self, kind, *fields, **named):
        event = kind(self.now, self.wall_offset + self.now, *fields, **named)
        sensor = self.engine.sensors[event.sensor] if kind is Reading else None
        taken = sensor and sensor.readings
        messages = self.engine.handle(event)
        self.messages += messages
        refused = sensor and sensor.readings == taken
        self._batch.entries.append((event, Remark.OUT_OF_RANGE if refused else Remark.NONE))
        for alarm in messages:
            if isinstance(alarm, Alarm):
                payload = orjson.dumps(alarm.payload())
                self._batch.changes.append(QueuedAlarm(0, alarm.topic, event.wall, payload))
        if self._batch.changes or len(self._batch.entries) >= 200 or not self.now:
            self.commit()

    def restart(self, down=0, reboot=False):
        self.commit()
        super().restart(down, reboot)

    def commit(self, **states):
        self._batch.moment = Moment(self.now, self.wall_offset + self.now)
        self._batch.states = states
        self._writer.commit(self._batch)
        self._batch = WriteBatch()

    def stop(self):
        """Returns the store's path."""
        settings = Settings(gateway="face-7", timezone=self.timezone, **tomllib.loads(self.config))
        uptime = SimpleNamespace(moment=lambda: (self.now, 0), anchor=(None, 0))
        setup, topics = AgentSetup(settings, {}, {}, {}), ["firedamp/face-7/status"]
        self.commit(snapshot=take_snapshot(self.engine, setup, uptime, topics=topics))
        self._writer.close()
        return self.path
