"""Score a model as the gateway would have run it, on the rows that follow those it learned."""

import numpy as np

from firedamp.forecast.model import Model
from firedamp_trainer.evaluation.accuracy import Accuracy
from firedamp_trainer.evaluation.backtest import backtest
from firedamp_trainer.evaluation.stage import stage_model
from firedamp_trainer.history import History


def score_held_out(
    model: Model, history: History, start: float, limit: float | None = None
) -> Accuracy:
    """The agent starts as it would on a gateway, just early enough to have a window at `start`."""
    spec, times = model.spec, history.require_times()
    before = times[: max(int(np.searchsorted(times, start)), 1)][-1]
    recent = history.since(before - (spec.window + spec.max_gap) * (spec.step_seconds or 0.0))
    stage = stage_model(model, recent, {} if limit is None else {"limits": {"alarm": limit}})
    return Accuracy(backtest(stage, recent, start))
