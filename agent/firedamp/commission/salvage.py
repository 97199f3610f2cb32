"""Read as much of a config as is sound, so that one mistake does not hide the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from firedamp.errors import UserError
from firedamp.settings import Settings, anchor_paths, explain, load_settings, read_toml

_NAMED = ("sensors", "derived", "forecasts", "estimates")
_STAND_IN = {"topic": "unknown"}


@dataclass
class Salvage:
    settings: Settings | None = None
    problems: list[str] = field(default_factory=list)
    damaged: set[tuple[str, ...]] = field(default_factory=set)
    """Sections, such as `("mqtt",)` or `("sensors", "corner")`, that are not as they were meant."""
    models: dict[str, Path] = field(default_factory=dict)
    """Every model file that is named, also by a section that had to be dropped."""


def salvage(path: Path) -> Salvage:
    """Drop each bad key and try again. A section's own checks run only once its keys are sound."""
    try:
        settings = load_settings(path)
        return Salvage(settings, models=settings.model_files())
    except UserError as error:
        result = Salvage(problems=list(error.problems))
    try:
        table = read_toml(path)
    except UserError:
        return result
    table = {key: item for key, item in table.items() if key[:1] != "_" and key != "self"}
    folder = path.absolute().parent
    for kind in ("forecasts", "estimates"):
        for name, section in _tables(table.get(kind)).items():
            if isinstance(model := _tables(section).get("model"), str):
                result.models[f"{kind}.{name}"] = folder / model.strip()
    lost_a_value: set[tuple[str, ...]] = set()
    while result.settings is None:
        try:
            result.settings = anchor_paths(Settings(**table), folder)
        except SettingsError:
            break
        except ValidationError as error:
            details = error.errors()
            places = [tuple(map(str, detail["loc"])) for detail in details]
            for place, problem in zip(places, explain(error, Settings, path).problems, strict=True):
                # What follows from a value that we dropped is no mistake of the user's.
                if _section(place) not in lost_a_value and problem not in result.problems:
                    result.problems.append(problem)
            for place, detail in zip(places, details, strict=True):
                if detail["type"] != "extra_forbidden":
                    lost_a_value.add(_section(place))
                if detail["type"] != "extra_forbidden" or len(place) == 1:
                    result.damaged.add(_section(place))
            changes = [
                _drop(table, place, whole=detail["type"] == "missing")
                for place, detail in zip(places, details, strict=True)
            ]
            if not any(changes):  # the mistake is in the environment
                break
    # With a key mistyped, the default may stand in for the address that was meant.
    if "url" not in _tables(table.get("mqtt")):
        result.damaged.add(("mqtt",))
    return result


def _tables(node: Any) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


def _section(place: tuple[str, ...]) -> tuple[str, ...]:
    return place[:2] if place[:1] and place[0] in _NAMED else place[:1]


def _drop(table: dict[str, Any], place: Sequence[str], whole: bool) -> bool:
    """Remove the innermost key on the way to a mistake. Returns whether there was one."""
    section = _section(tuple(place))
    path: list[tuple[dict[str, Any], str]] = []
    node = table
    for key in section if whole else place:
        if key not in _tables(node):
            break
        path.append((node, key))
        node = node[key]
    if len(path) < max(1, len(section)):
        return False
    parent, key = path[-1]
    if len(path) == 2 and section[0] in ("sensors", "derived") and parent[key] is not _STAND_IN:
        # Something must keep the name, or all that read it would be reported too.
        del parent[key]
        if key.strip() and isinstance(table.setdefault("sensors", {}), dict):
            table["sensors"].setdefault(key, _STAND_IN)
    else:
        del parent[key]
    return True
