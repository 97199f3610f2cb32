import numpy as np
import pytest

from firedamp_trainer.demo.longwall import simulate, write_csv
from firedamp_trainer.history import read_history


def test_a_seed_decides_the_readings():
    first, again, other = (simulate(1, seed).columns["corner"] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)


@pytest.mark.parametrize("seed", range(3))
def test_gas_follows_the_cutting_and_seldom_passes_one_percent(seed):
    columns = simulate(7, seed, dropouts=False).columns
    corner, cutting = columns["corner"], columns["shearer"] > 0
    assert corner[cutting].mean() > 1.3 * corner[~cutting].mean()
    assert 0 < np.mean(corner >= 1) < 0.05


@pytest.mark.parametrize("step", [10, 30])
def test_the_corner_leads_the_return_by_minutes(step):
    columns = simulate(3, step_seconds=step, dropouts=False).columns
    lags = np.arange(-600, 601, step)
    fits = [np.corrcoef(np.roll(columns["corner"], lag // step), columns["return"]) for lag in lags]
    assert 3 * 60 <= lags[np.argmax([fit[0, 1] for fit in fits])] <= 6 * 60


def test_the_csv_reads_back_with_its_dropouts(tmp_path):
    history = simulate(1)
    read = read_history(write_csv(history, tmp_path / "longwall.csv"))
    np.testing.assert_array_equal(read.times, history.times)
    for name, values in history.columns.items():
        assert 0 < np.isnan(values).mean() < 0.06
        np.testing.assert_array_equal(read.columns[name], values)
