"""An engine with a made-up pair of clocks, for tests that need no broker, thread or sleep."""

import json
import tomllib

from firedamp.config import Face
from firedamp.engine import Engine
from firedamp.events import Reading, Rejection, Started, Tick
from firedamp.messages import Alarm, Forecast, Notice

T0 = 1_772_352_000.0  # 2026-03-01 08:00 UTC
ON_TIME = object()


class Drive:
    """The monotonic clock starts at 0, when the true time is T0 and the gateway's is `wall`."""

    def __init__(self, config, models=None, wall=T0):
        self.config, self.models = config, models or {}
        self.now, self.wall_offset, self.messages = 0.0, wall, []
        self.engine = self._build()
        self.send(Started)

    def _build(self, previous=None):
        return Engine(Face(**tomllib.loads(self.config)), self.models, previous)

    def send(self, kind, *fields, **named):
        event = kind(self.now, self.wall_offset + self.now, *fields, **named)
        self.messages += self.engine.handle(event)

    def wait(self, seconds, listening=True):
        end = self.now + seconds
        while self.engine.due < end:
            self.now = min(max(self.now + (not listening), self.engine.due), end)
            self.send(Tick, listening)
        self.now = end

    def read(self, value, after=10, sensor="ch4", time=ON_TIME, skew=0, **flags):
        """Wait, then take a reading that is dated now unless told otherwise."""
        self.wait(after)
        time = T0 + self.now + skew if time is ON_TIME else time
        self.send(Reading, sensor, value, time, **flags)
        return self

    def stream(self, values, **options):
        for value in values:
            self.read(value, **options)
        return self

    def fault(self, reason="fault code", sensor="ch4"):
        self.send(Rejection, sensor, reason, fault=True)
        return self

    def unreadable(self, sent, sensor="ch4"):
        self.send(Rejection, sensor, "not a number", fault=True, sent=sent)
        return self

    def restart(self, down=0, reboot=False):
        state = json.loads(json.dumps(self.engine.dump(), allow_nan=False))
        self.engine = self._build()
        self.engine.restore(state)
        self.now += down
        self.send(Started, same_boot=not reboot)

    def reload(self, config, models=None):
        self.config, self.models = config, models or self.models
        self.engine = self._build(self.engine)
        self.send(Tick)

    def alarms(self, limit="alarm", sensor="ch4"):
        changes = [m for m in self.messages if isinstance(m, Alarm)]
        return [m for m in changes if (m.sensor, m.limit) == (sensor, limit)]

    def states(self, **which):
        """The changes since the first, which is always to `unknown`."""
        return [alarm.state for alarm in self.alarms(**which)][1:]

    @property
    def state(self):
        return self.alarms()[-1].state

    def shown(self, limit="alarm", sensor="ch4"):
        """The message that would be repeated now."""
        [found] = [each for each in self.engine.sensors[sensor].limits if each.name == limit]
        return found.message(self.wall_offset + self.now)

    def forecasts(self, name="ch4", status=None):
        told = [m for m in self.messages if isinstance(m, Forecast) and m.name == name]
        return [m for m in told if status in (None, m.status)]

    @property
    def forecast(self):
        return self.forecasts()[-1]

    @property
    def notices(self):
        return [m.text for m in self.messages if isinstance(m, Notice)]

    def window(self, name="ch4", column=0):
        return self.engine.forecasts[name].window.values[:, column].tolist()
