"""A model file, with the record of its training that lets it be trained again."""

import io
import zipfile
import zlib
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import orjson

from firedamp.errors import UserError
from firedamp.models.file import open_model, pack_model, read_model, read_model_bytes
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Spec
from firedamp_trainer.api.display import framed
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.backtesting.learned import training_zone
from firedamp_trainer.history import ExcludedPeriod, History
from firedamp_trainer.history.read.times.zones import same_wall_clock
from firedamp_trainer.learners.catalogue import LEARNERS, VARIANTS
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.outcome import Fit, Outcome

RECIPE, EXCLUDED, OPTIONS = "recipe.json", "excluded.json", "options.json"
"""Members of the file that no agent reads: the training's settings,
the periods that it left out, and the options that its history was read with."""
PREVIOUS = "previous"
"""The folder, beside a model, that holds the one which it replaced."""


class Model:
    """`train` and `load` give one. In a notebook, one that was just trained shows its report."""

    def __init__(self, content: bytes, path: Path | None = None) -> None:
        self._content, self.path, source = content, path, path or "the new model"
        self.served = open_model(content, source)
        """What an agent makes of the file."""
        self.id, self.spec = self.served.id, self.served.spec
        self._training: tuple[Outcome, History] | None = None
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            try:
                names = {RECIPE, EXCLUDED, OPTIONS}.intersection(archive.namelist())
                kept = {name: orjson.loads(archive.read(name)) for name in names}
                self.settings: dict[str, Any] = dict(kept.get(RECIPE) or _shown_by(self.spec))
                """As the keys of a recipe."""
                self.read_options: dict[str, Any] = dict(kept.get(OPTIONS, ()))
                self._excluded = [ExcludedPeriod(**period) for period in kept.get(EXCLUDED, ())]
            except (TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
                raise UserError(
                    f"{source}: its record of its training is damaged ({error})"
                ) from None
        self._has_recipe = RECIPE in kept

    @classmethod
    def of(cls, fit: Fit, outcome: Outcome, history: History, recipe: Recipe) -> Self:
        """The next training takes what a search found, and does not search again."""
        held = tuple(sorted(history.on_change)) if history.options.on_change else ()
        options = replace(history.options, timezone=None, exclude=(), on_change=held)
        kept = {
            RECIPE: recipe.model_dump(exclude_defaults=True, exclude={"search", "horizon_steps"}),
            EXCLUDED: history.excluded,
            OPTIONS: options.given(),
        }
        model = cls(pack_model(fit.spec, fit.graph, fit.test_input, kept))
        model._training = outcome, history
        return model

    @property
    def outcome(self) -> Outcome | None:
        """Its errors on rows that it had not learned from. None for a model that was loaded."""
        return self._training[0] if self._training else None

    @cached_property
    def report(self) -> str | None:
        """The page that `firedamp train` writes. None for a model that was loaded."""
        from firedamp_trainer.reports.html import training_report

        return self._training and training_report(self._training[0], self.served, self._training[1])

    def save(self, path: str | PathLike[str]) -> Path | None:
        """Write it whole or not at all, since an agent may be watching that file.

        Returns where the model that it replaces is kept, if there was another.
        """
        check_outputs({"save": (path := Path(path))}, ())
        draft = path.with_name(f".{path.name}.part")
        draft.write_bytes(self._content)
        kept = _keep(path) if path.is_file() and path.read_bytes() != self._content else None
        draft.replace(path)
        return kept

    def excluded_from(self, history: History) -> list[ExcludedPeriod]:
        """Its periods under this history's names. They move with their rows to a corrected zone."""
        periods, zone = [], training_zone(self.served)
        for period in self._excluded:
            start, end = (
                time if zone == "UTC" else same_wall_clock(time, zone, history.timezone)
                for time in (period.start, period.end)
            )
            name = period.column
            column = history.resolve(name) if name and history.has(name) else name
            periods.append(replace(period, column=column, start=start, end=end))
        return periods

    @property
    def origin(self) -> str:
        """Completes "retraining with the settings of ..."."""
        text = f"{self.id} in {self.path}"
        return text if self._has_recipe else f"{text}, which does not record its hyperparameters"

    @property
    def summary(self) -> str:
        """What `firedamp train` prints: its errors and the verdicts. Empty for a loaded model."""
        from firedamp_trainer.reports import terminal

        return "\n".join(terminal.lines(self.outcome, self.spec.unit) if self.outcome else ())

    def __repr__(self) -> str:
        spec = self.spec
        return f"<Model {self.id}: the {spec.job} of {spec.target}, from {', '.join(spec.inputs)}>"

    def _repr_html_(self) -> str | None:
        return framed(self.report)


def load(path: str | PathLike[str] | Model) -> Model:
    """Open a model file of any release, once its checksums and its self-test hold."""
    return path if isinstance(path, Model) else Model(read_model_bytes(Path(path)), Path(path))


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
