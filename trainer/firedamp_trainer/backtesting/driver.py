"""A history's rows as the engine's events, at a cost that follows the slots and not the readings.

Rows are taken in stretches that end where something falls due: a slot closes, a head is compared
with its neighbours, or a timer runs out. A sensor's readings in one stretch are a *run*. If the
sensor is in no doubt, and every value is plausible and leaves each limit as it stands, the checks
would find of each reading just what they find of the last. So the last becomes an event, and the
others only count in their slot and in a peak. Any other run is handled one reading at a time.

No rule is repeated here: the engine's own parts say whether they are at rest, and until when.
"""

from array import array
from collections.abc import Iterator
from itertools import takewhile
from math import inf
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.config import SensorConfig
from firedamp.decode import Reason
from firedamp.decode.values import Converter
from firedamp.engine import Engine
from firedamp.events import Event, Reading, Rejection, Started, Tick
from firedamp.state import State
from firedamp.stream.grid import MAX_GRACE_SECONDS
from firedamp.units import Floats, Mask
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.history import History

LONGEST_SECONDS, LATE_SHARE = 60.0, 1.2
"""A stretch lasts at most this long, and a run ends within that share of it from the last reading
that was checked. So no sensor is taken for a slow one."""
BLOCK_ROWS = 3000


class Rows(NamedTuple):
    """All but the times are sensors by rows."""

    times: Floats
    values: Floats
    """NaN where a sensor gave nothing."""
    calibrating: Mask
    faulty: Mask


class Driver:
    """An engine, and the events that its service would give it. Handle each before the next.

    Every reading arrives at its own time.
    """

    def __init__(self, setup: BacktestSetup, history: History) -> None:
        self.setup, self.history = setup, history
        self.engine = engine = Engine(setup.face, setup.models)
        self.names = sorted(setup.columns, key=lambda n: [*history.columns].index(setup.columns[n]))
        """Of the sensors in `Rows`, in the file's order."""
        self.taken = {name: (array("d"), array("d")) for name in engine.sensors}
        """By sensor: the times and values that the engine took for measurements."""
        engine.observer = self._note
        self._sensors = [engine.sensors[name] for name in self.names]
        self._heads = [head for name, head in engine.heads.items() if name in self.names]
        self._longest = LONGEST_SECONDS
        for sensor in self._sensors:
            sensor.plan = sensor.plan._replace(trial=True)  # there is no clock to be checked
            self._longest = min(self._longest, sensor.max_silence / 2)

    def rows(self, after: float, until: float) -> Rows:
        times, setup = self.history.require_times(), self.setup
        part = self.history.rows(rows := slice(*times.searchsorted([after, until], "right")))
        cells = []
        for name in self.names:
            values, kept = part.recorded(column := setup.columns[name]), part.column(column)
            faulty = np.isin(values, [*fault_values(name, setup.face.sensors[name])])
            cells.append((values, np.isnan(kept) & ~np.isnan(values), faulty))
        return Rows(times[rows], *map(np.array, zip(*cells, strict=True)))

    def whole_run(self, states: dict[float, State], extra_seconds: float = 0.0) -> Iterator[Event]:
        """The agent's start, every row, and a last tick `extra_seconds` after the grace time.

        The engine's state is saved in `states`, at each of its keys.
        """
        times, done = self.history.require_times(), -inf
        yield Started(times.item(0), times.item(0))
        stops = sorted({*states, *times[::-BLOCK_ROWS].tolist()})
        for stop in tqdm(stops, "backtest", leave=False, disable=None):
            yield from self.events(self.rows(done, stop), stop)
            if (done := stop) in states:
                states[stop] = self.engine.dump()
        yield from self.events(self.rows(done, done), done + extra_seconds + MAX_GRACE_SECONDS)

    def events(self, rows: Rows, until: float) -> Iterator[Event]:
        """Those of the rows, and then the ticks up to that time."""
        times, values, calibrating, faulty = rows
        left, odd, end = ~np.isnan(values), calibrating | faulty, 0
        odd[:, 1:] |= np.diff(times) == 0
        while (start := end) < len(times):
            now = times.item(start)
            if (end := int(times.searchsorted(now + self._longest, "right"))) > start + 1:
                end = min(end, int(times.searchsorted(max(self._quiet_until(), now), "right")))
                for place in np.flatnonzero(~odd[:, start:end].any(1)).tolist():
                    run = left[place, start:end]
                    own = times[start:end][run], values[place, start:end][run]
                    if self._pass_over(self._sensors[place], *map(np.ndarray.tolist, own)):
                        run[: run.nonzero()[0][-1]] = False
            for row, place in np.argwhere(left.T[start:end]).tolist():
                now, name, cell = times.item(start + row), self.names[place], (place, start + row)
                value, marked = values.item(cell), calibrating.item(cell)
                event: Event = Reading(now, now, name, value, now, False, marked)
                if faulty[cell]:
                    event = Rejection(now, now, name, Reason.FAULT_CODE.value, fault=True)
                yield from with_ticks(self.engine, event)
        yield from with_ticks(self.engine, Tick(until, until))

    def _quiet_until(self) -> float:
        """Up to then, nothing looks at a sensor but its own readings."""
        ends = (channel.grid.open_until for channel in self.engine.channels)
        return min(self.engine.renew_due(), *ends, *(head.quiet_until for head in self._heads))

    def _pass_over(self, sensor: Sensor, times: list[float], values: list[float]) -> bool:
        """Take all but the last of a run, if they can change nothing but their slot's mean."""
        elapsed, flat_for = sensor.order.elapsed, sensor.flatness.add
        ends = [(limit, end(values)) for limit in sensor.limits for end in (min, max) if values]
        if (
            not (times[1:] and sensor.last and sensor.current)
            or sensor.disagreement
            or self.engine.users[sensor.name]
            or not all(each in sensor.plausible for each in set(values))
            or not all(limit.rests_at(each) for limit, each in ends)
            or times[-1] - sensor.heard > LATE_SHARE * self._longest
            or flat_for(sensor.last.value, elapsed(times[-1])) > sensor.config.max_flat
        ):
            return False
        for limit, value in ends:  # an exceedance keeps its peak
            limit.read(value, times[0], times[0], late=False, maintenance=False)
        del times[-1], values[-1]
        # Only the last change of value decides when a head turns flat.
        steady = len([*takewhile(values[-1].__eq__, reversed(values))])
        for time, value in zip(times[-steady - 1 :], values[-steady - 1 :][:2], strict=False):
            flat_for(value, elapsed(time))
        for channel, column in self.engine.readers[sensor.name]:
            channel.grid.add(column, times[-1], values[-1], values[:-1])
        self._keep(sensor, times, values)
        return True

    def _note(self, sensor: Sensor, reading: Reading, checked: CheckedReading | None) -> None:
        """Keep the measurements, in order of time. Only a derived one can be dated back."""
        if not (checked and checked.valid) or reading.calibrating:
            return
        if not sensor.last or checked.time >= sensor.last.time:
            self._keep(sensor, [checked.time], [reading.value])

    def _keep(self, sensor: Sensor, times: list[float], values: list[float]) -> None:
        self.taken[sensor.name][0].fromlist(times)
        self.taken[sensor.name][1].fromlist(values)


def with_ticks(engine: Engine, event: Event) -> Iterator[Event]:
    """The ticks that fall due before an event, then the event. Handle each before the next."""
    while -inf < engine.due < event.now:
        yield Tick(engine.due, engine.due)
    yield event


def fault_values(name: str, config: SensorConfig) -> set[float]:
    """A config gives them as the device sends them, and a history is in engineering units."""
    return set(map(Converter(name, config).convert, config.fault_values))
