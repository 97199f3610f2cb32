"""An estimate's backtest. It needs no TensorFlow.

A history with times goes through the engine. The rows of a table without times are unrelated
samples, so each is given to the engine's `Estimator` alone.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firedamp.errors import UserError
from firedamp.forecast.estimator import Estimator
from firedamp.messages import Estimate
from firedamp.models.manifest import EstimateCalibration, Model, Spec
from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import SlotMeans
from firedamp_trainer.backtesting.driver import Driver
from firedamp_trainer.backtesting.learned import learned_until
from firedamp_trainer.backtesting.scores import Errors, HeldOut
from firedamp_trainer.backtesting.setups import setup_for_model
from firedamp_trainer.history.derived import formulas_for, with_derived
from firedamp_trainer.history.quality.flags import interpolated
from firedamp_trainer.history.table import History


@dataclass(frozen=True, eq=False)
class EstimateScores:
    errors: Errors
    linear_fit: Errors
    """Of the least-squares fit that the model file holds, on the same rows."""
    rows: HeldOut
    held_out: bool
    """Whether the scored rows are new to the model. If any are, only those are scored."""
    keys: Floats
    """Of each scored row, its origin or, in a table without times, its number."""
    linear: Floats
    """The linear fit's estimate for each."""


@dataclass(frozen=True, eq=False)
class EstimateRecord:
    messages: list[Estimate]
    scores: EstimateScores | None
    """None if no estimate has a measured target to be compared with."""
    interpolated: tuple[str, ...] = ()

    @property
    def answered(self) -> float:
        """The share that have a value, of the estimates that had all their inputs."""
        tried = [each.status == "ok" for each in self.messages if each.extrapolating is not None]
        return sum(tried) / len(tried) if tried else 1.0


def backtest_estimate(model: Model, history: History, step: float | None = None) -> EstimateRecord:
    """`step` is the key of `[estimates.NAME]`, with the same default."""
    spec = model.spec
    derived, _ = with_derived(history, formulas_for(spec.inputs, spec.derived))
    try:
        table = np.column_stack([*map(derived.column, spec.inputs), _truth(derived, spec)])
    except UserError as error:
        raise UserError(f"the model needs {', '.join(spec.inputs)}, but {error}") from None
    if (times := history.times) is None:
        messages = list(_row_by_row(model, table[:, :-1]))
        rows = np.flatnonzero([each.status == "ok" for each in messages])
        return EstimateRecord(messages, _scores(spec, messages, table[rows], rows.astype(float)))
    if not len(times):
        return EstimateRecord([], None)

    setup = setup_for_model(model, history, {}, step)
    driver = Driver(setup, history)
    step = driver.engine.estimates[setup.name].plan.step_seconds
    messages = [
        message
        for event in driver.whole_run({}, extra_seconds=step)
        for message in driver.engine.handle(event)
        if isinstance(message, Estimate)
    ]
    origins = np.array([each.origin for each in messages if each.status == "ok"], dtype=float)
    # As in the engine, an input holds its last reading. The truth must be read in the slot itself.
    *inputs, truth = (SlotMeans(times[~np.isnan(v)], v[~np.isnan(v)], step, 0) for v in table.T)
    answered = np.column_stack([*(each.at(origins, inf) for each in inputs), truth.at(origins)])
    until = learned_until(model, history.timezone) + step - 1e-3
    scores = _scores(spec, messages, answered, origins, until)
    return EstimateRecord(messages, scores, interpolated_for(spec, history))


def _row_by_row(model: Model, rows: Floats) -> Iterator[Estimate]:
    spec, estimator = model.spec, Estimator(model)
    for row in rows.tolist():
        values = dict(zip(spec.inputs, row, strict=True))
        try:
            yield estimator.message(spec.target, values, None, None, spec.unit)
        except ArithmeticError:
            yield Estimate(spec.target, "failed", None, None, spec.unit, model=model.id)


def _scores(
    spec: Spec, messages: list[Estimate], table: Floats, keys: Floats, until: float | None = None
) -> EstimateScores | None:
    """`table` has the inputs and then the truth, in a row for each message with status `ok`.

    With times, the `keys` are origins, and the model learned from those before `until`. Without,
    it knows its training rows by their checksums.
    """
    assert isinstance(spec.calibration, EstimateCalibration)
    if until is None or spec.trained_until is None:
        checksums = np.frombuffer(b64decode(spec.calibration.rows or ""), dtype="<u4")
        learned = np.isin(_checksums(table), checksums)
    else:
        learned = keys < until
    known = ~np.isnan(table).any(axis=1)
    if not known.any():
        return None
    new = known & ~learned
    scored = new if new.any() else known
    figures = [(each.value, each.lower, each.upper) for each in messages if each.status == "ok"]
    mean, lower, upper = np.array(figures, dtype=float)[scored].T
    inputs, truth = table[scored, :-1], table[scored, -1]
    intercept, *slopes = spec.calibration.linear
    linear = inputs @ slopes + intercept
    return EstimateScores(
        errors=Errors.of(spec.learner, truth, mean),
        linear_fit=Errors.of("linear fit", truth, linear),
        rows=HeldOut(None if until is None else keys[scored], truth, mean, lower, upper),
        held_out=bool(new.any()),
        keys=keys[scored],
        linear=linear,
    )


def interpolated_for(spec: Spec, history: History) -> tuple[str, ...]:
    """Of the columns that an estimate is made from or scored on."""
    parts = (part for formula in spec.derived.values() for part in formula.inputs.values())
    names = filter(history.has, (spec.target, *spec.inputs, *parts))
    return interpolated(history, map(history.resolve, names))


def remembered(table: History, spec: Spec) -> dict[str, Any]:
    """What a model file keeps of its training rows, for a later backtest.

    That is a linear fit as the baseline and, if the rows have no times, a checksum of each.
    """
    rows, truth = np.column_stack([*map(table.column, spec.inputs)]), table.column(spec.target)
    centre, spread = rows.mean(axis=0), np.where(np.ptp(rows, axis=0), rows.std(axis=0), np.inf)
    slopes = np.linalg.lstsq((rows - centre) / spread, truth - truth.mean())[0] / spread
    kept: dict[str, Any] = {"linear": [float(truth.mean() - centre @ slopes), *slopes.tolist()]}
    if table.times is None:
        kept["rows"] = b64encode(np.unique(_checksums(np.c_[rows, truth])).tobytes()).decode()
    return kept


def _truth(history: History, spec: Spec) -> Floats:
    try:
        history, _ = with_derived(history, formulas_for([spec.target], spec.derived))
        return history.column(spec.target)
    except UserError:
        return np.full(len(history), np.nan)


def _checksums(table: Floats) -> NDArray[np.uint32]:
    with np.errstate(over="ignore"):
        return np.array([zlib.crc32(row.tobytes()) for row in table.astype("<f4")], dtype="<u4")
