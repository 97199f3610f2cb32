"""Short worlds in which one device meets many troubles at once, so a rare failure comes sooner.

Each theme says which devices it concerns, and from what its troubles are drawn.
"""

from dataclasses import replace
from random import Random

from simulation.draw import (
    draw_broker,
    draw_burst,
    draw_date_error,
    draw_device,
    of_clock,
    of_gas,
    of_gateway,
    of_head,
    of_uplink,
)
from simulation.oracle import HOLD_SECONDS, recovery_seconds
from simulation.scenario import Scenario


def _of_power(random, device):
    return "gateway", "cut_power", random.choice(("date is lost", "date stands still"))


def _of_flag(random, device):
    return device.name, random.choice(("bad_quality", "bad_quality", "lose_messages")), None


def _of_stuck_head(random, device):
    return device.name, random.choice(("stick", "repeat")), None


ANY = (of_gas, of_head, of_clock, of_uplink, of_gateway, of_gateway)
THEMES = {
    "clocks": (
        lambda plan: plan.kind == "dated" and plan.upload,
        (*ANY, of_clock, of_uplink, _of_power),
    ),
    "slow backlogs": (
        lambda plan: plan.kind == "dated" and plan.upload == "oldest first" and plan.pace <= 2,
        (*ANY, of_clock, of_uplink, _of_power, _of_power),
    ),
    "sparkplug": (lambda plan: plan.kind == "sparkplug", (*ANY, of_gateway, _of_flag)),
    "steady": (lambda plan: plan.steady, (*ANY, of_gateway, _of_flag, _of_flag)),
    "stuck": (lambda plan: plan.max_flat and "analyser" not in plan.kind, (*ANY, _of_stuck_head)),
    "undated": (lambda plan: plan.kind in ("undated", "plain"), ANY),
    "analysers": (lambda plan: "analyser" in plan.kind, ANY),
}


def draw_dense(seed, theme):
    """One burst. One world in four goes on until the state must have recovered."""
    random, (concerns, makers) = Random(f"{seed} {theme}"), THEMES[theme]
    # Of the fastest devices, only those with a short `max_silence` are quick to run.
    while not concerns(plan := draw_device(random, "a")) or plan.silence_seconds > 30 * plan.period:
        pass
    silence = plan.silence_seconds
    chosen = [(maker, plan) for maker in (of_gas, *random.choices(makers, k=random.randint(4, 8)))]
    troubles = draw_burst(random, chosen, random.choice((0, 1, 1)) * silence, silence)
    healthy = 2 * recovery_seconds(plan) + HOLD_SECONDS + 60 if seed % 4 == 0 else 0
    seconds = max(each.at + each.seconds for each in troubles) + 3 * silence + healthy
    devices, broker = (replace(plan, forecast=False),), draw_broker(random)
    return Scenario(seed, seconds, devices, tuple(troubles), broker, draw_date_error(random))
