"""Which rows neither model learned from."""

from collections.abc import Mapping
from math import inf

from firedamp.errors import UserError
from firedamp.models.manifest import EstimateCalibration, Model
from firedamp.units import format_local
from firedamp_trainer.backtesting.learned import learned_until
from firedamp_trainer.history import History


class TooFewRows(UserError):
    """The message says how many there are. The command adds how to get more."""


def first_unseen_by_all(
    models: Mapping[str, Model], history: History, asked: float = -inf
) -> float | None:
    """The time of the first such row from `asked` on, or None for a table without times."""
    for name, model in models.items():
        if asked == -inf and not _knows_its_rows(model, history):
            cure = "name the time column with --time" if history.times is None else "give --from"
            raise UserError(f"cannot tell which of these rows {name} learned from; {cure}")
    if (times := history.times) is None:
        return None
    last = format_local(times[-1], history.timezone)
    if asked > times[-1]:
        raise UserError(f"--from is after the history's last row, which is dated {last}")
    until, name = max(
        (learned_until(model, history.timezone), name) for name, model in models.items()
    )
    if until >= times[-1]:
        learned = format_local(until, history.timezone)
        raise TooFewRows(
            f"{name} learned from rows up to {learned}, and the history ends at {last}"
        )
    return float(times[(times > until) & (times >= asked)][0])


def _knows_its_rows(model: Model, history: History) -> bool:
    """Whether the file says which of this history's rows it learned from."""
    calibration = model.spec.calibration
    if isinstance(calibration, EstimateCalibration) and calibration.rows:
        return True
    return model.spec.trained_until is not None and history.times is not None
