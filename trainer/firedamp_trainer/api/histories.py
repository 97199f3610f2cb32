"""Read a history the way that its config and its models say it should be read."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from firedamp.config.settings import Settings, load_settings
from firedamp.errors import UserError, did_you_mean
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.backtesting.learned import training_zone
from firedamp_trainer.history import History, ReadOptions, read_history
from firedamp_trainer.history.options import Earlier
from firedamp_trainer.history.words import fold, quoted

CHOICES = {
    "time_unit": ("ms", "s", "m", "h", "d"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
}
File: TypeAlias = str | PathLike[str]
Data: TypeAlias = Any
"""A history, the paths of one or more exports, or a polars or pandas frame."""


def read(
    data: Data,
    *,
    config: File | Settings | None = None,
    like: File | Model | Sequence[File | Model] | None = None,
    need_times: bool = False,
    verbose: bool = False,
    **options: Any,
) -> History:
    """Read exports, or a frame, as one history. `options` are those of `firedamp inspect`.

    With a `config`, both names of a sensor are one column. What the options and the config leave
    open is read `like` the history that a model was trained on.
    """
    settings = settings_of(config)
    models = list(map(load, several(like)))
    zones = [options.get("timezone"), settings.timezone if settings else None, *map(_zone, models)]
    options["timezone"] = next((str(zone) for zone in zones if zone is not None), None)
    kept = {key: value for model in reversed(models) for key, value in model.read_options.items()}
    columns = [name for model in models for name in _columns(model)]
    earlier = Earlier(_options(kept), frozenset(map(fold, columns)))
    history = read_history(
        data, _options(options), need_times=need_times, face=settings, earlier=earlier
    )
    if verbose:
        print(*history.notes, sep="\n", file=sys.stderr)
    return history


def history_for(
    models: Sequence[Model],
    data: Data,
    need_times: bool,
    config: Settings | None = None,
    **options: Any,
) -> History:
    """Read as those models' own was. One that has been read already must have been read so."""
    if options or not isinstance(data, History):
        return read(
            data, config=config, like=models, need_times=need_times, verbose=True, **options
        )
    for model in models:
        lacking = sorted(model.read_options.keys() - data.options.given().keys())
        if _zone(model) and not data.timezone and data.times is not None:
            lacking.append("timezone")
        if lacking:
            raise UserError(
                f"{model.id} was trained on a history read with {quoted(lacking)}, and this one "
                "was not; give `read` the model as `like`"
            )
    return data


def several(given: Any) -> list[Any]:
    """One value serves where several may be given."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


def settings_of(config: File | Settings | None) -> Settings | None:
    return load_settings(Path(config)) if isinstance(config, str | PathLike) else config


def settled(history: History) -> History:
    """A history that models may learn from, and be scored on."""
    if history.unsettled:
        raise UserError(*history.unsettled)
    return history


def _zone(model: Model) -> str | None:
    """A model keeps "UTC" whenever its times had offsets, which says nothing of the mine."""
    return None if (zone := training_zone(model.served)) == "UTC" else zone


def _columns(model: Model) -> list[str]:
    spec = model.spec
    return [
        spec.target,
        *spec.inputs,
        *(n for d in spec.derived.values() for n in d.inputs.values()),
    ]


def _options(given: dict[str, Any]) -> ReadOptions:
    defaults, options = asdict(ReadOptions()), dict[str, Any]()
    for key, value in given.items():
        if key not in defaults:
            raise UserError(f"{key}: unknown option{did_you_mean(key, defaults)}")
        if value is None:
            continue
        if key in CHOICES and value not in CHOICES[key]:
            raise UserError(f"{key}: {value!r} is none of {', '.join(CHOICES[key])}")
        if defaults[key] == ():
            value = tuple(map(Path if key == "exclude" else str, several(value)))
        options[key] = ",".join(map(str, value)) if isinstance(value, list) else value
    return ReadOptions(**options)
