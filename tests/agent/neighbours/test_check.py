"""The rule alone, on simulated heads that are read every two minutes."""

import numpy as np
import pytest

from firedamp.neighbours.check import Check
from rig.heads import DAY, HOUR, shifts


def doubts(head, *neighbours, named=False, limit=1.0, sign=1):
    names = "abcd"[: len(neighbours)]
    check, found = Check(dict(zip(names, names, strict=True)), named, limit, sign), []
    for value, *others in np.column_stack((head, *neighbours)).tolist():
        check.compare(120, value, {n: v for n, v in zip(names, others, strict=True) if v == v})
        found.append(bool(check.finding))
    return np.array(found)


@pytest.mark.parametrize("seed", range(3))
def test_healthy_heads_are_never_doubted_even_in_gas_that_they_have_not_seen(seed):
    heads = shifts(7, seed)
    heads[:, 6 * DAY :] *= 3
    assert not doubts(*heads).any()


def test_a_head_far_short_is_doubted_at_its_third_reading_and_for_six_hours_after_its_last():
    head, *others = shifts(3)
    head[2 * DAY + HOUR : 2 * DAY + 2 * HOUR] = 0.05
    found = np.flatnonzero(doubts(head, *others))
    assert found.tolist() == list(range(2 * DAY + HOUR + 2, 2 * DAY + 8 * HOUR - 1))


def test_a_covered_head_stays_in_doubt_for_a_day_and_a_moved_one_is_believed_within_a_week():
    head, *others = shifts(17)
    head[7 * DAY :] *= 0.3
    found = doubts(head, *others)
    assert found[7 * DAY + HOUR : 8 * DAY + 12 * HOUR].all()
    assert not found[14 * DAY :].any()


@pytest.mark.parametrize("count", [2, 3])
def test_one_neighbour_that_agrees_is_enough(count):
    for agreeing in range(count):
        head, *others = shifts(3, count=count + 1)
        for each in set(range(count)) - {agreeing}:
            others[each][2 * DAY :] += 0.5
        assert not doubts(head, *others).any()


@pytest.mark.parametrize("second", ["unrelated", "opposite", "absent"])
def test_a_neighbour_that_is_alone_counts_only_if_it_is_named(second):
    head, first, other = shifts(3)
    unrelated = np.random.default_rng(1).permutation(other)
    other = {"unrelated": unrelated, "opposite": 1 - other, "absent": other * np.nan}[second]
    head[2 * DAY :] *= 0.3
    assert not doubts(head, first, other).any()
    assert doubts(head, first, named=True)[-1]


def test_undeclared_test_gas_at_each_head_in_turn_neither_doubts_nor_blinds():
    heads = shifts(3)
    for number, each in enumerate(heads):
        each[3 * HOUR + 10 * number :][:6] = 2.0
    heads[0, 2 * DAY :] *= 0.5
    found = doubts(*heads)
    assert not found[: 2 * DAY].any()
    assert found[2 * DAY + HOUR :].all()


def test_a_low_limit_is_the_mirror_image():
    head, *others = shifts(3)
    head[2 * DAY :] *= 0.3
    oxygen = doubts(*(20.9 - np.array([head, *others])), limit=19.9, sign=-1)
    assert oxygen[-1]
    assert oxygen.tolist() == doubts(head, *others).tolist()


def test_a_head_that_reads_high_is_not_doubted_under_a_high_limit():
    head, *others = shifts(3)
    head[2 * DAY :] *= 2
    assert not doubts(head, *others).any()
