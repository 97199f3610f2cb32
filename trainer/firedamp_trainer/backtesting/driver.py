"""A history's rows as the engine's events, at a cost that follows the slots and not the readings.

Rows are taken in stretches. One ends before a timer runs out, or with the row that closes a slot or
has a head compared with its neighbours. A sensor's readings in one stretch are a *run*. If the
sensor is current, and every value is plausible and leaves each limit as it stands, the checks
would find of each reading just what they find of the last. So the last becomes an event, and the
others only count in their slot and in a peak. Any other run is handled one reading at a time.

No rule is repeated here: the engine's own parts say whether they are at rest, and until when.
"""

from array import array
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from itertools import repeat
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
from firedamp.stream.grid import MAX_GRACE_SECONDS, ROUNDING_SECONDS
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
            faulty = np.isin(values, fault_values(name, setup.face.sensors[name]))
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
        odd = calibrating | faulty
        odd[:, 1:] |= np.diff(times) == 0
        columns = []
        for sensor, own, marks in zip(self._sensors, values, odd, strict=True):
            marks |= np.isin(own, [v for v in np.unique(own).tolist() if v not in sensor.plausible])
            read = np.flatnonzero(present := ~np.isnan(own))
            # On a few dozen readings at a time, views and lists cost less than calls to numpy.
            before = [np.append(0, each.cumsum()).data for each in (present, marks)]
            columns.append((before, read.data, times[read].data, own[read].tolist()))
        stamps, end = times.tolist(), 0
        while (start := end) < len(stamps):
            cells, end = list[tuple[int, int]](), self._stretch_end(stamps, start)
            for place, ((readings, odds), own_rows, own_times, own_values) in enumerate(columns):
                left = own_rows[run := slice(readings[start], readings[end])]
                even = len(left) > 1 and odds[start] == odds[end]
                if even and self._pass_over(self._sensors[place], own_times[run], own_values[run]):
                    left = left[-1:]
                cells += zip(left, repeat(place))
            for row, place in sorted(cells):
                now, name, cell = stamps[row], self.names[place], (place, row)
                value, marked = values.item(cell), calibrating.item(cell)
                event: Event = Reading(now, now, name, value, now, False, marked)
                if faulty.item(cell):
                    event = Rejection(now, now, name, Reason.FAULT_CODE.value, fault=True)
                yield from with_ticks(self.engine, event)
        yield from with_ticks(self.engine, Tick(until, until))

    def _stretch_end(self, stamps: list[float], start: int) -> int:
        """Before its last row, nothing looks at a sensor but its own readings."""
        if (end := bisect(stamps, stamps[start] + self._longest, start)) > start + 1:
            due, looks = self.engine.renew_due(), [head.quiet_until for head in self._heads]
            for channel in self.engine.channels:
                looks.append(slot_end := channel.grid.open_until - ROUNDING_SECONDS)
                due = min(due, slot_end + channel.grid.grace)
            last = bisect_left(stamps, min(looks), start, end - 1)
            end = bisect_left(stamps, due, start, last + 1)
        return max(end, start + 1)

    def _pass_over(self, sensor: Sensor, times: Sequence[float], values: list[float]) -> bool:
        """Take all but the last of a run, if they can change nothing but their slot's mean."""
        elapsed, flat_for = sensor.order.elapsed, sensor.flatness.add
        readers, doubt = self.engine.readers[sensor.name], sensor.disagreement
        ends = [(limit, end(values)) for limit in sensor.limits for end in (min, max)]
        if (
            not (sensor.last and sensor.current)
            or self.engine.users[sensor.name]
            or (
                doubt
                and not all(each.message and each.message.status == "ok" for each, _ in readers)
            )
            or not all(limit.rests_at(each, doubt) for limit, each in ends)
            or times[-1] - sensor.heard > LATE_SHARE * self._longest
            or flat_for(sensor.last.value, elapsed(times[-1])) > sensor.config.max_flat
        ):
            return False
        for limit, value in ends:  # an exceedance keeps its peak
            limit.read(value, times[0], -inf, late=False, maintenance=False)
        del values[-1]
        # Only the last change of value decides when a head turns flat.
        changed = len(values) - 1
        while changed and values[changed - 1] == values[-1]:
            changed -= 1
        for at in max(changed - 1, 0), changed:
            flat_for(values[at], elapsed(times[at]))
        for channel, column in readers:
            channel.grid.add(column, times[-2], values[-1], values[:-1])
        self._keep(sensor, [*times[:-1]], values)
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


def fault_values(name: str, config: SensorConfig) -> list[float]:
    """A config gives them as the device sends them, and a history is in engineering units."""
    return list(map(Converter(name, config).convert, config.fault_values))
