"""What forecasts and estimates share: a grid fed by sensors, a status, and error handling."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple, replace
from math import inf
from typing import Generic, Self, TypeVar

from firedamp.alarms.problems import CALIBRATING
from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.clock.order import Place, Turn
from firedamp.engine.plans import Source
from firedamp.forecast.estimator import OWN_DOUBTS
from firedamp.messages import Estimate, Forecast, Message, Notice, Problem, Status
from firedamp.state import State, Stateful, stored
from firedamp.stream.grid import Grid, Layout, Window
from firedamp.units import format_duration, rough_duration, rough_seconds

Output = TypeVar("Output", Forecast, Estimate)

VALID_STEPS = 3
"""A message expires this many steps after its origin."""

_USUAL_PROBLEMS: dict[Status, Problem] = {
    "warming_up": Problem("too few readings", "The window holds too few slots so far."),
    "no_data": Problem("no reading", "No slot has a usable reading of every input that it needs."),
    "failed": Problem("model failed", "The model raised an error, which is in the log."),
}


class Channel(Stateful, ABC, Generic[Output]):
    """Publishes figures for each closed slot, or else one message that says why it cannot."""

    STATE = stored(grid="grid", _live_until="_live_until", _well="_lead_ok")

    def __init__(
        self, name: str, sources: Sequence[Source], layout: Layout, holds: Sequence[float]
    ) -> None:
        self.name, self.sources = name, sources
        self.grid = Grid(layout, holds)
        self.sensors: list[Sensor | None] = []
        """Of its columns."""
        self.lead: Sensor | None = None
        """The sensor whose readings move time, and whose problems explain a lack of figures."""
        self.message: Output | None = None
        self.outbox: list[Message] = []
        """What it has to say, until the engine collects it."""
        self.window: Window | None = None
        self.shedding = False
        self.published = self.shed = self.failures = self.imputed_slots = 0
        self._lead_silence = sources[layout.lead].max_silence
        self._live_until = inf
        self._lead_ok = self._was_slow = False
        self._skipped: Window | None = None

    @abstractmethod
    def _compute(self, window: Window, origin: float) -> Output:
        """The message for a slot in which the lead was measured."""

    @abstractmethod
    def _without_figures(self, status: Status, origin: float | None, expires: float) -> Output:
        """A message without figures."""

    def _observe(self, window: Window) -> None:
        """Called for every closed slot, whether or not figures follow."""

    def _remark(self) -> Problem | None:
        """What people should know of figures that are sound."""
        return None

    def _restart(self) -> None:
        self.grid.restart()

    def read(
        self, column: int, value: float, checked: CheckedReading, now: float, wall: float
    ) -> None:
        time, place, turn = checked.time, checked.place, checked.turn
        grid, leads = self.grid, column == self.grid.layout.lead
        if turn and turn is not Turn.FORWARD:
            if turn is Turn.BACK and leads:
                self._restart()
            else:
                grid.forget_after(column, time)

        if not checked.valid or checked.maintenance:
            if place is not Place.LATE:
                self.lose(column, wall, CALIBRATING if checked.valid else None)
            return
        grid.add(column, time, value)
        if leads and place is Place.NEWEST:
            windows = grid.advance(time, now)
            if not self._lead_ok:  # slots from before the trouble are too old to publish
                self._close([w for w in windows if w.slot < grid.layout.slot_of(time)], wall)
                windows = [w for w in windows if w.slot == grid.layout.slot_of(time)]
            self._lead_ok, self._live_until = True, now + self._lead_silence
            self._close(windows, wall)
            if bool(self._slowness()) != self._was_slow:
                self._was_slow = not self._was_slow
                self.explain(wall)
        elif not leads and (windows := grid.poll()):
            self._close(windows, wall)

    def lose(self, column: int, wall: float, problem: Problem | None = None) -> None:
        """A sensor has sent something other than a measurement."""
        self.grid.series[column].release()
        if column == self.grid.layout.lead:
            self._lead_ok, self._live_until, self._skipped = False, inf, None
            self._report("no_data", wall, problem)

    def explain(self, wall: float) -> None:
        """Repeat a status without figures, if the key that would settle it has changed."""
        if self.message and self.message.status != "ok":
            self._report(self.message.status, wall)

    @property
    def due(self) -> float:
        return min(self.grid.due, self._live_until) if self.message else -inf

    def tick(self, now: float, wall: float, listening: bool) -> None:
        if not self.message:
            self._report("warming_up" if self.grid.closed is None else "no_data", wall)
        if listening:
            self._close(self.grid.tick(now), wall)
        else:
            self.grid.postpone(now)
        if now >= self._live_until:
            if listening:
                self.grid.series[self.grid.layout.lead].release()
            self._live_until, self._skipped = inf, None
            self._report("no_data", wall)

    def shed_load(self, shedding: bool, wall: float) -> None:
        """Once the overload is over, the newest slot need not wait for the next."""
        self.shedding, window = shedding, self._skipped
        if window and not shedding:
            self._respond(window, wall)

    def continue_from(self, previous: Self) -> None:
        """Go on from the channel of an earlier config or model, whose last message still holds."""
        self.restore(previous.dump())
        if self._lead_ok:
            self.message = previous.message

    def resume(self, now: float) -> None:
        """The process has started anew."""
        self.grid.postpone(now)
        self.shedding, self.message, self._live_until = False, None, now + self._lead_silence
        self._skipped = None

    def dump(self) -> State:
        _, *shape = astuple(self.grid.layout)
        return super().dump() | {"shape": shape, "sensors": [s.sensor for s in self.sources]}

    def restore(self, state: State) -> None:
        present = Channel.dump(self)
        if all(state[key] == present[key] for key in ("shape", "sensors")):
            super().restore(state)
            return
        layout = Layout(tuple(state["sensors"]), *state["shape"])
        if layout.step_seconds == self.grid.layout.step_seconds:
            previous = Grid(layout)
            previous.restore(state["grid"])
            self.grid.take_over(previous, [source.sensor for source in self.sources])

    def _close(self, windows: list[Window], wall: float) -> None:
        for window in windows:
            self.window, self._skipped = window, None
            self.imputed_slots += window.settled.imputed.count(True)
            try:
                self._observe(window)
            except Exception as error:
                self._fail(error, wall)
                continue
            if not (window.live and self._lead_ok):
                continue
            if self.shedding:
                self.shed, self._skipped = self.shed + 1, window
            else:
                self._respond(window, wall)

    def _respond(self, window: Window, wall: float) -> None:
        self._skipped = None
        try:
            message = self._compute(window, window.slot * self.grid.layout.step_seconds)
        except Exception as error:
            self._fail(error, wall)
            return
        self.published += message.status == "ok"
        problem = None if message.reason else self._problem(message.status)
        if message.status == "ok" or message.reason or self._is_change(message.status, problem):
            self._publish(message, problem)

    def _fail(self, error: Exception, wall: float) -> None:
        """One failing model stops no other, and no alarm."""
        self.failures += 1
        if self._is_change("failed", None):
            self.outbox.append(Notice(f"{self.name}: its model failed", error))
        self._report("failed", wall)

    def _report(self, status: Status, wall: float, problem: Problem | None = None) -> None:
        problem = problem or self._problem(status)
        if self._is_change(status, problem):
            step, closed = self.grid.layout.step_seconds, self.grid.closed
            origin = None if closed is None else closed * step
            message = self._without_figures(status, origin, wall + VALID_STEPS * step)
            self._publish(message, problem)

    def _publish(self, message: Output, problem: Problem | None) -> None:
        self.message = replace(message, **problem._asdict()) if problem else message
        self.outbox.append(self.message)

    def _is_change(self, status: Status, problem: Problem | None) -> bool:
        # An estimate's own doubt ends with the slot that it was about.
        if not self.message or self.message.status != status or self.message.reason in OWN_DOUBTS:
            return True
        return problem is not None and problem.key != self.message.key

    def _problem(self, status: Status) -> Problem | None:
        if status == "ok":
            return self._slowness() or self._remark()
        if status == "failed":
            return _USUAL_PROBLEMS[status]
        doubt = self.lead.problem if self.lead and self.lead.trouble else None
        if not doubt or doubt.reason in ("silent", "slow"):
            doubt = self._slowness() or doubt
        return doubt if doubt and (doubt.key or status == "no_data") else _USUAL_PROBLEMS[status]

    def _slowness(self) -> Problem | None:
        """Readings so far apart leave the window mostly empty, and each forecast expires early."""
        layout, period = self.grid.layout, self.lead.order.period.seconds if self.lead else 0
        source = self.sources[layout.lead]
        if period <= VALID_STEPS * layout.step_seconds or source.on_change or not source.step_key:
            return None
        detail = (
            f"Readings come {rough_duration(period)} apart, and the step is "
            f"{format_duration(layout.step_seconds)}. If that is their usual rate, "
            f'the forecast needs step = "{format_duration(rough_seconds(period))}".'
        )
        return Problem("step too short", detail, source.step_key)
