"""The two backtests of a comparison: one sensor, one set of limits, and each model's own shape."""

from collections.abc import Mapping
from dataclasses import replace
from math import floor, log10
from pathlib import Path
from typing import Any

import numpy as np

from firedamp.config import LimitConfig
from firedamp.config.names import SensorNames
from firedamp.config.settings import Settings
from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp.text import fold
from firedamp_trainer.backtesting.setups import BacktestSetup, setup_for_model, setup_from_config
from firedamp_trainer.history import History

STAND_IN = "stand-in"


def check_targets(old: Model, new: Model, settings: Settings | None) -> None:
    """Refuse two targets, unless the config makes them names of one sensor."""
    if old.spec.job != new.spec.job:
        raise UserError(f"OLD gives {old.spec.job}s and NEW gives {new.spec.job}s")
    first, second = old.spec.target, new.spec.target
    if fold(first) == fold(second):
        return
    if settings:
        names = SensorNames(settings)
        maps = [{}, *(each.inputs for each in settings.forecasts.values())]
        if names.sensor(first) not in settings.quantities:
            maps += [{first: each.sensor} for each in settings.forecasts.values() if each.sensor]
        if any(names.sensor(first, inputs) == names.sensor(second, inputs) for inputs in maps):
            return
    raise UserError(
        f"OLD is a model of {first!r} and NEW of {second!r}. If those are one sensor, "
        "pass a --config in which one is its name and the other its `column`"
    )


def setups_for(
    models: list[tuple[Path, Model]],
    history: History,
    limits: Mapping[str, Any],
    settings: Settings | None,
    name: str | None,
) -> list[BacktestSetup]:
    """With a config, both run as its forecast `name`, or else as the one that the first fits."""
    setups = []
    for path, model in models:
        try:
            if settings:
                setups.append(setup_from_config(_any_shape(settings), model, path, history, name))
            else:
                setups.append(setup_for_model(model, history, limits))
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        name = setups[0].name
    if settings and len(sensors := sorted({each.target for each in setups})) > 1:
        raise UserError(
            f"as [forecasts.{name}], the two are models of {' and '.join(sensors)}; "
            "name the right one with --forecast"
        )
    return setups


def with_constants(history: History, settings: Settings, models: list[Model]) -> History:
    """With a column for each input that the history lacks and the config holds constant."""
    columns, estimates = dict(history.columns), settings.estimates.values()
    for name in {name for model in models for name in model.spec.inputs if not history.has(name)}:
        values = {each.constants[name] for each in estimates if name in each.constants}
        if len(values) > 1:
            raise UserError(f"the config's estimates differ in {name!r}; give the data that column")
        if values:
            columns[name] = np.full(len(history), values.pop())
    return replace(history, columns=columns)


def stand_in_limit(setup: BacktestSetup, unseen: History) -> float | None:
    """For drills where no limit is given: twice as far above the median as 99% of the readings."""
    column = setup.columns.get(setup.target)
    if column is None or np.isnan(values := unseen.column(column)).all():
        return None
    median, high = np.nanquantile(values, [0.5, 0.99])
    if (room := float(high - median)) <= 0:
        return None
    return round(float(median) + 2 * room, 1 - floor(log10(room)))


def with_limit(setup: BacktestSetup, level: float) -> BacktestSetup:
    face = setup.face.model_copy(deep=True)
    face.sensors[setup.target].limits[STAND_IN] = LimitConfig(at=level)
    return replace(setup, face=face)


def _any_shape(settings: Settings) -> Settings:
    """A config's step and horizon suit one model at most, and each brings its own."""
    unset = dict.fromkeys(("step", "horizon", "max_gap"))
    forecasts = {name: each.model_copy(update=unset) for name, each in settings.forecasts.items()}
    return settings.model_copy(update={"forecasts": forecasts})
