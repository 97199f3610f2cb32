"""A head is one model to train, with its files. A config has one for each of its forecasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from firedamp.commission.deliveries import unit_mismatches
from firedamp.config import Face, ForecastConfig
from firedamp.config.names import SensorNames
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.models import manifest
from firedamp.models.file import file_stem
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.api.trainings import Plan, plan
from firedamp_trainer.history import History, Note
from firedamp_trainer.history.words import quoted
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.configured import formulas_in_config
from firedamp_trainer.training.preparation import outline

PAGE = "face.html"


@dataclass(frozen=True)
class Head:
    name: str
    out: Path
    report: Path
    config: ForecastConfig | None = None
    """None for the one model that `--target` or a recipe describes."""
    retrains: bool = True
    """It starts from the settings of the model that it replaces."""

    @classmethod
    def in_folder(cls, folder: Path, name: str, config: ForecastConfig) -> Self:
        out = folder / f"{file_stem(name)}.firedamp"
        clashes = out.with_suffix(".html").name.casefold() == PAGE
        return cls(name, out, out.with_suffix(".forecast" * clashes + ".html"), config)

    @property
    def served_elsewhere(self) -> Path | None:
        """The model that the config names, unless that is the one in the output folder."""
        path = self.config and self.config.model
        return path if path and path.is_file() and path.resolve() != self.out.resolve() else None

    @cached_property
    def predecessor(self) -> Model | None:
        """The model that it replaces, or else the one that the config names."""
        path = self.out if self.out.is_file() else self.served_elsewhere
        if not (path and self.retrains):
            return None
        try:
            found = load(path)
        except UserError as error:
            raise UserError(f"{error}; or delete it, to train with the defaults") from None
        if self.config and found.spec.job != "forecast":
            raise UserError(f"{path} is no model of a forecast; move it away")
        return found

    def plan(
        self, face: Face, history: History, recipe: str | None, overrides: Mapping[str, Any]
    ) -> Plan:
        """The command line wins over the config, and that over the recipe file or, without one,
        over the settings of the model that is replaced.
        """
        kept = earlier.settings if (earlier := self.predecessor) else {}
        if not (config := self.config):
            return plan(history, recipe or kept, overrides)
        names, mapping = SensorNames(face), dict(config.inputs)
        if earlier:
            mapping |= {earlier.spec.target: config.sensor} if config.sensor else {}
            kept = _renamed(kept, lambda name: names.column(mapping.get(name, name)))
        target = names.column(config.sensor or kept.get("target") or self.name)
        if names.sensor(target) not in face.quantities:
            raise UserError(
                f'there is no sensor {target!r}; say which to forecast with sensor = "NAME"'
            )

        inputs = _inputs(config, names, target, kept.get("inputs"))
        derived = kept.get("derived", {}) | formulas_in_config(history, [target, *inputs])
        absent = [name for name in (target, *inputs) if not _can_read(history, name, derived)]
        if target in absent:
            raise UserError(
                f"the history has no readings of {target!r} among {quoted(history.columns)}; "
                "if it is one of those, give the sensor that `column`"
            )
        if absent and "inputs" not in overrides:
            text = f"{quoted(absent)} as inputs: the history has no readings of them"
            history = history.noted(Note("skipped", text))
        given = {
            "target": target,
            "inputs": [n for n in inputs if n not in absent],
            **_shape(config),
        }
        given["derived"] = {
            n: each for n, each in derived.items() if _can_read(history, n, derived)
        }
        if (quantity := history.configs[target]).limits or quantity.low_limits:
            given["limit"] = None
        planned = plan(history, recipe or kept, overrides, given)
        _check_served(self.name, face, *planned)
        return planned


class Job(NamedTuple):
    head: Head
    plan: Plan
    notes: Sequence[str]
    """What the page is to say of this head alone."""

    def run(self, jobs: int | None, scheduler: str | None) -> tuple[Model, Path | None]:
        """Write the report and the model. Also returns where a replaced model is kept."""
        head = self.head
        trial_log = head.out.with_suffix(".trials.jsonl")  # kept until the model is written
        model = self.plan.fit(jobs, scheduler, trial_log)
        head.report.write_text(str(model.report), encoding="utf-8")
        kept = model.save(head.out)
        if self.plan.recipe.search.method:
            trial_log.unlink(missing_ok=True)
        return model, kept


def _renamed(settings: dict[str, Any], column_of: Callable[[str], str]) -> dict[str, Any]:
    """A recipe's keys, with each column under the name that it has now."""
    lists = {key: list(map(column_of, settings.get(key, ()))) for key in ("inputs", "log")}
    derived = {
        column_of(name): formula
        | {"inputs": {role: column_of(part) for role, part in formula["inputs"].items()}}
        for name, formula in settings.get("derived", {}).items()
    }
    return settings | lists | {"target": column_of(settings["target"]), "derived": derived}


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
    if history.has(name) and not history.is_silent(name):
        return True
    others = {each: formula for each, formula in derived.items() if each != name}
    return name in derived and all(
        _can_read(history, part, others) for part in derived[name]["inputs"].values()
    )


def _check_served(name: str, face: Face, history: History, recipe: Recipe) -> None:
    """Refuse, before the training, a model that the gateway would refuse or misread."""
    spec = manifest.Spec.model_construct(**outline(history, recipe))
    model = manifest.Model("", spec, predict=np.asarray)
    alone = Face(sensors=face.sensors, derived=face.derived, forecasts={name: face.forecasts[name]})
    try:
        wiring = Wiring(alone, {f"forecasts.{name}": model})
        problems = list(unit_mismatches(wiring))
    except UserError as error:
        problems = list(error.args)
    else:
        names = SensorNames(face)
        problems += [
            f"its inputs would read {source.column!r} from {source.sensor!r}; remove that entry"
            for source in wiring.forecasts[name].sources
            if source.sensor in face.sensors and source.sensor != names.sensor(source.column)
        ]
    if problems:
        raise UserError(f"the config would not serve such a model: {'; '.join(problems)}")
