"""Build a scenario's world, and run the agent in it."""

from collections import Counter
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from simulation.broker import Broker
from simulation.devices import Analyser, Head
from simulation.gateway import Gateway
from simulation.oracle import Oracle, Violation
from simulation.scenario import Scenario
from simulation.sparkplug import Node
from simulation.timeline import Health, Timeline

MEMORY = Path("/dev/shm")
"""The store syncs each commit, which costs nothing there."""


class Outcome(NamedTuple):
    scenario: Scenario
    violation: Violation | None
    seconds: float
    counts: Counter
    notes: list


def simulate(scenario):
    timeline = Timeline()
    health = Health(timeline)  # of the gateway, the link and the broker
    broker = Broker(scenario.broker, scenario.seed, timeline, health)
    devices = {
        plan.name: _class_of(plan)(plan, scenario.seed, timeline, broker)
        for plan in scenario.devices
    }
    oracle, violation = Oracle(timeline, devices, health), None
    with TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as folder:
        gateway = Gateway(scenario, timeline, broker, devices, oracle, Path(folder))
        for trouble in scenario.troubles:
            name, _, part = trouble.target.partition(".")
            owner = {"gateway": gateway, "broker": broker, **devices}[name]
            target = attrgetter(part)(owner) if part else owner
            hurt = Health(timeline) if part == "gas" else getattr(owner, "health", health)
            timeline.start(_befall(timeline, trouble, target, hurt), after=trouble.at)
        try:
            gateway.run(until=scenario.seconds)
            if health.since < scenario.seconds - 60:
                oracle.check_retained(broker.retained)
        except Violation as found:
            violation = found
    return Outcome(
        scenario, violation, timeline.now, oracle.counts + Counter(oracle.needed), timeline.notes
    )


def _class_of(plan):
    return Node if plan.kind == "sparkplug" else Analyser if "analyser" in plan.kind else Head


def _befall(timeline, trouble, target, health):
    what = trouble.kind.replace("_", " ")
    setting = "" if trouble.setting is None else f" ({trouble.setting})"
    timeline.note(
        trouble.target, what + setting + f" for {trouble.seconds} s" * bool(trouble.seconds)
    )
    with health.troubled():
        yield from getattr(target, trouble.kind)(trouble.seconds, trouble.setting)
    if trouble.seconds:
        timeline.note(trouble.target, f"{what} ends")
