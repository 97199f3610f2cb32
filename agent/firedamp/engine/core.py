"""Events in, messages out. The live service and the backtest both drive this, and nothing else.

It opens no socket or file, starts no thread and reads no clock, so the same events always give
the same messages. So a backtest shows what the gateway would publish, and the gateway
recovers by replaying its journal.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from math import inf, isnan, nan
from typing import Any, TypeVar

from firedamp.alarms import problems
from firedamp.alarms.sensor import CheckedReading, Evidence, Sensor
from firedamp.clock.order import Place
from firedamp.config import Face
from firedamp.engine.channels import EstimateChannel, ForecastChannel
from firedamp.engine.upgrade import upgraded
from firedamp.engine.wiring import Wiring
from firedamp.events import (
    ClockReset,
    Event,
    LinkLost,
    Maintenance,
    Overload,
    Reading,
    Rejection,
    Reset,
    Started,
    Tick,
)
from firedamp.messages import Estimate, Forecast, Message, Payload, Problem, Published
from firedamp.models.manifest import Model
from firedamp.neighbours.face import heads_of
from firedamp.state import Parts, State
from firedamp.stream.derived import INCOMPLETE, Derivation, Result
from firedamp.stream.inputs import InputReading
from firedamp.units import format_time

Part = TypeVar("Part", Sensor, ForecastChannel, EstimateChannel)
AnyChannel = ForecastChannel | EstimateChannel
SPAN_DOUBTED = Problem(
    "span unseen", "For over a fifth of its span, an input was flat or far from its neighbours."
)


class Engine:
    """`models` is keyed as `Face.model_files` is. A mismatch between them is a `UserError`.

    To change the config or a model, build a new engine from the `previous` one, which must not be
    used afterwards. Whatever still applies carries over.
    """

    def __init__(
        self, face: Face, models: Mapping[str, Model], previous: "Engine | None" = None
    ) -> None:
        wiring = Wiring(face, models)
        old = previous.parts() if previous else defaultdict[str, Parts[Any]](Parts)
        self._sensors = _built(Sensor, wiring.sensors, old["sensors"])
        self.forecasts = _built(ForecastChannel, wiring.forecasts, old["forecasts"])
        self.estimates = _built(EstimateChannel, wiring.estimates, old["estimates"])
        self.derivations = Parts(
            (name, Derivation(name, config, wiring.derived_inputs(name), face.trial))
            for name, config in wiring.derived.items()
        )
        self.derivations.restore(old["derived"].dump())
        self.sensors = {n: each for n, each in self._sensors.items() if n not in wiring.internal}
        """Those that people see: measured and derived ones, and estimates that have limits."""
        self.judged = wiring.limited.keys()
        """The names of those estimates."""

        self.channels: list[AnyChannel] = [*self.forecasts.values(), *self.estimates.values()]
        self.readers: dict[str | None, list[tuple[AnyChannel, int]]] = defaultdict(list)
        """By sensor: the channels that read it, each with its column there."""
        for channel in self.channels:
            channel.sensors = [self._sensors.get(each.sensor or "") for each in channel.sources]
            channel.lead = channel.sensors[channel.grid.layout.lead]
            for column, source in enumerate(channel.sources):
                self.readers[source.sensor].append((channel, column))
        self.users: dict[str, list[Derivation]] = defaultdict(list)
        """By sensor: what is derived from it."""
        for derivation in self.derivations.values():
            for name, own in derivation.inputs.items():
                self.users[name].append(derivation)
                # A reload may add an input whose last reading is of a sample that is under way.
                sensor = self._sensors[name]
                if not own.recent and sensor.last and sensor.last == sensor.newest:
                    own.read(InputReading(*sensor.last, sensor.heard))
        self._dependants: dict[str, list[Sensor]] = defaultdict(list)
        for name, sensor in self._sensors.items():
            sensor.inputs = [self._sensors[each] for each in wiring.inputs.get(name, ())]
            for each in sensor.inputs:
                self._dependants[each.name].append(sensor)
        columns = [forecast.sensors for forecast in self.forecasts.values()]
        for forecast in self.forecasts.values():
            target = forecast.sensors[0]
            forecast.watch(target.limits if target else [], [c[0] for c in columns].count(target))
            forecast.names = [
                (sensor.config.label or sensor.name) if sensor else source.column
                for sensor, source in zip(forecast.sensors, forecast.sources, strict=True)
            ]
        self.heads = Parts(heads_of(face, self._sensors, columns))
        self.heads.restore(old["neighbours"].dump())
        self._compared = {
            sensor: [h for h in self.heads.values() if sensor in (h.sensor, *h.neighbours)]
            for sensor in self._sensors.values()
        }
        self.observer: Callable[[Sensor, Reading, CheckedReading | None], None] | None = None
        """Is shown each reading once it is checked, derived ones too. It must change nothing."""
        self._out: list[Message] = []  # of the event that is being handled
        self.due = -inf
        """No `Tick` before this monotonic time changes anything."""

    def handle(self, event: Event) -> list[Message]:
        """Alarms that a reading raises come before the forecasts that it brings."""
        self._out = []
        match event:
            # The journal may hold events of a sensor that the config has since lost.
            case Reading() if event.sensor in self.sensors:
                self._read(self.sensors[event.sensor], event)
            case Rejection() if event.sensor in self.sensors:
                self._reject(self.sensors[event.sensor], event)
            case Tick():
                self._tick(event)
            case Started():
                for sensor in self._sensors.values():
                    sensor.resume(event, self._out)
                for derivation in self.derivations.values():
                    derivation.resume(event.same_boot)
                for channel in self.channels:
                    channel.resume(event.now)
                self._tick(Tick(event.now, event.wall))
            case LinkLost():
                lost = [s for name, s in self._sensors.items() if event.sensor in (None, name)]
                for sensor in lost:
                    problem = problems.of(sensor.section, event.reason)
                    sensor.doubt(problem, event, self._out)
                for sensor in lost:
                    self._doubt_derived(sensor, event)
                self.renew_due()
            case Maintenance() if event.sensor in self.sensors:
                self.sensors[event.sensor].maintained_until = event.now + event.seconds
            case ClockReset() if event.sensor in self.sensors:
                self.sensors[event.sensor].clock.forget()
            case Reset() if event.forecast in self.forecasts:
                self.forecasts[event.forecast].reset()
            case Overload():
                for channel in self.channels:
                    channel.shed_load(event.shedding, event.wall)
                    self._follow(channel, event)
        return self._out

    def renew_due(self) -> float:
        """Between ticks `due` only moves earlier, since that costs a reading less than this."""
        parts = *self._sensors.values(), *self.derivations.values(), *self.channels
        self.due = min([part.due for part in parts], default=inf)
        return self.due

    def current(self, wall: float) -> list[Published]:
        """The newest message of every topic. The alarms' `expires` count from `wall`."""
        alarms = [each.message(wall) for sensor in self.sensors.values() for each in sensor.limits]
        outputs = [channel.message for channel in self.channels]
        return [message for message in (*alarms, *outputs) if message]

    def mixture(self, name: str) -> Payload:
        """The `zone` and `mixture` of an explosibility's newest sample. Of any other, nothing."""
        found = self.derivations.get(name)
        return found.formula.mixture if found and found.config.kind == "explosibility" else {}

    def dump(self) -> State:
        return self.parts().dump()

    def restore(self, state: State) -> None:
        """The state may be of another config or other models: what no longer fits starts afresh."""
        sensors = {name: upgraded(each) for name, each in state["sensors"].items()}
        self.parts().restore(state | {"sensors": sensors})
        self.due = -inf

    def parts(self) -> Parts[Parts[Any]]:
        """By kind and name, as in `dump`."""
        return Parts(
            sensors=self._sensors,
            derived=self.derivations,
            forecasts=self.forecasts,
            estimates=self.estimates,
            neighbours=self.heads,
        )

    def _wake_for(self, part: Sensor | Derivation | AnyChannel) -> None:
        self.due = min(self.due, part.due)

    def _reject(self, sensor: Sensor, event: Rejection) -> None:
        sensor.rejected[event.reason] += 1
        if event.fault:
            sensor.note_fault(event.time, event)
            problem = problems.of(sensor.section, event.reason, sent=event.sent)
            self._lose(sensor, problem, event)

    def _lose(self, sensor: Sensor, problem: Problem, at: Event) -> None:
        """A sensor has sent something other than a measurement, so its last value is dropped."""
        sensor.doubt(problem, at, self._out)
        for channel, column in self.readers[sensor.name]:
            channel.lose(column, at.wall)
            self._follow(channel, at)
        time = at.time if isinstance(at, Rejection) else None
        self._feed_derived(sensor, Reading(at.now, at.wall, sensor.name, nan, time), None)
        self._doubt_derived(sensor, at)
        self._wake_for(sensor)

    def _doubt_derived(self, sensor: Sensor, at: Event) -> None:
        """Whatever is derived from a sensor in doubt is in doubt too. Only alarms are affected."""
        for derived in self._dependants[sensor.name]:
            recovered = INCOMPLETE if derived.trouble == "input unknown" else None
            problem = _cause(derived) or recovered
            if problem and problem != derived.problem:
                derived.doubt(problem, at, self._out)
            self._doubt_derived(derived, at)
            self._wake_for(derived)

    def _read(self, sensor: Sensor, reading: Reading, evidence: Evidence | None = None) -> None:
        checked = self._check(sensor, reading, evidence)
        for head in self._compared[sensor] if checked else ():
            head.read(reading, self._out)
            if head.sensor.disagreement:
                self._doubt_derived(head.sensor, reading)
                self._wake_for(head.sensor)
        if self.users[sensor.name]:
            self._feed_derived(sensor, reading, checked)
        self._doubt_derived(sensor, reading)
        for channel, column in self.readers[sensor.name]:
            if checked:
                channel.read(column, reading.value, checked, reading.now, reading.wall)
            if sensor.trouble:
                channel.explain(reading.wall)
            if channel.outbox or column == channel.grid.layout.lead:
                self._follow(channel, reading)

    def _check(
        self, sensor: Sensor, reading: Reading, evidence: Evidence | None
    ) -> CheckedReading | None:
        checked = sensor.read(reading, self._out, evidence)
        if self.observer and sensor.name in self.sensors:
            self.observer(sensor, reading, checked)
        self._wake_for(sensor)
        return checked

    def _feed_derived(
        self, sensor: Sensor, reading: Reading, checked: CheckedReading | None
    ) -> None:
        """A fault comes as a reading of NaN."""
        late = bool(checked and checked.place is Place.LATE and not checked.fresh)
        part = InputReading(
            reading.wall if reading.time is None else reading.time,
            reading.value if reading.value in sensor.plausible else nan,
            reading.now,
            reading.time is not None,
            not (reading.stored or reading.suspect),
            checked.age_seconds if checked else 0.0,
            sensor.fresh_until if checked and checked.fresh else -inf,
            reading.calibrating or sensor.in_maintenance(reading.now),
        )
        for derivation in self.users[sensor.name]:
            # Under a frozen date, a fault code or a gas that has not changed looks like a repeat.
            comes_again = part.live and (isnan(part.value) or derivation.frozen)
            if checked or isnan(reading.value) or comes_again:
                results = derivation.read(derivation.inputs[sensor.name], part, late, reading)
                self._derive(derivation, results, reading)

    def _derive(self, derivation: Derivation, results: Iterable[Result], at: Event) -> None:
        sensor = self._sensors[derivation.name]
        cause, formula = _cause(sensor), derivation.formula
        formula.misled = any(map(_misleads, sensor.inputs))
        for result in results:
            if isinstance(result, Problem):
                problem = cause or result
                sensor.rejected[problem.reason] += 1
                self._lose(sensor, problem, at)
                continue
            reading, (low, high), until = result
            if low == high:
                if not cause and any(span.doubted for span in formula.spans.values()):
                    sensor.explain(cause := SPAN_DOUBTED)  # it can raise an alarm, and end none
                # Inputs that are current but late will make it lapse early, and they know why.
                late = (each.stale for each in sensor.inputs)
                stale = next(filter(None, late), None) if until > at.now and not cause else None
                evidence = Evidence(reading.age_seconds, -inf if cause else until, stale)
                self._read(sensor, reading, evidence)
                continue
            # A mere bound can raise a limit that it is past. It enters no model or formula.
            bounds = ((limit, high if limit.low else low) for limit in sensor.limits)
            for value in {bound for limit, bound in bounds if limit.reached_by(bound)}:
                self._check(sensor, replace(reading, value=value), Evidence(0.0, -inf))
        self._wake_for(derivation)

    def _follow(self, channel: AnyChannel, at: Event) -> None:
        """Collect a channel's messages, and pass their figures on to the limits."""
        self._wake_for(channel)
        new, channel.outbox = channel.outbox, []
        self._out += new
        for each in new:
            if isinstance(each, Forecast) and each.limits and each.origin:
                self._warn(each, each.origin, at)
            elif isinstance(each, Estimate) and each.name in self.judged:
                self._judge(each, at)

    def _warn(self, forecast: Forecast, origin: float, at: Event) -> None:
        sensor, source = self.sensors[forecast.sensor], self.forecasts[forecast.name]
        # The next forecast is a step away. Once that is missed, a warning holds one horizon.
        until = at.now + (len(forecast.mean) + 1) * forecast.step_seconds
        for limit, figures in zip(sensor.limits, forecast.limits, strict=True):
            summary = {
                "name": forecast.name,
                "origin": format_time(origin),
                "probability": figures.probability,
                "warn_probability": figures.warn_probability,
                "seconds": figures.seconds,
                "earliest_seconds": figures.earliest_seconds,
                "model": forecast.model,
            }
            limit.take_forecast(summary, until, sensor.current and source.settled(limit))
            if limit.needs_facts(forecast.name):
                limit.why = source.facts().why(limit.config.at, limit.low, sensor.last)
        sensor.announce(origin, at, self._out)
        self._wake_for(sensor)

    def _judge(self, estimate: Estimate, at: Event) -> None:
        """Any value can raise an estimate's limits. Only one that is in no doubt clears them."""
        sensor, now = self.sensors[estimate.name], at.now
        own = estimate.reason and Problem(estimate.reason, estimate.detail, estimate.key)
        if problem := _cause(sensor) or own:
            sensor.explain(problem)
        if estimate.value is None or estimate.origin is None:
            sensor.announce(at.wall, at, self._out)
            return
        # It is as old as its slot, or as the oldest reading that it holds.
        taken = min(each.fresh_until - each.max_silence for each in sensor.inputs)
        age = max(sensor.inputs[0].order.date(now) - estimate.origin, now - taken)
        reading = Reading(now, at.wall, sensor.name, estimate.value, estimate.origin)
        self._check(sensor, reading, Evidence(age, -inf if problem else now + sensor.max_silence))

    def _tick(self, tick: Tick) -> None:
        now, wall = tick.now, tick.wall
        if now < self.due:
            return
        for derivation in self.derivations.values():
            if now >= derivation.due:
                self._derive(derivation, derivation.tick(tick), tick)
        for sensor in self._sensors.values():
            if now >= sensor.due:
                sensor.tick(tick, self._out)
                # A forecast's step may have stretched the longest gap that spans would bridge.
                if sensor.trouble == "silent":
                    for derivation in self.users[sensor.name]:
                        derivation.formula.interrupt()
            self._doubt_derived(sensor, tick)
        for channel in self.channels:
            if now >= channel.due:
                channel.tick(now, wall, tick.listening)
                self._follow(channel, tick)
        self.renew_due()


def _cause(sensor: Sensor) -> Problem | None:
    """Why an input is in doubt. One that names a key or a command for the crew comes first."""
    inputs = sensor.inputs
    return max(
        (problems.input_unknown(s.name, s.problem) for s in inputs if s.trouble and s.problem),
        key=lambda cause: bool(cause.key) or "firedamp reset" in str(cause.detail),
        default=None,
    )


def _misleads(sensor: Sensor) -> bool:
    """Whether its values, though they come and are plausible, may be far from the truth."""
    return sensor.doubted or sensor.trouble == "flat" or any(map(_misleads, sensor.inputs))


def _built(kind: type[Part], plans: Mapping[str, Any], earlier: Mapping[str, Part]) -> Parts[Part]:
    """One whose plan has not changed is kept, and any other goes on from its earlier self."""
    parts = Parts[Part]()
    for name, plan in plans.items():
        old = earlier.get(name)
        parts[name] = old if old and old.plan == plan else kind(name, plan)
        if old and old.plan != plan:
            parts[name].continue_from(old)
    return parts
