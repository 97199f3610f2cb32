"""What an alarm tells people: its label, its action, since when, and why."""

import random
import re

import pytest

from firedamp.engine import channels
from firedamp.engine.facts import describe_target
from firedamp.messages import Alarm
from firedamp.units import TimedValue
from rig.drive import T0, Drive


def config(scale=1.0, label="Upper corner", action="Stop cutting."):
    return f"""
    [sensors.ch4]
    topic = "ch4"
    label = "{label}"
    limits.alarm = {{ at = {scale}, action = "{action}" }}
    [sensors.air]
    topic = "air"
    label = "air speed"
    [sensors.shearer]
    topic = "shearer"
    [forecasts.ch4]
    sensor = "ch4"
    inputs = ["air", "shearer"]
    """


class Longwall(Drive):
    """The shearer starts and stops all the time, and the air speed only flutters."""

    def __init__(self, scale=1.0, steps=80):
        super().__init__(config(scale))
        self.scale, self.chance, self.count = scale, random.Random(1), 0
        for _ in range(steps):
            self.step(0.4 + 0.01 * self.chance.randrange(2))
        self.step(0.4)

    def step(self, gas, air=None):
        self.wait(30)
        self.count += 1
        self.read(air or 2.8 + 0.1 * (self.count % 4 == 0), after=0, sensor="air")
        self.read(300.0 * (self.count // 7 % 2), after=0, sensor="shearer")
        if gas:
            self.read(gas * self.scale, after=0)

    def rise(self, first=1, last=10, **others):
        for step in range(first, last + 1):
            self.step(0.4 + 0.05 * step, **others)
        return self


def test_a_warning_says_how_far_the_gas_has_risen_and_names_no_routine_input():
    face = Longwall().rise()
    warning = face.shown()
    # 0.45 is the last slot within a tenth of the rise, from 0.4 to 0.9.
    assert warning.why in ("up 0.45 in 4.5 min", "up 0.5 in 5 min")
    assert (warning.label, warning.action) == ("Upper corner", "Stop cutting.")
    assert all((alarm.why is None) == (alarm.state != "warning") for alarm in face.alarms())


@pytest.mark.parametrize("steps", [50, 600])
def test_an_input_that_moved_unusually_is_named_by_its_label(steps):
    why = Longwall(steps=steps).rise(air=0.9).shown().why
    assert why.split("; ")[1:] == ["air speed down from 2.8 to 0.9"]


def test_a_repeat_has_the_present_facts_and_the_same_id_and_start():
    face = Longwall().rise()
    first = face.alarms()[-1]
    face.rise(11, 11)
    repeat = face.shown()
    assert (repeat.id, repeat.since, repeat.value) == (first.id, first.time, first.value)
    assert repeat.why == "up 0.5 in 5 min" != first.why


def test_neither_a_filled_gap_nor_a_replaced_spike_is_a_fact():
    face = Longwall()
    face.step(0.01)  # a lone outlier, from which the rise would look larger
    face.step(0.4)
    for _ in range(3):
        face.step(None)  # filled with 0.44, from which it would look faster
    for gas in 0.48, 0.6, 0.7, 0.8, 0.9:
        face.step(gas)
    assert face.engine.forecasts["ch4"].window.imputed[:, 0].sum() == 4
    assert face.shown().why == "up 0.5 in 4 min"


@pytest.mark.parametrize(("scale", "size"), [(1e-4, "0.00005"), (1e7, "5000000")])
def test_tiny_and_huge_units_keep_their_digits(scale, size):
    assert Longwall(scale).rise(last=11).shown().why == f"up {size} in 5 min"


def test_a_low_limit_is_approached_downwards():
    face = Drive(
        '[sensors.ch4]\ntopic = "o2"\nlow_limits.alarm = 19.0\n[forecasts.ch4]\nsensor = "ch4"'
    )
    face.stream([20.9, 20.89] * 30 + [20.9, 20.6, 20.3, 20.0, 19.7, 19.4], after=30)
    assert face.shown().why == "down 1.5 in 2.5 min"


def test_flat_gas_after_a_peak_is_not_said_to_be_falling():
    slots = [TimedValue(30 * n, gas) for n, gas in enumerate([0.5, 1.3, 0.9, *[0.54] * 20])]
    assert describe_target(slots, 1, low=False) == "past a peak of 1.3, 0.46 below the limit"


def test_a_restart_changes_no_word():
    steady, restarted = Longwall().rise(last=9, air=0.9), Longwall().rise(last=9, air=0.9)
    state = restarted.engine.dump()
    restarted.engine = restarted._build()
    restarted.engine.restore(state)
    assert re.match(r"up .*; air speed", steady.shown().why)
    assert restarted.shown() == steady.shown()
    assert restarted.rise(10, 11, air=0.9).shown() == steady.rise(10, 11, air=0.9).shown()


def test_routine_readings_gather_no_facts(monkeypatch):
    gathered, facts = [], channels.Facts
    monkeypatch.setattr(channels, "Facts", lambda *given: gathered.append(1) or facts(*given))
    face = Longwall()
    assert not gathered
    face.rise()
    assert gathered


def test_a_reloaded_label_and_action_change_no_state():
    face = Longwall().rise()
    before, told = face.shown(), len(face.alarms())
    face.reload(config(label="上隅角", action="Withdraw."))
    after = face.shown()
    assert (after.label, after.action) == ("上隅角", "Withdraw.")
    assert (after.id, after.state, after.why) == (before.id, "warning", before.why)
    assert len(face.alarms()) == told


def test_since_outlasts_a_restart_and_a_change_to_the_same_state():
    face = Drive(config()).read(0.3).read(1.2)
    face.restart(down=100)
    face.reload(config(scale=1.1))
    first, second = [m for m in face.messages if isinstance(m, Alarm) and m.state == "exceeded"]
    assert (first.since, second.since, second.time) == (T0 + 20, T0 + 20, T0 + 120)
    face.stream([0.3] * 3)
    assert face.shown().since == face.shown().time > second.time
