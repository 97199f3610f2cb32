"""Read the valid sections of a config, so that one mistake does not hide the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firedamp.config import Face, SensorConfig
from firedamp.config.settings import (
    Settings,
    anchor_paths,
    explain,
    load_settings,
    read_toml,
)
from firedamp.errors import UserError


@dataclass
class PartialConfig:
    settings: Settings | None = None
    problems: list[str] = field(default_factory=list)
    """One may be listed twice."""
    invalid: set[str] = field(default_factory=set)
    """The sections that cannot be tried, such as `mqtt` or `sensors.corner`."""
    models: dict[str, Path] = field(default_factory=dict)
    """Every model file that is named, also by an invalid section."""


def read_partial_config(path: Path) -> PartialConfig:
    try:
        settings = load_settings(path)
        return PartialConfig(settings, models=settings.model_files())
    except UserError as error:
        result = PartialConfig(problems=list(error.problems))
    try:
        table = read_toml(path)
    except UserError:
        return result
    folder = path.absolute().parent
    for kind in ("forecasts", "estimates"):
        for name, section in _as_table(table.get(kind)).items():
            if isinstance(model := _as_table(section).get("model"), str):
                result.models[f"{kind}.{name}"] = folder / model.strip()
    names = [name.strip() for kind in ("sensors", "derived") for name in _as_table(table.get(kind))]
    if valid := _without_mistakes(table, path, result):
        # An invalid sensor keeps its name, or everything that reads it would be reported too.
        lost = [name for name in names if name not in valid.sensors and name not in valid.derived]
        result.invalid.update(f"sensors.{name}" for name in lost)
        sensors = valid.sensors | dict.fromkeys(lost, SensorConfig(topic="unknown"))
        result.settings = anchor_paths(valid.model_copy(update={"sensors": sensors}), folder)
        if "url" in valid.mqtt.model_fields_set:  # worth trying, whatever else is wrong
            result.invalid.discard("mqtt")
    return result


def _without_mistakes(table: dict[str, Any], path: Path, result: PartialConfig) -> Settings | None:
    """Remove each unknown key, and the sensor, forecast or service key that has a bad value."""
    while True:
        try:
            return Settings(**table)
        except UserError:  # the mistake is in the environment
            return None
        except ValidationError as error:
            mistakes = zip(error.errors(), explain(error, Settings, path).problems, strict=True)
        already_invalid, removed = set(result.invalid), False
        for mistake, problem in mistakes:
            keys, unknown = list(map(str, mistake["loc"])), mistake["type"] == "extra_forbidden"
            section = ".".join(keys[:2]) if keys[0] in Face.model_fields else keys[0]
            if section not in already_invalid:  # or it may follow from a key that was removed
                result.problems.append(problem)
            removed |= _remove(table, keys if unknown else keys[:2])
            if not unknown:
                result.invalid.add(section)
            elif len(keys) == 1 or section == "mqtt":  # it may be the broker's address, mistyped
                result.invalid.add("mqtt")
        if not removed:  # the mistake is in the environment
            return None


def _remove(table: dict[str, Any], keys: Sequence[str]) -> bool:
    """Returns whether the table had that entry."""
    for key in keys[:-1]:
        table = _as_table(table.get(key))
    return table.pop(keys[-1], None) is not None


def _as_table(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}
