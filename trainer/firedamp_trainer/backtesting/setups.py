"""The config of a backtest: one forecast or estimate, with the history's columns as sensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from firedamp.config import (
    DerivedConfig,
    EstimateConfig,
    Face,
    ForecastConfig,
    QuantityConfig,
    SensorConfig,
)
from firedamp.config.names import SensorNames
from firedamp.config.settings import Settings
from firedamp.engine.plans import ForecastPlan
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp_trainer.history import History
from firedamp_trainer.history.derived import formulas_for, max_silence

TOPIC_PREFIX = "firedamp/backtest/"


@dataclass(frozen=True)
class BacktestSetup:
    name: str
    """Of the forecast or estimate."""
    face: Face
    model: Model | None
    columns: dict[str, str] = field(default_factory=dict)
    """Sensor -> the history's column that holds its readings."""
    topic_prefix: str = TOPIC_PREFIX

    @property
    def models(self) -> dict[str, Model]:
        return {f"{self.model.spec.job}s.{self.name}": self.model} if self.model else {}

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.face, self.models)

    @property
    def plan(self) -> ForecastPlan:
        return self.wiring.forecasts[self.name]

    @property
    def target(self) -> str:
        """The forecast's sensor, or nothing if its target has none."""
        return self.plan.sources[0].sensor or ""

    @property
    def has_limits(self) -> bool:
        return bool(self.plan.task.thresholds)

    def parts_of(self, sensor: str | None) -> set[str]:
        """The measured sensors that a derived one is computed from, or else the sensor itself."""
        return self.face.sensors.keys() & dict(self.wiring.ancestries.get(sensor or "", ()))


def limits_of(limit: float | None, low_limit: float | None) -> dict[str, dict[str, float]]:
    """As the keys of a sensor."""
    return {
        "limits": {} if limit is None else {"alarm": float(limit)},
        "low_limits": {} if low_limit is None else {"low": float(low_limit)},
    }


def setup_for_model(
    model: Model, history: History, limits: Mapping[str, Any], step: float | None = None
) -> BacktestSetup:
    """`limits` holds a sensor's `limits` and `low_limits`, for a forecast's target. `step` is
    an estimate's config key.
    """
    spec, target = model.spec, model.spec.target
    needed = [target, *spec.inputs] if spec.job == "forecast" else list(spec.inputs)
    # A history may hold a derived column without its inputs. That column is then a sensor.
    formulas = formulas_for(needed, spec.derived)
    derived = {
        name: formula
        for name, formula in formulas.items()
        if not history.has(name) or all(map(history.has, {*formula.inputs.values()} - {*formulas}))
    }
    needed += [part for each in derived.values() for part in each.inputs.values()]
    if target in derived:
        formula = derived[target].model_dump(exclude_unset=True) | _configured(history, target)
        unit = formula.get("unit") or spec.unit
        derived[target] = DerivedConfig.model_validate(formula | {"unit": unit, **limits})
    job = Face(derived=derived, forecasts={target: ForecastConfig(model=Path())})
    if spec.job == "estimate":
        job = Face(derived=derived, estimates={target: EstimateConfig(model=Path(), step=step)})
    return _with_sensors(BacktestSetup(target, job, model), needed, history, limits)


def setup_for_online(
    forecast: ForecastConfig, history: History, limits: Mapping[str, Any]
) -> BacktestSetup:
    target = str(forecast.sensor)
    setup = BacktestSetup(target, Face(forecasts={target: forecast}), None)
    return _with_sensors(setup, [target, *forecast.inputs], history, limits)


def _with_sensors(
    setup: BacktestSetup, names: list[str], history: History, limits: Mapping[str, Any]
) -> BacktestSetup:
    """Fill a new setup with a sensor for each of these that it does not derive."""
    derived = setup.face.derived
    for name in (name for name in names if name not in derived):
        setup.columns[name] = column = history.resolve(name)
        keys = _configured(history, column) | {
            "unit": history.units.get(column),
            "on_change": column in history.on_change,
        }
        if any(each.formula for each in derived.values()):
            keys["max_silence"] = max_silence(history, column)  # a span's gaps are as in training
        keys.update(limits if name == setup.name else {})
        setup.face.sensors[name] = SensorConfig(topic="backtest", **keys)
    return setup


def _configured(history: History, column: str) -> dict[str, Any]:
    """A column's limits, range and the like, if the history was read under a config."""
    config = history.configs.get(column, QuantityConfig())
    return config.model_dump(include=QuantityConfig.model_fields.keys() - {"column"})


def setup_from_config(
    settings: Settings, model: Model | None, path: Path | None, history: History, name: str | None
) -> BacktestSetup:
    """The gateway's own sensors and limits, with one of its forecasts.

    The model need not be the file that the config names, so a new one can be tried in its place.
    """
    name = name or _choose_forecast(settings, model, path)
    if name not in settings.forecasts:
        raise UserError(f"the config has no [forecasts.{name}]")
    forecast = settings.forecasts[name]
    if forecast.model and not model:
        raise UserError(f"[forecasts.{name}] has a model: name its file in place of `online`")
    face = Face(sensors=settings.sensors, derived=settings.derived, forecasts={name: forecast})
    setup = BacktestSetup(name, face, model, {}, settings.topic_prefix)
    # A model that serves several faces has names that only its own forecast can translate.
    names = SensorNames(face)
    known_as = {names.sensor(sensor): column for column, sensor in forecast.inputs.items()}
    read = {source.sensor: source.column for source in setup.plan.sources}
    for sensor in settings.sensors:
        column = (known_as | read).get(sensor, names.column(sensor))
        found = next(filter(history.has, (column, sensor)), None)
        if found or sensor in (*read, *setup.parts_of(setup.target)):
            setup.columns[sensor] = history.resolve(found or column)
    return setup


def _choose_forecast(settings: Settings, model: Model | None, path: Path | None) -> str:
    forecasts = settings.forecasts
    fitting = [name for name, forecast in forecasts.items() if not forecast.model]
    if model:
        names, target, file = SensorNames(settings), model.spec.target, path and path.resolve()
        fitting = (
            [
                name
                for name, each in forecasts.items()
                if each.model and each.model.resolve() == file
            ]
            or [
                name
                for name, each in forecasts.items()
                if names.sensor(target, each.inputs) == names.sensor(each.sensor or name)
            ]
            or [name for name, each in forecasts.items() if target in each.inputs]
        )
    if len(fitting := fitting or list(forecasts)) != 1:
        choices = ", ".join(fitting) or "it has none"
        raise UserError(f"say which of the config's forecasts to test with --forecast ({choices})")
    return fitting[0]
