"""The agent keeps every property in a few hundred simulated worlds."""

from collections import Counter
from pathlib import Path

import pytest

from simulation.dense import THEMES, draw_dense
from simulation.draw import draw
from simulation.report import describe, shrink
from simulation.scenario import from_json, to_json
from simulation.world import simulate

SEEDS, SEEDS_A_TEST = 300, 50


def fail_with_a_trace(outcome):
    pytest.fail(describe(shrink(outcome)), pytrace=False)


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_A_TEST))
def test_every_property_holds(first):
    counts = Counter()
    for seed in range(first, first + SEEDS_A_TEST):
        if (outcome := simulate(draw(seed))).violation:
            fail_with_a_trace(outcome)
        counts.update(outcome.counts.keys())
    # A world in which nothing happens would pass too.
    assert counts["readings past a limit"] > SEEDS_A_TEST / 2
    assert counts["checks of a recovered state"] > SEEDS_A_TEST * 0.9


@pytest.mark.parametrize("theme", THEMES)
def test_every_property_holds_in_a_few_dense_worlds(theme):
    for seed in range(4):
        if (outcome := simulate(draw_dense(seed, theme))).violation:
            fail_with_a_trace(outcome)


def test_the_seeds_draw_every_kind_of_device_and_trouble():
    scenarios = [draw(seed) for seed in range(SEEDS)]
    assert {device.kind for each in scenarios for device in each.devices} == {
        "dated", "undated", "plain", "sparkplug", "dated analyser", "undated analyser",
    }  # fmt: skip
    assert {trouble.kind for each in scenarios for trouble in each.troubles} == {
        "surge", "hover", "swing", "send", "send_at_times", "bad_quality", "fall_silent", "stick",
        "repeat", "reboot", "die", "lose_messages", "step", "stray", "freeze", "cut_off",
        "lose_link", "restart", "kill", "stop", "cut_power", "set_date", "reload", "set_right",
    }  # fmt: skip


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_always_tells_the_same_story(seed):
    first, second = (describe(simulate(draw(seed)), whole=True) for _ in range(2))
    assert first == second


PAST_FAILURES = dict(
    map(from_json, Path(__file__).with_name("past_failures.jsonl").read_text().splitlines())
)


@pytest.mark.parametrize("case", PAST_FAILURES)
def test_a_world_in_which_the_agent_once_failed(case):
    if (outcome := simulate(PAST_FAILURES[case])).violation:
        fail_with_a_trace(outcome)


def test_a_world_is_the_same_after_it_has_been_written_down():
    world = draw(7)
    stories = [describe(simulate(each)) for each in (world, from_json(to_json(world))[1])]
    first, second = (
        [line for line in each.splitlines() if "reload" not in line] for each in stories
    )
    assert first == second  # JSON turns the tuple in a reload's own line into a list
