"""Derived columns: parse `--derive`, and add the columns with the agent's own formulas."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from math import inf, isnan

import numpy as np
from pydantic import ValidationError

from firedamp.config.derived import ROLES, DerivedConfig, in_order
from firedamp.config.formula import misread
from firedamp.engine.wiring import default_silence
from firedamp.errors import UserError, did_you_mean
from firedamp.events import Tick
from firedamp.stream.derived import Derivation, Result, Value
from firedamp.stream.formula import Formula
from firedamp.stream.inputs import Input, InputReading
from firedamp_trainer.history.table import History, Note, usual_interval
from firedamp_trainer.history.words import known_as

SPELLING = (
    "NAME=FORMULA, A/B, KIND, or NAME=KIND:ROLE=COLUMN,... such as Graham=graham:co=Goaf CO,ppm=co"
)

# With no unit to go by, a gas that ever reads above this is probably not in %.
_DOUBTFUL_PERCENT = {
    "co": 1.0,
    "h2": 1.0,
    "co2": 30.0,
}


def parse_derived(text: str) -> tuple[str, DerivedConfig]:
    """One `--derive`. A gas that is not named is read from the column of its own name.

    >>> parse_derived("CO/CO2")[1].inputs
    {'numerator': 'CO', 'denominator': 'CO2'}
    >>> name, config = parse_derived("Fire=graham:co=Goaf CO,ppm=co")
    >>> name, config.inputs, config.ppm
    ('Fire', {'co': 'Goaf CO', 'o2': 'o2', 'n2': 'n2'}, ('co',))
    """
    head, _, listed = text.partition(":")
    name, _, formula = (part.strip() for part in head.rpartition("="))
    pairs = [pair.partition("=") for pair in listed.split(",") if pair.strip()]
    inputs = {role.strip().lower(): column.strip() for role, _, column in pairs}
    kind = formula.lower().replace("-", "_")
    fields: dict[str, object]
    if kind in ROLES:
        ppm = inputs.pop("ppm", None)
        # A gas that is named in place of nitrogen asks for nitrogen by difference.
        needed = [role for role in ROLES[kind][0] if role != "n2" or "ch4" not in inputs]
        fields = {"kind": kind, "inputs": {role: role for role in needed} | inputs}
        if ppm is not None:
            fields["ppm"] = [r for r in ppm.lower().replace("+", " ").split() if r != "none"]
    elif name:
        fields = {"formula": text.partition("=")[2]}
    elif text.count("/") == 1:
        formula, roles = text.strip(), ROLES["ratio"][0]
        fields = {"kind": "ratio", "inputs": dict(zip(roles, text.split("/"), strict=True))}
    else:
        raise UserError(f"--derive {text!r}: write {SPELLING}{did_you_mean(kind, ROLES)}")
    try:
        return name or formula, DerivedConfig.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UserError(f"--derive {text!r}: {problem}") from None


def with_derived(
    history: History, wanted: Mapping[str, DerivedConfig]
) -> tuple[History, dict[str, DerivedConfig]]:
    """The history with the columns added, and their formulas in full, for `Spec.derived`.

    A column that the table brings along is computed anew, since the gateway will compute it.
    Only if the table lacks its parts is it taken as it stands, and then it has no formula.
    """
    settled = {}
    for name in filter(wanted.__contains__, in_order(wanted)):
        config = wanted[name]
        for complaint in misread(config.formula, {*history.columns, *history.aliases} - {name}):
            raise UserError(f"to derive {name!r}: {complaint}")
        own = known_as(name, history.columns)
        try:
            inputs = {role: history.resolve(column) for role, column in config.inputs.items()}
        except UserError as error:
            if own:
                continue
            raise UserError(f"to derive {name!r}: {error}") from None
        if own in inputs.values():
            raise UserError(f"{name!r} would replace a column that it is derived from; rename it")
        config = config.model_copy(update={"inputs": inputs})
        if config.ppm is None:
            config = config.model_copy(update={"ppm": _roles_in_ppm(history, name, config)})
        history = _with_column(history, own or name, config)
        settled[own or name] = config
    return history, settled


def formulas_for(
    columns: Iterable[str], derived: Mapping[str, DerivedConfig]
) -> dict[str, DerivedConfig]:
    """The formulas that a model of these columns needs, also by way of one another."""
    needed = {name: derived[name] for name in columns if name in derived}
    for config in list(needed.values()):
        needed |= formulas_for(config.inputs.values(), derived)
    return needed


def max_silence(history: History, column: str) -> float:
    """The config's, or else the one that suits the time between the column's readings."""
    if (config := history.configs.get(column)) and config.max_silence:
        return config.max_silence
    times = history.require_times()[~np.isnan(history.recorded(column))]
    return default_silence(usual_interval(times))


def _roles_in_ppm(history: History, name: str, config: DerivedConfig) -> tuple[str, ...]:
    """A wrong guess would put an index out by 10,000 times, so refuse if a unit is unclear."""
    if config.kind in (None, "ratio"):
        return ()
    roles = []
    for role, column in config.inputs.items():
        unit, highest = history.units.get(column, ""), np.fmax.reduce(history.columns[column])
        if "ppm" in (unit or column).casefold():
            roles.append(role)
        elif "%" not in (unit or column) and highest > _DOUBTFUL_PERCENT.get(role, 100):
            raise UserError(
                f"to derive {name!r}: {column!r} has no unit and reaches {highest:g}; say which "
                f"gases are in ppm, as in --derive {name}={config.kind}:ppm={role} (or ppm=none)"
            )
    return tuple(roles)


def _with_column(history: History, name: str, config: DerivedConfig) -> History:
    values, calibrating = np.full(len(history), np.nan), np.zeros(len(history), bool)
    known = calibrating.copy()
    for row, (reading, (low, high), _) in _computed(history, config):
        known[row], calibrating[row] = True, reading.calibrating
        values[row] = low if low == high else np.nan
    set_aside = {column: kept for column, kept in history.set_aside.items() if column != name}
    if calibrating.any():
        set_aside[name] = np.where(calibrating, values, np.nan)
    text = f"{name} is " + (
        config.formula or f"the {config.kind} of {', '.join(config.inputs.values())}"
    )
    if config.ppm:
        text += f", with {' and '.join(config.ppm)} in ppm"
    if name in history.columns:
        text += ", in place of the table's own column"
    if undefined := int(np.isnan(values[known]).sum()):
        text += f"; it is undefined in {undefined:,} of {int(known.sum()):,} rows"
    columns = history.columns | {name: np.where(calibrating, np.nan, values)}
    return replace(history, columns=columns, set_aside=set_aside).noted(Note("read", text))


def _computed(history: History, config: DerivedConfig) -> Iterator[tuple[int, Value]]:
    """Each value with its row, as the agent would compute it if the history were replayed."""
    timed = history.times is not None
    # Rows without times are unrelated samples, so no reading stands in for a missing one.
    spans = Formula(config).spans
    times = history.require_times() if timed or spans else 3600.0 * np.arange(len(history))
    inputs = {
        column: Input(timed and max_silence(history, column), column in history.on_change)
        for column in config.inputs.values()
    }
    derivation, at = Derivation("", config, inputs, trial=True), Tick(0.0, 0.0)
    columns = list(inputs)

    def results() -> Iterator[Result]:
        table = np.column_stack(list(map(history.recorded, columns)))
        for row, index in np.argwhere(~np.isnan(table)):
            column, time = columns[index], times.item(row)
            aside = isnan(history.columns[column][row])
            part = InputReading(
                time, table.item(row, index), time, fresh_until=inf, calibrating=aside
            )
            yield from derivation.read(inputs[column], part, False, at)
        yield from derivation.tick(at)

    for each in results():
        if isinstance(each, Value):
            yield int(times.searchsorted(each.reading.time or 0, "right")) - 1, each
