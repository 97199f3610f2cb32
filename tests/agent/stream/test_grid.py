from collections import defaultdict
from math import ceil, inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.stream.grid import Grid, Layout
from firedamp.stream.series import MAX_OPEN_SLOTS

PAIR = Layout(("ch4", "air"), step_seconds=20, length=6)
ALONE = Layout(("ch4",), step_seconds=20, length=6)


def feed(grid, readings):
    """(time, column, value), each arriving at its own time."""
    windows = []
    for time, column, value in readings:
        windows += grid.tick(time - 1e-3)
        grid.add(column, time, value)
        windows += grid.poll() if column else grid.advance(time, time)
    return windows


def streams(values):
    gaps = st.sampled_from([1, 7, 20, 20, 20, 33, 130, 5000])
    steps = st.lists(st.tuples(gaps, st.integers(0, 1), values), min_size=1, max_size=80)
    return steps.map(lambda s: [(sum(x[0] for x in s[: i + 1]), *s[i][1:]) for i in range(len(s))])


@given(streams(st.floats(1, 1.2)))
def test_a_measured_slot_is_the_mean_of_its_readings(readings):
    expected = defaultdict(list)
    for time, column, value in readings:
        expected[ceil(time / 20), column].append(value)
    grid = Grid(PAIR)
    windows = feed(grid, readings) + grid.tick(1e9)
    assert [w.slot for w in windows if w.live] == sorted(s for s, c in expected if c == 0)
    for window in windows:
        for (row, column), value in np.ndenumerate(window.values):
            measured = expected.get((window.slot - 5 + row, column))
            if measured:
                assert value == pytest.approx(np.mean(measured))
            assert bool(measured) == (not window.imputed[row, column] and not np.isnan(value))


@given(streams(st.sampled_from([0.3, 0.3, 0.31, 2.0, -127.0])), st.data())
def test_a_window_is_the_same_whatever_follows_its_origin(readings, data):
    windows = [w for w in feed(Grid(PAIR), readings) if w.live]
    if windows:
        window = data.draw(st.sampled_from(windows))
        grid = Grid(PAIR)
        cut = feed(grid, [r for r in readings if r[0] <= window.slot * 20]) + grid.tick(1e9)
        np.testing.assert_equal(cut[-1], window)


def test_a_slot_closes_as_soon_as_every_input_has_reached_its_end():
    grid = Grid(PAIR)
    assert not feed(grid, [(20, 0, 0.3)])
    assert [w.values[-1].tolist() for w in feed(grid, [(20, 1, 2.0)])] == [[0.3, 2.0]]


@pytest.mark.parametrize(("step", "grace"), [(8, 2), (120, 5)])
def test_an_input_is_waited_for_a_quarter_step_and_at_most_five_seconds(step, grace):
    grid = Grid(Layout(("ch4", "air"), step, 6))
    feed(grid, [(step, 0, 0.3)])
    assert not grid.tick(step + grace - 0.01)
    assert len(grid.tick(step + grace)) == 1


def test_an_input_that_has_fallen_silent_is_not_waited_for():
    grid = Grid(PAIR)
    feed(grid, [(20 * n, 0, 0.3) for n in range(1, 10)])
    assert [w.slot for w in feed(grid, [(200, 0, 0.3)])] == [10]


def test_silence_alone_closes_no_empty_slot():
    grid = Grid(ALONE)
    feed(grid, [(20, 0, 0.3)])
    assert (grid.due, grid.tick(1e9)) == (inf, [])


def test_a_late_reading_mends_later_windows_and_closes_nothing():
    grid = Grid(ALONE)
    feed(grid, [(20, 0, 0.4), (60, 0, 0.6)])
    grid.add(0, 40, 0.45)
    assert not grid.poll()
    (window,) = feed(grid, [(80, 0, 0.6)])
    assert window.values[-4:, 0].tolist() == [0.4, 0.45, 0.6, 0.6]
    assert not window.imputed.any()


def test_a_slot_settles_only_once_its_gap_is_known_to_end():
    windows = feed(Grid(ALONE), [(20, 0, 0.4), (140, 0, 0.6), (160, 0, 0.6)])
    settled = windows[-1].settled
    assert (settled.slot, settled.values[0], settled.imputed[0]) == (2, 0.5, True)


def test_an_outage_of_decades_costs_a_few_windows():
    windows = feed(Grid(ALONE), [(20, 0, 0.3), (2e9, 0, 0.5)])
    assert len(windows) < 30
    assert np.isnan(windows[-1].values[:-1]).all()


def test_an_on_change_value_holds_until_max_silence_and_is_not_imputed():
    grid = Grid(ALONE, holds=[100])
    windows = feed(grid, [(20, 0, 0.3)]) + grid.tick(1e6)
    assert [(w.slot, w.live) for w in windows] == [(slot, True) for slot in range(1, 7)]
    assert windows[-1].values[:, 0].tolist() == [0.3] * 6
    assert not windows[-1].imputed.any()


def test_an_input_cannot_pile_up_without_bound_behind_a_silent_lead():
    grid = Grid(PAIR)
    feed(grid, [(20, 0, 0.3), *((20 * n, 1, 2.0) for n in range(1, 5000))])
    assert len(grid.series[1].slots()) < 2 * MAX_OPEN_SLOTS
