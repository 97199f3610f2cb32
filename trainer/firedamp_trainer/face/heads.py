"""Turn each forecast of a config into a recipe, whose model that same config will serve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from firedamp.commission.deliveries import unit_mismatches
from firedamp.config import Face, ForecastConfig
from firedamp.config.names import SensorNames
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.models.file import file_stem
from firedamp.models.manifest import Model, Spec
from firedamp_trainer.history import History, Note
from firedamp_trainer.history.words import quoted
from firedamp_trainer.recipes import Recipe, load_recipe
from firedamp_trainer.training.configured import formulas_in_config
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.retraining import Predecessor, read_predecessor, renamed
from firedamp_trainer.training.suitability import check_suitability

PAGE = "face.html"


@dataclass(frozen=True)
class Head:
    """One forecast of a config, with its files in the output folder."""

    name: str
    config: ForecastConfig
    folder: Path

    @property
    def out(self) -> Path:
        return self.folder / f"{file_stem(self.name)}.firedamp"

    @property
    def report(self) -> Path:
        path = self.out.with_suffix(".html")
        return path.with_suffix(".forecast.html") if path.name.casefold() == PAGE else path

    @property
    def served_elsewhere(self) -> Path | None:
        """The model that the config names, unless that is the one in the output folder."""
        path = self.config.model
        return path if path and path.is_file() and path.resolve() != self.out.resolve() else None

    def predecessor(self) -> Predecessor | None:
        """The model in the output folder, or else the one that the config names."""
        for path in self.out, self.config.model:
            if path and path.is_file():
                try:
                    found = read_predecessor(path)
                except UserError as error:
                    raise UserError(f"{error}; or delete it, to train with the defaults") from None
                if found.model.spec.job != "forecast":
                    raise UserError(f"{path} is no model of a forecast; move it away")
                return found
        return None


def plan(
    head: Head,
    face: Face,
    history: History,
    predecessor: Predecessor | None,
    recipe_source: str | None,
    overrides: Mapping[str, Any],
) -> tuple[History, Recipe]:
    """The rows and the recipe. The command line wins over the config, and that over the recipe
    file or, without one, over the settings of the model that is replaced.
    """
    names, config = SensorNames(face), head.config
    mapping = dict(config.inputs)
    if predecessor and config.sensor:
        mapping[predecessor.model.spec.target] = config.sensor
    earlier = {}
    if predecessor:
        earlier = renamed(predecessor.settings, lambda name: names.column(mapping.get(name, name)))
    target = names.column(config.sensor or earlier.get("target") or head.name)
    if names.sensor(target) not in face.quantities:
        raise UserError(
            f'there is no sensor {target!r}; say which to forecast with sensor = "NAME"'
        )

    inputs = _inputs(config, names, target, earlier.get("inputs"))
    derived = earlier.get("derived", {}) | formulas_in_config(history, [target, *inputs])
    absent = [name for name in (target, *inputs) if not _can_read(history, name, derived)]
    if target in absent:
        raise UserError(
            f"the history has no readings of {target!r} among {quoted(history.columns)}; "
            "if it is one of those, give the sensor that `column`"
        )
    if absent and "inputs" not in overrides:
        text = f"{quoted(absent)} as inputs: the history has no readings of them"
        history = replace(history, notes=(*history.notes, Note("skipped", text)))
    given = {"target": target, "inputs": [n for n in inputs if n not in absent], **_shape(config)}
    used = {name: each for name, each in derived.items() if _can_read(history, name, derived)}
    given |= {**overrides, "derived": used | overrides.get("derived", {})}
    if (quantity := history.configs[target]).limits or quantity.low_limits:
        given.setdefault("limit", None)
    recipe = load_recipe(recipe_source or earlier, given)
    check_suitability(recipe)
    history, recipe = prepare(history, recipe)
    _check_served(head, face, history, recipe)
    return history, recipe


def _inputs(
    config: ForecastConfig, names: SensorNames, target: str, earlier: list[str] | None
) -> list[str]:
    """A list names every input. A map names only those that a model calls something else."""
    listed = list(map(names.column, config.inputs.values()))
    is_list = "inputs" in config.model_fields_set and all(c == s for c, s in config.inputs.items())
    return list(dict.fromkeys([*([target] if is_list else earlier or [target]), *listed]))


def _shape(config: ForecastConfig) -> dict[str, float]:
    shape = config.model_dump(include={"step", "horizon", "max_gap"}, exclude_none=True)
    if config.step and config.horizon:  # rounded to whole steps as the agent does it
        shape["horizon"] = config.horizon_steps * config.step
    return shape


def _can_read(history: History, name: str, derived: Mapping[str, Any]) -> bool:
    if history.has(name) and not np.isnan(history.column(name)).all():
        return True
    others = {each: formula for each, formula in derived.items() if each != name}
    return name in derived and all(
        _can_read(history, part, others) for part in derived[name]["inputs"].values()
    )


def _check_served(head: Head, face: Face, history: History, recipe: Recipe) -> None:
    """Refuse, before the training, a model that the gateway would refuse or misread."""
    outline: dict[str, Any] = {
        "job": recipe.job,
        "target": recipe.target,
        "inputs": recipe.inputs,
        "unit": history.units.get(str(recipe.target)),
        "derived": recipe.derived,
        "step_seconds": recipe.step,
        "horizon": recipe.horizon_steps,
        "max_gap": recipe.max_gap,
    }
    model = Model("", Spec.model_construct(**outline), predict=np.asarray)
    alone = Face(sensors=face.sensors, derived=face.derived, forecasts={head.name: head.config})
    try:
        wiring = Wiring(alone, {f"forecasts.{head.name}": model})
        problems = list(unit_mismatches(wiring))
    except UserError as error:
        problems = list(error.problems)
    else:
        names = SensorNames(face)
        problems += [
            f"its inputs would read {source.column!r} from {source.sensor!r}; remove that entry"
            for source in wiring.forecasts[head.name].sources
            if source.sensor in face.sensors and source.sensor != names.sensor(source.column)
        ]
    if problems:
        raise UserError(f"the config would not serve such a model: {'; '.join(problems)}")
