"""Join a config with its models: which sensor feeds which column, and what does not fit."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import inf

from firedamp.alarms.sensor import SensorPlan
from firedamp.config import DerivedConfig, EstimateConfig, Face, ForecastConfig, QuantityConfig
from firedamp.config.derived import in_order
from firedamp.config.face import DEFAULT_MAX_GAP
from firedamp.config.formula import Call, misread, walk
from firedamp.config.measures import LARGEST, Measure, measure_of
from firedamp.config.names import SensorNames
from firedamp.engine.plans import EstimatePlan, ForecastPlan, Source
from firedamp.errors import UserError, did_you_mean
from firedamp.forecast.records import Task, Threshold
from firedamp.models.manifest import Model, Spec
from firedamp.stream.inputs import Input
from firedamp.units import format_duration

MAX_SILENCE_SECONDS = 300.0
SILENT_STEPS = 3
ESTIMATE_STEP_SECONDS = 5.0
BEATS = 60
"""So many times in a span, a value that is reported only on change is taken again."""
MAX_ANCESTRY = 100
"""The most values that a derived one may rest on, counting those that its inputs rest on."""


def default_silence(step_seconds: float) -> float:
    """The longest that `max_silence` is by default, for a sensor that is read at this step."""
    return max(MAX_SILENCE_SECONDS, SILENT_STEPS * step_seconds)


def _computed(config: QuantityConfig) -> QuantityConfig:
    """It may be negative or steady, whatever its unit. Its inputs have been judged already."""
    return config.model_copy(update={"range": config.range or (-LARGEST, LARGEST), "max_flat": inf})


class Wiring:
    """Raises a `UserError` that lists all that does not fit. `models` is keyed as in `Face`."""

    def __init__(self, face: Face, models: Mapping[str, Model]) -> None:
        self._trial = face.trial
        self.limited = {n: c for n, c in face.estimates.items() if c.limits or c.low_limits}
        names = Counter([*face.sensors, *face.derived, *self.limited])
        self._problems = [
            f"{(face.derived | self.limited)[name].TABLE}.{name}: a sensor has this name too"
            for name in names
            if names[name] > 1
        ]
        self._names, self._configs = SensorNames(face), face.quantities
        self._problems += self._names.clashes
        self._problems += [
            f"sensors.{name}.neighbours: no other sensor {each!r}"
            + did_you_mean(each, self._configs.keys() - {name})
            for name, config in face.sensors.items()
            for each in config.neighbours or ()
            if each == name or each not in self._configs
        ]
        self._slots = defaultdict[str, set[tuple[float, int]]](set)
        """By sensor: the step and `max_gap` of each model that reads it, directly or not."""
        forecasts = {
            name: self._read_by_forecast(f"forecasts.{name}", config, models)
            for name, config in face.forecasts.items()
        }
        estimates = {
            name: self._read_by_estimate(f"estimates.{name}", config, models)
            for name, config in face.estimates.items()
        }
        self.ancestries: dict[str, list[tuple[str, object]]] = {}
        """Of each sensor: itself and all that it is computed from, with what each of them reads."""
        self.derived = self._derivations()
        self.internal = {name for name in self.derived if name.startswith("estimates.")}
        """The inputs that an estimate's model derives for itself. Nobody is shown them."""
        if self._problems:
            raise UserError(*self._problems)
        self.sensors = {name: self._sensor_plan(name) for name in self._configs}
        self.forecasts = {
            name: self._forecast_plan(name, *found) for name, found in forecasts.items()
        }
        self.estimates = {
            name: self._estimate_plan(face.estimates[name], *found)
            for name, found in estimates.items()
        }
        self.inputs = {name: each.inputs.values() for name, each in self.derived.items()}
        """Of each sensor that is computed from others, and follows their doubts."""
        for name, config in self.limited.items():
            self.inputs[name] = estimates[name][1].values()
            plan = self.estimates[name]
            silence = config.max_silence or max(
                SILENT_STEPS * plan.step_seconds, plan.sources[0].max_silence
            )
            judged = _computed(config).model_copy(update={"unit": plan.unit})
            self.sensors[name] = SensorPlan(
                judged, (silence, silence), inf if face.trial else silence, face.trial
            )

    def derived_inputs(self, name: str) -> dict[str, Input]:
        config, inputs = self.derived[name], {}
        spans = (each.seconds or inf for each in walk(config.tree) if isinstance(each, Call))
        beat = max(min(spans, default=inf) / BEATS, 1)
        for sensor in config.inputs.values():
            source, ancestry = self._source(sensor, sensor), self.ancestries[sensor]
            held = all(getattr(self._configs[each], "on_change", True) for each, _ in ancestry)
            inputs[sensor] = Input(
                source.max_silence, source.on_change, ancestry, beat if held else inf
            )
        return inputs

    def _read_by_forecast(
        self, key: str, config: ForecastConfig, models: Mapping[str, Model]
    ) -> tuple[Task, Model | None, dict[str, str]]:
        model, mapping = models.get(key), dict(config.inputs)
        if model:
            spec = self._spec_for(key, "forecast", model)
            target, needed = spec.target, spec.inputs
            shape = (spec.step_seconds or 1.0, spec.horizon, spec.max_gap)
            self._check_shape(key, config, *shape)
        else:
            spec, target = None, str(config.sensor)
            needed = (target, *mapping)
            gap = DEFAULT_MAX_GAP if config.max_gap is None else config.max_gap
            shape = (config.step_seconds, config.horizon_steps, gap)
        if config.sensor:
            mapping[target] = config.sensor
        task = Task(tuple(dict.fromkeys([target, *needed])), *shape)
        # A target that is no input needs no sensor, though with one its forecasts are scored.
        unmeasured = (
            target not in (*needed, *mapping) and self._names.sensor(target) not in self._configs
        )
        slots = task.step_seconds, task.max_gap
        sensors = self._sensors_for(key, task.columns[unmeasured:], mapping, spec, slots)
        return task, model, sensors

    def _read_by_estimate(
        self, key: str, config: EstimateConfig, models: Mapping[str, Model]
    ) -> tuple[Model, dict[str, str], float]:
        spec = self._spec_for(key, "estimate", models[key])
        self._check_columns(f"{key}.constants", config.constants, spec.inputs)
        columns = tuple(column for column in spec.inputs if column not in config.constants)
        if not columns:
            self._problems.append(f"{key}: at least one input must come from a sensor")
        step = config.step or spec.step_seconds or ESTIMATE_STEP_SECONDS
        return models[key], self._sensors_for(key, columns, config.inputs, spec, (step, 0)), step

    def _spec_for(self, key: str, job: str, model: Model) -> Spec:
        if model.spec.job != job:
            self._problems.append(f"{key}.model: it belongs under [{model.spec.job}s.NAME]")
        return model.spec

    def _check_shape(
        self, key: str, config: ForecastConfig, step: float, steps: int, max_gap: int
    ) -> None:
        """Beside a model, these keys are what it is trained with, so the two must agree."""
        differing = {}
        if config.step and config.step != step:
            differing["step"] = format_duration(step)
        if config.horizon and abs(config.horizon - steps * step) >= step:
            differing["horizon"] = format_duration(steps * step)
        if config.max_gap not in (None, max_gap):
            differing["max_gap"] = str(max_gap)
        self._problems += [
            f"{key}.{name}: the model's is {own}; write that, remove the key, or train it again"
            for name, own in differing.items()
        ]

    def _sensors_for(
        self,
        key: str,
        columns: tuple[str, ...],
        mapping: Mapping[str, str],
        spec: Spec | None,
        slots: tuple[float, int],
    ) -> dict[str, str]:
        derived, sensor_of = spec.derived if spec else {}, self._names.sensor
        parts = [column for each in derived.values() for column in each.inputs.values()]
        # An entry may have been written for an earlier model, or list what the next is to learn.
        known = {sensor_of(column, mapping) for column in (*columns, *parts)}
        known |= {sensor_of(c) for c, s in mapping.items() if c == s} & self._configs.keys()
        unread = {c: sensor for c, sensor in mapping.items() if sensor_of(sensor) not in known}
        self._check_columns(f"{key}.inputs", unread, (*columns, *parts))
        carried = {
            column: f"{key}.{column}"
            for column in derived
            if column not in mapping and sensor_of(column) not in self._configs
        }
        sensors: dict[str, str] = {}
        for column in (wanted := list(columns)):
            sensor = carried.get(column) or sensor_of(column, mapping)
            if column in carried:
                # The model file carries the formula, so the config need not repeat it.
                roles = derived[column].inputs
                inputs = {r: carried.get(c) or sensor_of(c, mapping) for r, c in roles.items()}
                self._configs[sensor] = derived[column].model_copy(update={"inputs": inputs})
                wanted += [c for c in roles.values() if c in carried and c not in wanted]
            elif sensor not in self._configs:
                self._problems.append(
                    f"{key}: input {column!r} has no sensor {sensor!r}"
                    f"{did_you_mean(sensor, self._configs)}: add it under [sensors], "
                    f'or give its sensor column = "{column}"'
                )
            if column in columns:
                sensors[column] = sensor
                self._slots[sensor].add(slots)
        self._check_read_once(key, sensors, mapping)
        return sensors

    def _check_read_once(
        self, key: str, sensors: Mapping[str, str], mapping: Mapping[str, str]
    ) -> None:
        """Two inputs that meet by way of a `column` are most likely another head's model."""
        for column, sensor in sensors.items():
            if column in mapping or sensor == column:
                continue
            if other := next((c for c in sensors if c != column and sensors[c] == sensor), None):
                self._problems.append(
                    f"{key}: the model's {other!r} and {column!r} would both be the sensor "
                    f"{sensor!r}; check that it is the right file, or map them with inputs"
                )

    def _check_columns(self, key: str, given: Mapping[str, object], known: tuple[str, ...]) -> None:
        self._problems += [
            f"{key}: the model reads no {column!r} here, only {', '.join(dict.fromkeys(known))}"
            for column in given
            if column not in known
        ]

    def _derivations(self) -> dict[str, DerivedConfig]:
        derived = {n: c for n, c in self._configs.items() if isinstance(c, DerivedConfig)}
        for name in filter(
            self._configs.__contains__, [*self._configs.keys() - derived, *in_order(derived)]
        ):
            keys = {"topic", "value", "where", "scale", "offset", "kind", "formula", "inputs"}
            self.ancestries[name] = [(name, self._configs[name].model_dump(include=keys))]
            if name in derived:
                derived[name] = self._settled(name, derived[name])
            for each, _ in self.ancestries[name]:
                self._slots[each] |= self._slots[name]
            if len(self.ancestries[name]) > MAX_ANCESTRY:
                raise UserError(f"derived.{name}: it rests on more than {MAX_ANCESTRY} values")
        return derived

    def _settled(self, name: str, config: DerivedConfig) -> DerivedConfig:
        """Check its inputs, and find those that are in ppm."""
        ppm = []
        # Taken for %, a few ppm of either would make an explosive mixture look too rich.
        traces = ("co", "h2") if config.kind == "explosibility" and config.ppm is None else ()
        self._problems += [
            f"derived.{name}.formula: {each}"
            for each in misread(config.formula, self._configs.keys() - {name})
        ]
        for role, sensor in config.inputs.items():
            key = f"derived.{name}.{f'inputs.{role}' if config.kind else 'formula'}"
            if sensor not in self._configs:
                hint = did_you_mean(sensor, self._configs)
                self._problems.append(f"{key}: no sensor {sensor!r}{hint}")
                continue
            self.ancestries[name] += self.ancestries[sensor]
            unit = self._configs[sensor].unit or ""
            measure = measure_of(unit)
            if config.kind not in (None, "ratio") and re.search("lel|ppb|g/m", unit.lower()):
                self._problems.append(f"{key}: convert {unit} to % by volume or ppm, with scale")
            elif role in traces and measure is Measure.OTHER:
                self._problems.append(f'{key}: give {sensor!r} the unit "ppm" or "%"')
            ppm += [role] * (measure is Measure.PPM)
        if config.kind and config.ppm is None:
            return config.model_copy(update={"ppm": tuple(ppm)})
        return config

    def _silences_of(self, name: str) -> tuple[float, float]:
        """The shortest and the longest. Between them, the sensor's own pace decides."""
        if given := self._configs[name].max_silence:
            return given, given
        if name in self.derived:  # its inputs' silences end it sooner
            longest = max(self._silences_of(each)[1] for each in self.derived[name].inputs.values())
            return longest, longest
        step = max(self._slots[name], default=(0,))[0]
        return MAX_SILENCE_SECONDS, default_silence(step)

    def _sensor_plan(self, name: str) -> SensorPlan:
        silences = self._silences_of(name)
        # A gap short enough to fill must never look like a clock's jump, even in a fast replay.
        gaps = [(max_gap + 2) * step for step, max_gap in self._slots[name]]
        max_jump = inf if self._trial else max(*silences, *gaps)
        config = self._configs[name]
        if isinstance(config, DerivedConfig) and config.kind in (None, "explosibility"):
            config = _computed(config)
        return SensorPlan(config, silences, max_jump, self._trial)

    def _source(self, column: str, sensor: str | None, step_key: str | None = None) -> Source:
        if sensor is None:
            return Source(column, None, MAX_SILENCE_SECONDS, False)
        on_change = getattr(self._configs[sensor], "on_change", False)
        return Source(column, sensor, self.sensors[sensor].silences[1], on_change, step_key)

    def _forecast_plan(
        self, name: str, task: Task, model: Model | None, sensors: dict[str, str]
    ) -> ForecastPlan:
        target = task.columns[0]
        config = self.sensors[sensors[target]].config if target in sensors else QuantityConfig()
        limits = config.limits | config.low_limits
        thresholds = (Threshold(each.at, key in config.low_limits) for key, each in limits.items())
        unit = config.unit or (model.spec.unit if model else None)
        task = replace(task, unit=unit, bounds=config.range, thresholds=tuple(thresholds))
        step_key = f"forecasts.{name}.{'model' if model else 'step'}"
        sources = tuple(self._source(each, sensors.get(each), step_key) for each in task.columns)
        return ForecastPlan(
            task, model, sources, int(bool(model and target not in model.spec.inputs))
        )

    def _estimate_plan(
        self, config: EstimateConfig, model: Model, sensors: dict[str, str], step: float
    ) -> EstimatePlan:
        sources = tuple(self._source(column, sensor) for column, sensor in sensors.items())
        return EstimatePlan(model, sources, config.constants, step, config.unit or model.spec.unit)
