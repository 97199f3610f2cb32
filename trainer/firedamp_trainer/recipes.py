"""A recipe: every setting of one training, from a TOML file and the command line."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from firedamp.config.environment import merged
from firedamp.config.face import DEFAULT_MAX_GAP, MAX_HORIZON_STEPS, DerivedConfig, MaxGap
from firedamp.config.section import Duration, Name, Section, must
from firedamp.config.settings import explain, read_toml
from firedamp.errors import UserError, did_you_mean
from firedamp_trainer.history.words import fold
from firedamp_trainer.learners.catalogue import (
    ARIMA_DIFFERENCES,
    AUTO_ESTIMATE,
    AUTO_FORECAST,
    ESTIMATORS,
    LEARNERS,
    VARIANTS,
)
from firedamp_trainer.learners.hyperparameters import (
    AnyCase,
    GeneticStart,
    Hyperparameters,
    Range,
    Setting,
    Settings,
    lowered,
)

_HERE = Path(__file__).parent
# A wheel carries a copy of configs/recipes; a checkout has only the original.
_RECIPE_FOLDERS = (_HERE / "shipped_recipes", _HERE.parents[1] / "configs" / "recipes")


def _names(given: Any) -> Any:
    return [name for name in given.split(",") if name.strip()] if isinstance(given, str) else given


Source = str | PathLike[str] | dict[str, Any] | None
"""A recipe's file or name, or the settings of an earlier model."""
Names = Annotated[tuple[Name, ...], BeforeValidator(_names)]
# mypy cannot follow names that come from a table.
Kind = Literal[LEARNERS]  # type: ignore[valid-type]
Rival = Annotated[Literal[Kind, *ARIMA_DIFFERENCES, *VARIANTS], AnyCase]
Span = Annotated[
    tuple[float, float],
    must(lambda span: span[0] < span[1], "the first value must be below the second"),
]
Method = Literal["pso", "ga", "sweep", "random"]


def _method(given: Any) -> Any:
    return None if lowered(given) == "none" else lowered(given)  # TOML has no null


def _dimension(given: Any) -> Any:
    # Left to the union, a mistake in a range would also be reported as "not a list".
    if isinstance(given, dict):
        return Range.model_validate(given)
    if not isinstance(given, Range | list | tuple):
        raise ValueError("write a list of choices, or a range such as { low = 8, high = 64 }")
    return given


class SearchSettings(Section):
    method: Annotated[Method | None, BeforeValidator(_method)] = None
    """None for no search."""
    trials: int | None = Field(None, ge=1, le=100_000)
    time: Duration | None = None
    population: int | None = Field(None, ge=3, le=1000)
    space: dict[str, Annotated[Range | tuple[Setting, ...], BeforeValidator(_dimension)]] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _values_are_valid(self) -> Self:
        for name, values in self.space.items():
            if name not in (known := Hyperparameters.model_fields):
                raise ValueError(f"space.{name}: unknown key{did_you_mean(name, known)}")
            if not values:
                raise ValueError(f"space.{name}: give at least one value")
            for value in (values.low, values.high) if isinstance(values, Range) else values:
                try:
                    Hyperparameters.model_validate({name: value})
                except ValidationError as error:
                    raise ValueError(f"space.{name}: {value}: {error.errors()[0]['msg']}") from None
        return self


class Recipe(Section):
    """
    >>> recipe = Recipe(model="GRU", learner={"units": 8}, presets={"gru": {"units": 10}})
    >>> recipe.hyperparameters().units, recipe.hyperparameters("lstm").units
    (10, 8)
    >>> recipe.tuned({"units": 4}).hyperparameters().units
    4
    """

    job: Annotated[Literal["forecast", "estimate"], AnyCase] = "forecast"
    target: Name = ""
    """Empty until it is given."""
    inputs: Names = ()
    derived: dict[Name, DerivedConfig] = Field(default_factory=dict)
    step: Duration | None = None
    horizon: Duration | None = None
    horizon_steps: int | None = Field(None, ge=1, le=MAX_HORIZON_STEPS)
    """For a recipe that suits any step. `horizon` wins over it."""
    max_gap: MaxGap = DEFAULT_MAX_GAP
    limit: float | None = None
    """Of the target. The report shows how a forecast would have warned of it."""

    rows: int = Field(0, ge=0)
    """Use only this many of the newest rows. 0 for all."""
    test_share: float | None = Field(None, gt=0, le=0.5)
    validation_share: float | None = Field(None, gt=0, le=0.4)
    coverage: float = Field(0.9, ge=0.5, le=0.99)
    """The share of true values that an estimate's interval is to hold."""

    scaler: Annotated[Literal["changes", "minmax"], AnyCase] = "changes"
    scale_to: Span | None = None
    """The min-max range. None for the job's own."""
    log: Names = ()
    densities: bool = False
    screen: float | None = Field(None, ge=0, lt=1)
    """Keep only the inputs whose Pearson's r with the target is at least this far from zero."""

    model: Annotated[Literal["auto", Kind], AnyCase] = "auto"
    learner: Hyperparameters = Hyperparameters()
    presets: dict[Kind, Hyperparameters] = Field(default_factory=dict)
    """For one kind of model, in place of the values in `learner`."""
    genetic_start: GeneticStart | None = None
    compare: Annotated[tuple[Rival, ...], BeforeValidator(_names)] = ()
    search: SearchSettings = SearchSettings()
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The learners that its own model is made of, or chosen from."""
        if self.model != "auto":
            return (self.model,)
        if self.job == "estimate":
            return AUTO_ESTIMATE
        return AUTO_FORECAST if self.scaler == "changes" else AUTO_FORECAST[:1]

    @property
    def trained_kinds(self) -> tuple[str, ...]:
        """Its own learners, and those that they are compared with."""
        rivals = (VARIANTS.get(name, name) for name in self.compare)
        return tuple(dict.fromkeys((*self.kinds, *(name for name in rivals if name in LEARNERS))))

    @property
    def min_max(self) -> bool:
        """Whether its columns are scaled to a range."""
        return self.job == "estimate" or self.scaler == "minmax"

    @property
    def takes_genetic_start(self) -> bool:
        rivals = (name.startswith("ga-") for name in self.compare)
        return self.job == "estimate" and ("bp" in self.kinds or any(rivals))

    def method(self, kind: str) -> str:
        """The name under which one of its own estimators is trained."""
        return "ga-bp" if kind == "bp" and self.genetic_start else kind

    def hyperparameters(self, kind: str | None = None) -> Hyperparameters:
        """For one learner. By default, those on which all of its own learners agree."""
        first, *others = (
            (self.learner.given() | self.presets.get(each, self.learner).given()).items()
            for each in ((kind,) if kind else self.kinds)
        )
        return Hyperparameters.model_validate(dict(set(first).intersection(*others)))

    def tuned(self, settings: Settings) -> Self:
        """A copy whose own learners all have these hyperparameters."""
        chosen = Hyperparameters.model_validate(settings).given()
        own = {k: v.model_copy(update=chosen) for k, v in self.presets.items() if k in self.kinds}
        shared = self.learner.model_copy(update=chosen if len(own) < len(self.kinds) else {})
        return self.model_copy(update={"presets": self.presets | own, "learner": shared})

    def unused_by_estimators(self) -> set[str]:
        """The keys of `learner` that none of the estimators to be trained takes."""
        taken = (ESTIMATORS[kind].takes() for kind in self.trained_kinds if kind in ESTIMATORS)
        return set(self.learner.given()).difference(*taken)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for folder in _RECIPE_FOLDERS for path in sorted(folder.glob("*.toml"))}


def load_recipe(
    source: Source, overrides: Mapping[str, Any] = {}, reword: Callable[[str], str] = str
) -> Recipe:
    """The source's values, with `overrides` in place of some.

    Each mistake in those begins with its key, which `reword` may turn into an option's name.
    """
    if isinstance(source, dict):
        table, source = source, "the replaced model's settings"
    else:
        table = {} if source is None else read_toml(_locate(str(source)))
    try:
        own = Recipe.model_validate(table)  # alone first, so that the file's mistakes name the file
    except ValidationError as error:
        raise explain(error, Recipe, source) from None
    try:
        recipe = Recipe.model_validate(merged(table, overrides))
    except ValidationError as error:
        raise UserError(*map(reword, explain(error, Recipe, "").args)) from None
    return recipe.model_copy(update=_adapted(own, recipe, overrides))


def _adapted(own: Recipe, recipe: Recipe, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe's other keys, made to follow those that the command line has changed."""
    if "inputs" in overrides:
        inputs = recipe.inputs
    else:
        renamed = {own.target: recipe.target}
        added = overrides.get("derived", ()) if own.inputs else ()
        inputs = (*(renamed.get(name) or name for name in own.inputs), *added)
    used = set(map(fold, (*inputs, recipe.target)))
    gone = {name for name in (*own.inputs, own.target) if fold(name) not in used}
    gone -= {*overrides.get("derived", ())}
    gone -= {
        part
        for name, formula in recipe.derived.items()
        for part in formula.inputs.values()
        if name not in gone and part in recipe.derived
    }
    overruled = dict.fromkeys(overrides.get("learner", ()))
    # The file's settings for an estimator that is no longer trained go with it.
    estimate = own.job == recipe.job == "estimate"
    stale = recipe.unused_by_estimators() - own.unused_by_estimators() - overruled.keys()
    unused = {
        "scale_to": own.min_max and not recipe.min_max,
        "genetic_start": own.takes_genetic_start and not recipe.takes_genetic_start,
    }
    return {
        **{key: None for key in unused if unused[key] and key not in overrides},
        "learner": recipe.learner.model_copy(update=dict.fromkeys(stale if estimate else ())),
        "presets": {k: each.model_copy(update=overruled) for k, each in recipe.presets.items()},
        "inputs": inputs,
        "log": tuple(name for name in recipe.log if name not in gone),
        "derived": {name: each for name, each in recipe.derived.items() if name not in gone},
        "horizon": None if "horizon_steps" in overrides else recipe.horizon,
    }


def _locate(source: str) -> Path:
    path, shipped = Path(source), shipped_recipes()
    if path.is_file() or path.name != source:
        return path
    if path.stem not in shipped:
        hint = did_you_mean(path.stem, shipped) or f" (there are {', '.join(shipped)})"
        raise UserError(f"{source}: no such file, and no recipe of that name{hint}")
    return shipped[path.stem]
