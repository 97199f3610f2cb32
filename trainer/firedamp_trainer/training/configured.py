"""What a config tells a training: which values are no measurement, and how to derive a sensor."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from firedamp.alarms.plausible import plausible_values
from firedamp.config import DerivedConfig, SensorConfig
from firedamp.text import counted
from firedamp_trainer.backtesting.driver import fault_values
from firedamp_trainer.history import History, Note


def only_measurements(history: History) -> History:
    """Without the fault codes and implausible values, which enter no model on the gateway."""
    columns, notes = dict(history.columns), []
    for name, values in history.columns.items():
        if not isinstance(config := history.configs.get(name), SensorConfig):
            continue
        plausible = plausible_values(config)
        wrong = (values < plausible.lowest) | (values > plausible.highest)
        wrong |= np.isin(values, [*plausible.codes, *fault_values(name, config)])
        if count := int(wrong.sum()):
            columns[name] = np.where(wrong, np.nan, values)
            text = (
                f"{counted(count, 'reading')} of {name!r} with a fault code or out of range, "
                f"such as {values[wrong][0]:g}"
            )
            notes.append(Note("skipped", text))
    return replace(history, columns=columns).noted(*notes)


def formulas_in_config(history: History, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """As a recipe's `derived`: for those of these sensors that are derived, and for their parts."""
    formulas: dict[str, dict[str, Any]] = {}
    wanted = list(map(history.unaliased, names))
    for column in wanted:
        config = history.configs.get(column)
        if isinstance(config, DerivedConfig) and column not in formulas:
            inputs = {role: history.unaliased(part) for role, part in config.inputs.items()}
            formulas[column] = config.model_dump(include={"kind", "formula", "ppm"}) | {
                "inputs": inputs
            }
            wanted += inputs.values()
    return formulas
