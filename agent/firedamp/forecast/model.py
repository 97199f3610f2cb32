"""A trained model as the engine sees it: a description, and a function that is already loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from firedamp.config.face import MAX_HORIZON_STEPS, DerivedConfig

Vector: TypeAlias = NDArray[np.float32]
Predictor: TypeAlias = Callable[[NDArray[np.floating]], Vector]
"""One flat vector in, one out. The whole horizon is one call."""


class Spec(BaseModel):
    """All that a model file says besides its graph."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    job: Literal["forecast", "estimate"]
    learner: str = Field(pattern=r"^[a-z0-9_+-]{1,40}$")
    target: str
    inputs: tuple[str, ...] = Field(min_length=1)
    unit: str | None = None
    derived: dict[str, DerivedConfig] = {}
    """Inputs that are computed from other columns."""
    step_seconds: float | None = Field(None, gt=0)
    """None for an estimate that was trained on a table without times."""
    window: int = Field(1, ge=1, le=10_000)
    horizon: int = Field(0, ge=0, le=MAX_HORIZON_STEPS)
    max_gap: int = Field(5, ge=0, le=100)
    timezone: str | None = None
    scaler: dict[str, Any] = {}
    """The scaler's kind, settings and starting state."""
    calibration: dict[str, Any] = {}
    """What turns the graph's spread into intervals that hold their coverage."""
    ranges: dict[str, tuple[float, float]] = {}
    """Each column's lowest and highest value in training."""
    scores: dict[str, Any] = {}
    trained_until: float | None = None
    """Epoch seconds of the last row that anything was fitted to."""


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    """The learner and a checksum of the file's content, such as `gru-3f2a9c`."""
    spec: Spec
    predict: Predictor = field(compare=False)
