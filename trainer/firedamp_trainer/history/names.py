"""Read histories under a config's names, so that each sensor is one column however it is called.

The monitoring system's export says `044A03` where the gateway's says `return`.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from firedamp.config import Face, SensorConfig
from firedamp.config.names import SensorNames
from firedamp.errors import UserError
from firedamp_trainer.history.read.layout import Export
from firedamp_trainer.history.read.overlap import paired
from firedamp_trainer.history.read.sensors import Readings
from firedamp_trainer.history.table import History, Notes
from firedamp_trainer.history.words import known_as, quoted


def aliases_of(face: Face) -> dict[str, str]:
    """Each name that the config has for a sensor -> the one column that is to hold it."""
    names = SensorNames(face)
    if names.clashes:
        raise UserError(*names.clashes)
    own = {name: names.column(name) for name in face.quantities}
    own |= {column: column for column in own.values()}
    mapped = defaultdict(set)
    for name, sensor in _mapped_by_models(face):
        if names.sensor(name) not in own and names.sensor(sensor) in own:
            mapped[name].add(names.column(sensor))
    # One model may serve two faces. Its names then stand for no sensor in particular.
    return own | {name: columns.pop() for name, columns in mapped.items() if len(columns) == 1}


def _mapped_by_models(face: Face) -> Iterator[tuple[str, str]]:
    """Each name that a model has for a sensor, with that sensor."""
    for forecast in face.forecasts.values():
        yield from forecast.inputs.items()
        if forecast.sensor and forecast.model and forecast.model.is_file():
            from firedamp.models.file import read_model  # loads LiteRT

            with suppress(UserError):  # a damaged model may be about to be replaced
                yield read_model(forecast.model).spec.target, forecast.sensor
    for estimate in face.estimates.values():
        yield from estimate.inputs.items()


def rename(export: Export, aliases: dict[str, str], notes: Notes) -> None:
    """Give each of a sheet's sensors the name of its column."""
    spellings = dict.fromkeys(sensor.name for sensor in export.sensors)
    columns: dict[str, list[Readings]] = defaultdict(list)
    for sensor in export.sensors:
        alias = known_as(sensor.name, aliases)
        # Within one sheet, "T" and "t" are two columns.
        if alias == sensor.name or (alias and alias not in spellings):
            columns[aliases[alias]].append(sensor)
    renamed = {}
    for column, parts in columns.items():
        for one, other in combinations(parts, 2):
            if one.name != other.name and np.not_equal(*paired(one, other)).any():
                raise UserError(
                    f"the config takes {quoted([one.name])} and {quoted([other.name])} for one "
                    "sensor, but they differ at the same times; correct its `column` or `inputs`"
                )
        for part in parts:
            if part.name != column:
                renamed[part.name], part.name = column, column
    if renamed:
        pairs = ", ".join(f"{name!r} as {column!r}" for name, column in renamed.items())
        notes.read(f"{pairs}, by the config")


def with_sensors(history: History, face: Face, aliases: dict[str, str]) -> History:
    """The history, knowing what the config says of each column."""
    configs = {aliases[name]: config for name, config in face.quantities.items()}
    present = {column: configs[column] for column in history.columns if column in configs}
    held = {c for c, each in present.items() if isinstance(each, SensorConfig) and each.on_change}
    return replace(
        history,
        aliases=aliases,
        configs=configs,
        units={c: each.unit for c, each in present.items() if each.unit} | history.units,
        on_change=history.on_change | held,
    )
