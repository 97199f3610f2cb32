import numpy as np
import pytest

from firedamp.engine.wiring import default_silence
from firedamp.stream.grid import Grid, Layout
from firedamp_trainer.history import History
from firedamp_trainer.history.feed import slot_means, windows

STEP = 10


def one_at_a_time(history, layout):
    grid = Grid(layout, [default_silence(STEP) * (n in history.on_change) for n in layout.columns])
    for row, time in enumerate(history.times.tolist()):
        for name, values in history.columns.items():
            if not np.isnan(values[row]):
                yield from grid.tick(time) if grid.due < time else ()
                grid.add(column := layout.columns.index(name), time, values.item(row))
                yield from grid.advance(time, time) if column == layout.lead else grid.poll()
    yield from grid.tick(grid.due) if grid.due < np.inf else ()


@pytest.mark.parametrize("seed", range(12))
def test_whole_slots_give_the_windows_that_single_readings_do(seed):
    random = np.random.default_rng(seed)
    times = random.choice([0, 0.5, 1, 2, 45, 700], 1500, p=[0.03, 0.1, 0.7, 0.16, 0.008, 0.002])
    columns = {name: random.normal(1, 0.1, len(times)).round(2) for name in "abc"}
    for values, lost in zip(columns.values(), random.permutation([0, 0.3, 0.9]), strict=True):
        values[(random.random(len(times)) < lost) | (random.random(15) < 0.2).repeat(100)] = np.nan
    history = History(times.cumsum(), columns, on_change=frozenset("bca"[: seed % 3]))
    layout = Layout(("b", "a", "c"), STEP, length=6, lead=seed % 2)
    expected = list(one_at_a_time(history, layout))
    assert len(expected) > 100
    np.testing.assert_equal(list(windows(history, layout)), expected)


def test_slot_means_end_their_slots_where_the_grid_does():
    times, layout = np.arange(1, 300) * 0.1, Layout((), 0.3, 0)
    ends, _ = slot_means(times, times, 0.3)
    assert (ends / 0.3).round().tolist() == sorted(set(map(layout.slot_of, times)))
