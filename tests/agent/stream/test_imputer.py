from math import isnan, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.stream.imputer import repair

slots = st.lists(st.one_of(st.just(nan), st.floats(-1e3, 1e3)), max_size=40)


def test_every_slot_of_a_gap_gets_the_mean_of_its_two_neighbours():
    assert repair([0.2, nan, nan, 0.6], 5) == ([0.2, 0.4, 0.4, 0.6], [False, True, True, False])


def test_the_newest_edge_gets_the_mean_of_the_last_three():
    assert repair([0.9, 0.7, 0.6, 0.5, nan], 5)[0][-1] == pytest.approx(0.6)


@pytest.mark.parametrize("after", [[], [0.3]])
def test_a_gap_is_filled_up_to_max_gap_and_no_further(after):
    assert sum(repair([0.3, *[nan] * 5, *after], 5)[1]) == 5
    assert sum(repair([0.3, *[nan] * 6, *after], 5)[1]) == 0


@pytest.mark.parametrize("outlier", [2.0, -127, 65535])
def test_an_outlier_that_stood_alone_is_replaced(outlier):
    assert repair([0.3, 0.31, 0.3, outlier, 0.32], 5)[0][3] == pytest.approx(0.31)


def test_two_outliers_in_one_window_do_not_excuse_each_other():
    assert repair([0.3, 0.3, -127, 0.3, 0.3, 0.3, -127, 0.3], 5)[0] == [0.3] * 8


def test_an_outlier_that_comes_first_is_dropped():
    assert isnan(repair([-127, 0.3, 0.3], 5)[0][0])


@pytest.mark.parametrize(
    "signal",
    [
        [0.3, 0.3, 0.3, 1.2, 1.2],  # a step
        [0.3, 0.3, 1.4, 1.3, 0.3, 0.3],  # a short outburst
        [1.3, 1.3, 1.4, 1.3, 1.3],  # a coarse sensor's flicker
        [0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0],  # a switch
    ],
)
def test_a_real_signal_is_left_alone(signal):
    assert repair(signal, 5) == (signal, [False] * len(signal))


@given(slots, st.integers(0, 6))
def test_a_value_is_either_the_measured_one_or_marked_and_within_those_measured(slots, max_gap):
    measured = [slot for slot in slots if not isnan(slot)]
    for slot, value, imputed in zip(slots, *repair(slots, max_gap), strict=True):
        if imputed:
            assert min(measured) - 1e-9 <= value <= max(measured) + 1e-9
        else:
            assert value == slot or isnan(value)


@given(slots, st.floats(-1e3, 1e3))
def test_the_newest_reading_is_never_repaired(slots, newest):
    values, imputed = repair([*slots, newest], 5)
    assert (values[-1], imputed[-1]) == (newest, False)
