"""The settings that learners take, and the ranges over which a search may vary them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from firedamp.config.section import Section


def lowered(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given


AnyCase = BeforeValidator(lowered)
Setting: TypeAlias = int | float | str
Settings: TypeAlias = Mapping[str, Setting]
Activation = Literal["tanh", "sigmoid", "relu", "softmax"]
Optimizer = Literal["adam", "adamw", "nadam", "sgd", "rmsprop", "adagrad", "adadelta"]


class Hyperparameters(Section):
    """What a search may vary. Whatever is None is left to the learner."""

    window: int | None = Field(None, ge=1, le=500)
    units: int | None = Field(None, ge=1, le=512)
    layers: int | None = Field(None, ge=1, le=4)
    activation: Annotated[Activation | None, AnyCase] = None
    optimizer: Annotated[Optimizer | None, AnyCase] = None
    learning_rate: float | None = Field(None, gt=0)
    dropout: float | None = Field(None, ge=0, lt=1)
    batch_size: int | None = Field(None, ge=1)
    epochs: int | None = Field(None, ge=1)
    updates: int | None = Field(None, ge=1)
    """The most batches to learn from, however long the history."""
    kernel_width: float | None = Field(None, ge=1e-3, le=1e3)
    """Of an estimate's Gaussian kernel, exp(-(distance / width)²), on the scaled inputs."""
    goal: float | None = Field(None, ge=0)
    """An estimate's BP network stops once its scaled mean squared error is this low."""
    weight_decay: float | None = Field(None, ge=0)
    """The default networks' optimizer's. For an estimate's, what a squared weight costs."""

    def given(self) -> dict[str, Setting]:
        return self.model_dump(exclude_none=True)


class Range(Section):
    """Whole numbers if the setting is one."""

    low: float
    high: float
    log: bool = False
    plus_root: bool = False
    """Both ends are added to sqrt(inputs + outputs), a rule of thumb for a hidden layer's size."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and with log above zero")
        return self


Space = Mapping[str, Range | tuple[Setting, ...]]
"""For each hyperparameter, a range or a list of choices."""


class GeneticStart(Section):
    """A GA that chooses a BP network's starting weights and biases."""

    population: int = Field(10, ge=3, le=1000)
    generations: int = Field(30, ge=1, le=10_000)
    crossover: float = Field(0.8, ge=0, le=1)
    mutation: float = Field(0.2, ge=0, le=1)


def spelled(settings: Settings) -> str:
    """
    >>> spelled({"units": 8, "optimizer": "adam"}), spelled({})
    ('units 8, optimizer adam', 'the defaults')
    """
    return ", ".join(f"{name} {value}" for name, value in settings.items()) or "the defaults"
