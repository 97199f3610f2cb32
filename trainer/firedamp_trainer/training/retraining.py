"""Train a model in place of another: take over its settings, and keep it for a comparison."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

from firedamp.errors import UserError
from firedamp.models.file import read_model
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Model, Spec
from firedamp_trainer.backtest.learned import training_zone
from firedamp_trainer.history import History
from firedamp_trainer.history.read.times.zones import same_wall_clock
from firedamp_trainer.history.table import ExcludedPeriod
from firedamp_trainer.learners.catalogue import LEARNERS, VARIANTS
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.outcome import Outcome

RECIPE = "recipe.json"
"""A member of the model file that no agent reads, so any release can serve the file."""
EXCLUDED = "excluded.json"
"""Another such member: the periods that the training left out."""
PREVIOUS = "previous"
"""The folder, beside a model, that holds the one which it replaced."""


@dataclass(frozen=True)
class Predecessor:
    path: Path
    model: Model
    settings: dict[str, Any]
    """As the keys of a recipe."""
    complete: bool
    """The file kept its recipe. Otherwise the settings are those that its manifest shows."""
    excluded: tuple[ExcludedPeriod, ...] = ()

    def excluded_from(self, history: History) -> list[ExcludedPeriod]:
        """Its periods under this history's names. They move with their rows to a corrected zone."""
        periods, zone = [], training_zone(self.model)
        for period in self.excluded:
            start, end = (
                time if zone == "UTC" else same_wall_clock(time, zone, history.timezone)
                for time in (period.start, period.end)
            )
            name = period.column
            column = history.resolve(name) if name and history.has(name) else name
            periods.append(replace(period, column=column, start=start, end=end))
        return periods

    def __str__(self) -> str:
        text = f"with the settings of {self.model.id} in {self.path}"
        return text if self.complete else f"{text}, which does not record its hyperparameters"


def read_predecessor(path: Path) -> Predecessor:
    model = read_model(path)
    try:
        with zipfile.ZipFile(path) as archive:
            settings = dict(orjson.loads(archive.read(RECIPE)))
            listed = orjson.loads(archive.read(EXCLUDED)) if EXCLUDED in archive.namelist() else ()
        return Predecessor(path, model, settings, True, tuple(ExcludedPeriod(**p) for p in listed))
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile):
        return Predecessor(path, model, _shown_by(model.spec), False)


def _shown_by(spec: Spec) -> dict[str, Any]:
    kind = VARIANTS.get(spec.learner, spec.learner)
    settings = spec.model_dump(include={"job", "target", "inputs", "derived"}, exclude_none=True)
    settings["model"] = kind if kind in LEARNERS else "auto"
    if spec.job == "forecast":
        settings |= {
            "step": spec.step_seconds,
            "horizon": spec.horizon * (spec.step_seconds or 0),
            "max_gap": spec.max_gap,
            "learner": {"window": spec.window},
        }
    if isinstance(scaler := spec.scaler, MinMaxScaler):
        logged = [name for name, knee in zip(scaler.columns, scaler.knees, strict=True) if knee]
        settings |= {"scaler": "minmax", "scale_to": scaler.span, "log": logged}
    if isinstance(spec.calibration, EstimateCalibration):
        settings["coverage"] = spec.calibration.coverage
    if spec.learner.startswith("ga-"):
        settings["genetic_start"] = {}
    return settings


def renamed(settings: dict[str, Any], column_of: Callable[[str], str]) -> dict[str, Any]:
    """A recipe's keys, with each column under the name that it has now."""
    lists = {key: list(map(column_of, settings.get(key, ()))) for key in ("inputs", "log")}
    derived = {
        column_of(name): formula
        | {"inputs": {role: column_of(part) for role, part in formula["inputs"].items()}}
        for name, formula in settings.get("derived", {}).items()
    }
    return settings | lists | {"target": column_of(settings["target"]), "derived": derived}


def draft_of(out: Path) -> Path:
    return out.with_suffix(".unfinished")


@contextmanager
def trained_draft(
    history: History, recipe: Recipe, out: Path, jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Outcome, Path]]:
    """Train into a file beside `out`, which is deleted unless `install` takes it."""
    from firedamp_trainer.training.train import train  # scipy takes seconds to import

    draft = draft_of(out)
    try:
        outcome = train(history, recipe, draft, jobs, scheduler)
        if outcome.search:
            recipe = recipe.tuned(outcome.search.best.settings)
        with zipfile.ZipFile(draft, "a") as archive:
            archive.writestr(zipfile.ZipInfo(RECIPE), recipe_member(recipe))
            if history.excluded:
                archive.writestr(zipfile.ZipInfo(EXCLUDED), orjson.dumps(history.excluded))
        yield outcome, draft
    finally:
        draft.unlink(missing_ok=True)


def install(draft: Path, out: Path) -> Path | None:
    """Replace `out` in one step. Returns where the replaced model is kept, if it differed."""
    kept = _keep(out) if out.is_file() and out.read_bytes() != draft.read_bytes() else None
    draft.replace(out)
    return kept


def recipe_member(recipe: Recipe) -> bytes:
    """The next training takes what a search found, and does not search again."""
    settings = recipe.model_dump(exclude_defaults=True, exclude={"search", "horizon_steps"})
    return orjson.dumps(settings)


def _keep(path: Path) -> Path:
    """An earlier copy may be of the model that is still in service, so it stays under its id."""
    kept = path.parent / PREVIOUS / path.name
    kept.parent.mkdir(exist_ok=True)
    if kept.is_file():
        try:
            label = read_model(kept).id
        except UserError:
            label = "damaged"
        kept.replace(kept.with_stem(f"{kept.stem}.{label}"))
    kept.write_bytes(path.read_bytes())
    return kept
