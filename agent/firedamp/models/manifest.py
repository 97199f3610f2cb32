"""A model file's manifest as typed records, and a loaded model as the engine sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from firedamp.config.face import DEFAULT_MAX_GAP, MAX_HORIZON_STEPS, DerivedConfig, MaxGap
from firedamp.scaling.levels import Levels
from firedamp.state import State

Vector: TypeAlias = NDArray[np.float32]
Predictor: TypeAlias = Callable[[NDArray[np.floating]], Vector]
"""One flat vector in, one out. The whole horizon is one call."""


class _ManifestRecord(BaseModel):
    """Field names, or their aliases, are the file's format."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )


class ChangesScaler(_ManifestRecord):
    """Where the online scaler of a default forecast starts."""

    kind: Literal["changes"] = "changes"
    spreads: list[State]
    """For each input, the stored state of its `Spread`."""
    corrector_features: int = Field(alias="clues", ge=0)
    """How many the online correction learns from: the scaler's, and the graph's summary."""


class MinMaxScaler(_ManifestRecord):
    """The fixed scaling of the papers' forecasts, and of estimates. See `Levels`."""

    kind: Literal["levels"] = "levels"
    columns: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    knees: tuple[float, ...]
    span: tuple[float, float]
    usual: Sequence[float] | None = None
    """For a forecast, each input's scaled mean in training, which fills an outage."""
    unit: float | None = None
    """For a forecast, its RMSE on held-out rows. The calibration is in multiples of this."""

    @classmethod
    def of(
        cls, levels: Levels, usual: Sequence[float] | None = None, unit: float | None = None
    ) -> Self:
        return cls.model_validate(vars(levels) | {"usual": usual, "unit": unit}, extra="ignore")

    def levels(self) -> Levels:
        return Levels(self.columns, self.low, self.high, self.knees, self.span)


class ForecastCalibration(_ManifestRecord):
    """Where a forecast's intervals and probabilities start. If empty, from a random walk's."""

    factors: tuple[float, ...] | None = None
    """On the graph's widths, for each step of the horizon."""
    paths: str | None = None
    """Held-out errors over whole horizons, as `bands.pack_paths` writes them."""


class EstimateCalibration(_ManifestRecord):
    coverage: float
    factor: float
    """How many of the graph's standard deviations take in `coverage` of the true values."""
    linear: Sequence[float] = ()
    """The intercept and slopes of the linear fit that a backtest compares the model with."""
    rows: str | None = None
    """For a table without times, the training rows' checksums, by which a backtest knows them."""


class Spec(_ManifestRecord):
    """All that a model file says besides its graph."""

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
    max_gap: MaxGap = DEFAULT_MAX_GAP
    timezone: str | None = None
    scaler: ChangesScaler | MinMaxScaler = Field(discriminator="kind")
    calibration: ForecastCalibration | EstimateCalibration = Field(
        default_factory=ForecastCalibration
    )
    ranges: dict[str, tuple[float, float]] = {}
    """Each column's lowest and highest value in training."""
    scores: dict[str, Any] = {}
    trained_until: float | None = None
    """Epoch seconds of the last row that anything was fitted to."""

    @model_validator(mode="after")
    def _parts_suit_the_job(self) -> Self:
        scaler, estimate = self.scaler, self.job == "estimate"
        if estimate != isinstance(self.calibration, EstimateCalibration):
            raise ValueError(f"the calibration does not suit the job {self.job!r}")
        if estimate and not isinstance(scaler, MinMaxScaler):
            raise ValueError("an estimate needs a min-max scaler")
        if not estimate and isinstance(scaler, MinMaxScaler) and not (scaler.usual and scaler.unit):
            raise ValueError("a forecast's min-max scaler needs `usual` and `unit`")
        return self


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    """The learner and a checksum of the file's content, such as `gru-3f2a9c`."""
    spec: Spec
    predict: Predictor = field(compare=False)
