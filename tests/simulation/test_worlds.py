"""The agent keeps every property in a few hundred simulated worlds."""

from collections import Counter

import pytest

from simulation.draw import draw
from simulation.report import describe, shrink
from simulation.world import simulate

SEEDS, SEEDS_A_TEST = 300, 50


def fail_with_a_trace(outcome):
    rerun = f'make simulate ARGS="--seed {outcome.scenario.seed}"'
    pytest.fail(f"{describe(shrink(outcome))}\nTo run it again: {rerun}", pytrace=False)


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


def test_the_seeds_draw_every_kind_of_device_and_trouble():
    scenarios = [draw(seed) for seed in range(SEEDS)]
    assert {device.kind for each in scenarios for device in each.devices} == {
        "dated", "undated", "plain", "sparkplug", "dated analyser", "undated analyser",
    }  # fmt: skip
    assert {trouble.kind for each in scenarios for trouble in each.troubles} == {
        "surge", "hover", "swing", "send", "send_at_times", "bad_quality", "fall_silent", "stick",
        "repeat", "reboot", "die", "lose_messages", "step", "stray", "freeze", "cut_off",
        "lose_link", "restart", "kill", "stop", "cut_power", "set_date", "reload",
    }  # fmt: skip


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_always_tells_the_same_story(seed):
    first, second = (describe(simulate(draw(seed)), whole=True) for _ in range(2))
    assert first == second


ONCE_FAILED = {
    "the first reading waits in the queue through an unseen power cut": 303261,
    "an alias of a new birth overtakes that birth in the queue": 311579,
    "an analyser's timestamp freezes": 3135,
    "an analyser's timestamp freezes behind a date that ran ahead": 4768,
    "an analyser's buffer comes behind live samples after a power cut": 3331,
    "a power cut hides the pause between undated samples": 3622,
    "the gateway's date is set between undated samples": 3761,
    "one gas of an analyser's buffer comes amid a live sample": 11020,
    "a gas is faulty soon after an analyser's first outage": 14129,
    "an analyser's clock steps back soon after a reload": 6041,
    "a buffered reading follows a newer fault, soon after another upload": 20238,
    "a backlog at real pace begins with faults": 40546,
    "a backlog comes on a clock that has just fallen back": 3403,
    "a fault code comes on a clock that has just fallen back": 6526,
    "the gateway's date is set while a head is stuck": 5006,
    "markers that were given up slow a queue down": 7185,
    "a first batch looks like a fast replay, and the power is cut": 40552,
    "a backlog at real pace follows two readings of a clock that is behind": 30316,
    "a backlog at real pace follows two batches of a clock that is ahead": 50291,
    "a buffer comes behind a live reading from a clock that was set forward": 5167,
    "a buffer skips to the moment of an unseen power cut": 50160,
    "a head sticks at a value that came on a clock that fell back": 30132,
    "a head sticks as its clock jumps": 7050,
    "a head's stuck value first comes in the broker's queue": 50207,
    "the gateway's date is set back while a head is stuck": 50220,
    "an implausible value is the first from a clock that fell back": 60520,
    "a batch holds a clock's step back and then a fault": 61025,
    "a clock freezes and is then set back": 40243,
    "a drifting clock falls back before its period is known": 51160,
    "a clock falls back within a batch, before a backlog": 51267,
    "a clock leaps over an unseen power cut while the gas swings": 40730,
    "a reload changes an input in the middle of a sample": 30090,
    "an analyser's buffer comes at real pace between live samples": 40163,
    "an analyser's buffer comes newest first across a jump of its clock": 3599,
    "an analyser's first intervals are all outages": 9101,
    "the power is cut in the middle of an undated sample": 40133,
    "the last gas of a sample comes amid the next sample": 51200,
    "the gateway's date is set back after a fault of one undated gas": 109569,
    "a gas's fault is queued before the rest of an earlier sample": 100944,
    "an analyser's buffer is still fresh behind a live gas": 105821,
    "an analyser's buffer of several fresh samples follows a live gas": 102208,
    "a buffered gas completes a sample behind its own fault": 109693,
    "a new input's queue comes after those of the other gases": 70783,
    "an analyser's clock freezes after a queued sample": 103440,
    "an analyser's clock falls back by two and a half cycles": 109560,
    "an analyser's buffer comes newest first before its first whole sample": 70722,
    "an analyser's clock freezes at a date that the gateway's then passes": 111903,
    "the gas rises in the batch in which the clock steps back": 70565,
    "a batch ends with an exceedance on a clock that fell back": 70611,
    "a clock that was never confirmed falls back into a gap": 80132,
    "a buffer that is dated ahead comes behind a live reading": 103824,
    "the agent's clock is rounded up to the end of the world": 101664,
    "a queue gives a birth, the will before it, and then older data": 106908,
    "a backlog looks new by a wrong date after a restart on the same boot": 103044,
    "the power is cut just after a birth": 102848,
    "a kill follows a crossing that a hold left unpublished": 108175,
    "a head is stuck through an unseen power cut": 104400,
    "the power is cut just after the gateway's date is set": 106697,
    "a buffer comes behind the first live reading of a clock that is decades off": 208213,
    "the power is cut after one reading of a clock that is decades off": 210002,
    "a clock falls back, and an outage follows before it is believed": 203426,
    "a clock falls back while the head sends only faults": 201287,
    "a clock strays ahead and comes back too far": 108968,
    "a clock freezes and falls back in the broker's queue": 107747,
    "a clock falls back within its first batch": 216793,
    "the gateway's date is set between two readings, and the power is cut": 221607,
    "a head sticks at a value that it has already sent under a frozen date": 10045,
    "a buffer at real pace comes behind a transmitter that repeats its end": 10930,
    "a first reading is queued through an unseen power cut, after a fault": 9253,
    "a clock leaps with no silence, and freezes at a date that it had skipped": 69456,
    "a node sends only its history after a power cut": 218679,
    "a buffer from an unseen power cut follows a flood": 216623,
    "an analyser's queue comes topic by topic after its first sample": 213936,
    "an analyser's clock steps back by one whole cycle": 210204,
    "an input is added just after the analyser's clock steps back": 217276,
    "retained gases have the dates of a queued sample": 202330,
    "a live gas has the frozen date of the retained ones": 204272,
    "an analyser's clock strays back in the middle of a sample": 218863,
    "a reboot takes the first gas of the second undated sample": 219450,
    "an analyser's buffer comes amid live gases, all with one date": 100896,
    "an analyser's buffer comes newest first with a frozen date": 219768,
    "an analyser's clock freezes just after a reload": 111008,
    "an analyser's clock steps back to the dates of an old queue": 111221,
    "a buffered gas comes just before the next sample, after faults": 115455,
    "an undated gas comes live just after a connection": 102587,
    "an analyser's buffer drifts through the phase of its live gases": 15108,
    "an analyser's first frozen gas is the last of a queue": 68431,
    "an analyser's first frozen sample has a fault": 117984,
    "an analyser's clock falls back, and its samples were mixed": 2223,
    "an analyser's clock falls back, and its samples were incomplete": 2762,
    "a buffer comes newest first after a flood and an unseen power cut": 2517,
    "a backlog that gains passes an earlier offset after a step of its clock": 18071,
    "a buffer comes newest first, and reaches a gateway's date that is behind": 25190,
    "the same in a queue, from a clock that is ahead": 32833,
    "a buffer fits a date that stood still, behind a first live fault code": 32471,
    "a queue fits a date that is behind, after a first fault": 29414,
    "a clock steps back within a batch, and all its dates are new": 25615,
    "a buffer that is dated ahead comes behind a live fault code": 26819,
    "a buffered reading is still fresh behind an exceedance with a wild date": 37094,
    "a buffer at real pace outlasts the live readings": 42458,
    "a head's stuck value is first queued with dates that are ahead": 20760,
    "a queue follows a long spell of punctual faults": 24674,
    "a clock falls back in a queue, and then passes its first date": 35616,
    "a queue's age is within the allowance for drift": 42482,
    "a buffer at real pace comes amid live faults": 44308,
    "a birth answers data whose aliases have changed, in the same instant": 44643,
}


@pytest.mark.parametrize("case", ONCE_FAILED)
def test_a_world_in_which_the_agent_once_failed(case):
    if (outcome := simulate(draw(ONCE_FAILED[case]))).violation:
        fail_with_a_trace(outcome)
