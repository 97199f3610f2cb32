"""One analyser that serves several tubes in turn. The readings are simulated."""

import numpy as np
import polars as pl
import pytest

from firedamp_trainer.history import ReadOptions, read_history

ROWS = 1200
LEVELS = np.array([0.3, 5.0, 11.0])


def bundle(turns, names=(1, 2, 3)):
    noise = np.random.default_rng(1).normal(0, 0.03, (2, ROWS))
    return pl.DataFrame(
        {
            "time": 1773439200 + 60 * np.arange(ROWS),
            "tube": [names[turn] for turn in turns],
            "ch4": (LEVELS[turns] + noise[0]).round(2),
            "o2": (20.9 - LEVELS[turns] + noise[1]).round(2),
        }
    )


@pytest.mark.parametrize("names", [(1, 2, 3), ("goaf", "seal", "return")])
@pytest.mark.parametrize("a_round", [[0, 1, 2], [0] * 5 + [1] * 5 + [2] * 5, [0, 1, 0, 2]])
def test_tubes_forbid_training_until_their_column_is_named(a_round, names):
    frame = bundle(np.resize(a_round, ROWS), names)
    merged = read_history(frame)
    assert "--sensor-column 'tube'" in merged.unsettled[0]
    assert merged.unsettled[0] in [note.text for note in merged.notes]

    apart = read_history(frame, ReadOptions(sensor_column="tube"))
    assert not apart.unsettled
    assert list(apart.columns) == [f"{name} {gas}" for name in names for gas in ("ch4", "o2")]
    means = [np.nanmean(apart.column(f"{name} ch4")) for name in names]
    assert means == pytest.approx(LEVELS, abs=0.01)


@pytest.mark.parametrize("a_round", [[0, 1, 2], [0] * 5 + [1] * 5 + [2] * 5, [0, 1, 0, 2]])
def test_tubes_are_found_though_a_tenth_of_the_rows_is_lost(a_round):
    kept = np.random.default_rng(3).random(ROWS) > 0.1
    history = read_history(bundle(np.resize(a_round, ROWS)).filter(kept))
    assert "--sensor-column 'tube'" in history.unsettled[0]


def test_a_machine_whose_state_moves_the_readings_is_a_sensor():
    spells = np.random.default_rng(2).integers(3, 40, ROWS)
    assert not read_history(bundle(np.repeat(np.arange(ROWS) % 3, spells)[:ROWS])).unsettled


def test_a_step_on_a_timer_is_a_sensor_if_it_moves_nothing_or_if_the_user_says_so():
    frame = bundle(np.arange(ROWS) % 3)
    assert not read_history(frame.with_columns(pl.col("ch4", "o2").sort())).unsettled
    history = read_history(frame, ReadOptions(sensor_column="none"))
    assert (list(history.columns), history.unsettled) == (["tube", "ch4", "o2"], ())
