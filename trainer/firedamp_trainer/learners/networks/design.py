"""One network's size and training, with nothing left to a default."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import ceil, inf
from typing import Any, Self

from firedamp_trainer.learners.catalogue import NETWORKS
from firedamp_trainer.learners.hyperparameters import Setting
from firedamp_trainer.learners.networks.architectures import Architecture


@dataclass(frozen=True)
class Design:
    kind: str
    architecture: Architecture
    window: int
    units: int
    layers: int
    activation: str
    optimizer: str
    learning_rate: float
    dropout: float
    batch_size: int
    updates: int
    epochs: int | None = None
    weight_decay: float | None = None

    @classmethod
    def of(cls, kind: str, settings: Mapping[str, Any], samples: int) -> Self:
        """Training on so many samples ends after `epochs` or `updates`, whichever comes first."""
        batches = settings.get("epochs", inf) * ceil(samples / settings["batch_size"])
        updates = min(batches, settings.get("updates", inf))
        return cls(kind, NETWORKS[kind], **{**settings, "updates": updates})

    def settings(self) -> dict[str, Setting]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return {name: value for name, value in values.items() if value is not None}
