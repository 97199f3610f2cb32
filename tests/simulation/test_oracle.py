"""Each check can fail: a world that the agent passes must fail once the agent is given a fault."""

from dataclasses import replace

import pytest

from firedamp.alarms import flood, limit
from firedamp.engine import Engine, wiring
from firedamp.events import LinkLost, Reading, Rejection
from firedamp.service import recorder
from simulation.oracle import Property
from simulation.ordinary import OrdinaryClock
from simulation.report import describe, shrink
from simulation.scenario import DevicePlan, Scenario, Trouble
from simulation.world import simulate

SURGE = Trouble(100, "a.gas", "surge", 200, 1.8)
SILENCE = Trouble(150, "a", "fall_silent", 900)
LOST_LINK = Trouble(50, "gateway", "lose_link", 400, 0)


def world(*troubles, kind="dated"):
    return Scenario(seed=0, seconds=2400, devices=(DevicePlan("a", kind),), troubles=troubles)


def setting(module, name, value):
    return lambda monkeypatch: monkeypatch.setattr(module, name, value)


def altering(change):
    """The engine gets what `change` makes of each event, and nothing where that is None."""
    handle = Engine.handle

    def faulty(engine, event):
        return handle(engine, changed) if (changed := change(event)) else []

    return setting(Engine, "handle", faulty)


def ignoring(wanted):
    return altering(lambda event: None if wanted(event) else event)


def on_readings(change):
    return altering(lambda event: change(event) if isinstance(event, Reading) else event)


def start_afresh(remains, setup, shelf):
    return Engine(setup.settings, setup.models)


FAULTS = {
    "it waits 5 s too long for a reading": (
        Property.EVIDENCE,
        world(SILENCE),
        setting(wiring, "MAX_SILENCE_SECONDS", 305.0),
    ),
    "it passes over unreadable values": (
        Property.EVIDENCE,
        world(Trouble(100, "a", "send", 30, "OVER")),
        ignoring(lambda event: isinstance(event, Rejection)),
    ),
    "it passes over a lost link": (
        Property.EVIDENCE,
        world(LOST_LINK),
        ignoring(lambda event: isinstance(event, LinkLost)),
    ),
    "it takes the broker's queue for live": (
        Property.EVIDENCE,
        world(LOST_LINK, kind="plain"),
        on_readings(lambda reading: replace(reading, stored=False)),
    ),
    "it drops the broker's queue": (
        Property.EXCEEDANCE,
        world(LOST_LINK, SURGE),
        on_readings(lambda reading: None if reading.stored else reading),
    ),
    "it forgets its states when killed": (
        Property.EXCEEDANCE,
        world(SURGE, SILENCE, Trouble(200, "gateway", "kill", 10)),
        setting(recorder, "resume_engine", start_afresh),
    ),
    "it never ends an alarm": (Property.RECOVERY, world(SURGE), setting(limit, "HIGH_BAND", 1)),
    "it holds back the second change": (
        Property.RECOVERY,
        world(SURGE),
        setting(flood, "FREE_CHANGES", 2),
    ),
    "it allows twelve changes before it holds any": (
        Property.FLOOD,
        world(Trouble(700, "a.gas", "hover", 900, 1.5)),
        setting(flood, "FREE_CHANGES", 12),
    ),
    "it reads four times too much": (
        Property.CAUSE,
        world(),
        on_readings(lambda reading: replace(reading, value=4 * reading.value)),
    ),
    "it raises an exception": (Property.ERROR, world(), on_readings(lambda reading: 1 / 0)),
}  # fmt: skip


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_agent_is_found(fault, monkeypatch):
    broken, scenario, inject = FAULTS[fault]
    assert simulate(scenario).violation is None
    inject(monkeypatch)
    assert simulate(scenario).violation.property is broken


@pytest.mark.parametrize(("pace", "excused"), [(1.0, True), (1.1, True), (1.5, False), (2, False)])
def test_only_a_backlog_near_real_pace_passes_for_live_readings(pace, excused):
    clock = OrdinaryClock()
    for message in range(200):
        clock.hear(stamp=10 * message, now=10 * message / pace, date=1e9)
    assert clock.looks_live is excused


def test_a_failure_is_cut_down_to_its_cause_and_told(monkeypatch):
    monkeypatch.setattr(wiring, "MAX_SILENCE_SECONDS", 600.0)
    late_silence = SILENCE._replace(at=1200)
    outcome = shrink(simulate(world(SURGE, Trouble(400, "gateway", "kill", 10), late_silence)))
    assert outcome.scenario.troubles == (late_silence,)
    text = describe(outcome)
    assert "a/alarm is clear, but its newest reading is" in text
    assert "fall silent for 900 s" in text
    assert len(text.splitlines()) < 20
