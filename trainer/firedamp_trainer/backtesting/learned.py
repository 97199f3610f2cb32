"""Which rows a model has learned from, and the zone in which it read their times."""

from math import inf

from firedamp.models.manifest import Model
from firedamp_trainer.history import History
from firedamp_trainer.history.read.times.zones import same_wall_clock

READ_IN = "times_read_in"
"""A key of `Spec.scores`, for a model whose own `timezone` is unset: it reads no time of day."""


def training_zone(model: Model) -> str | None:
    return model.spec.timezone or model.spec.scores.get(READ_IN)


def learned_until(model: Model | None, timezone: str | None) -> float:
    """The time up to which the model may have learned from a history in this zone, or -inf.

    If it was trained in another zone, the same wall-clock times were read as other instants.
    """
    if not model or (until := model.spec.trained_until) is None:
        return -inf
    return max(until, same_wall_clock(until, training_zone(model), timezone))


def first_unseen(model: Model | None, history: History) -> float:
    """The time of the first row that the model did not learn from, or -inf if there is none."""
    times = history.require_times()
    unseen = times[times > learned_until(model, history.timezone)]
    return unseen[0].item() if len(unseen) else -inf
