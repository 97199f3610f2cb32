import numpy as np
import pytest

from firedamp.config import SensorConfig
from firedamp_trainer.history import History
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.low_spells import find_low_spells
from rig.heads import DAY, HOUR, shifts

ONSET = 2 * DAY + HOUR


def covered(**more):
    heads = shifts(3)
    heads[0, ONSET : ONSET + HOUR] = 0.05
    return History(120.0 * np.arange(3 * DAY), dict(zip("abc", heads, strict=True)), 120.0, **more)


def found(history):
    return [(s.sensor, s.reason, s.start / 120, s.end / 120) for s in find_low_spells(history)]


def test_a_spell_runs_from_the_third_short_reading_to_six_hours_after_the_last():
    assert found(covered()) == [("a", "reads low", ONSET + 2, ONSET + 7 * HOUR - 2)]


def test_heads_that_are_read_in_turn_give_the_same_spell():
    history = covered()
    times = (history.times[:, None] + [-40, -20, 0]).ravel()
    own = {name: np.arange(len(times)) % 3 == at for at, name in enumerate("abc")}
    columns = {n: np.where(own[n], each.repeat(3), np.nan) for n, each in history.columns.items()}
    assert found(History(times, columns, 120.0)) == found(history)


def test_a_head_that_is_recorded_on_change_is_found_by_the_value_that_it_holds():
    history = covered(on_change=frozenset("abc"))
    for values in history.columns.values():
        values[1:][np.diff(values) == 0] = np.nan
    assert found(history) == found(covered())


@pytest.mark.parametrize(
    ("heads", "readings"), [("a", [0, 0, 0, 4, 4]), ("bc", [4, 4, 4, 4]), ("a", [-200] * 5)]
)
def test_a_likely_calibration_or_fault_code_is_no_spell(heads, readings):
    history = History(covered().times, dict(zip("abc", shifts(3), strict=True)), 120.0)
    for name in heads:
        history.columns[name][ONSET : ONSET + len(readings)] = readings
    assert not list(find_low_spells(history, find_calibrations(history)))


def test_a_column_in_another_unit_is_no_neighbour_unless_the_config_names_it():
    units = {"a": "%", "b": "%", "c": "A"}
    assert not found(covered(units=units))
    assert found(covered(units=units, configs={"a": SensorConfig(topic="a", neighbours=["c"])}))
    assert not found(covered(configs={"a": SensorConfig(topic="a", neighbours=[])}))


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_empty_and_constant_columns_have_no_spell(rows):
    columns = {"time": np.full(rows, np.nan), "*": np.ones(rows), "^a.*$": np.arange(rows) / 1}
    assert not found(History(120.0 * np.arange(rows), columns))
