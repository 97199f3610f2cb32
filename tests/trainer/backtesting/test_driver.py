"""Taking readings in runs must change no message. The reference is written out here in full."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

from firedamp.config.settings import Settings
from firedamp.engine import Engine
from firedamp.events import Reading, Rejection, Started, Tick
from firedamp.messages import Alarm
from firedamp.neighbours import check
from firedamp_trainer.backtesting.driver import Driver
from firedamp_trainer.backtesting.setups import setup_from_config
from firedamp_trainer.history import History
from rig.backtests import T0

ROWS, FAULT = 1500, -5.0
HEADS = "ch4", "near", "far"
CONFIG = """
[sensors.ch4]
topic = "ch4"
limits = {{ alarm = 1.0, cut = 1.5 }}
fault_values = [-5]
max_flat = "100s"
on_change = {on_change}
[sensors.near]
topic = "near"
limits.alarm = 1.0
low_limits.low = 0.02
max_silence = "{silence}s"
fault_values = [-5]
[sensors.far]
topic = "far"
range = [0, 4]
max_flat = "100s"
[sensors.air]
topic = "air"
unit = "m/s"
[derived.make]
formula = "{formula}"
limits.high = 2.2
[forecasts.gas]
sensor = "ch4"
inputs = ["near", "far", "air"{derived_input}]
step = "{step}s"
horizon = "{horizon}s"
"""


@pytest.fixture(autouse=True)
def neighbours_that_learn_in_minutes(monkeypatch):
    monkeypatch.setattr(check, "LESSON_SECONDS", 100)
    monkeypatch.setattr(check, "WARM_UP_LESSONS", 5)
    monkeypatch.setattr(check, "HOLD_SECONDS", 200)


def world(seed, rows=ROWS):
    """Three heads in one air, with spells of all that can go wrong."""
    random = np.random.default_rng(seed)
    gaps = np.full(rows, random.choice([1, 2, 3]), float)
    if seed % 2:
        gaps = (gaps * random.uniform(0.3, 1.7, rows)).round(3)
    gaps[random.integers(rows, size=3)] = random.choice([20, 70, 290, 400], 3)
    gaps[random.integers(rows, size=4)] = 0  # a second value, or the same one again
    times = T0 + gaps.cumsum()
    gas = random.choice([0.4, 0.4, 0.85]) + 0.25 * np.sin((times - T0) / 150)
    columns = {name: gas + random.normal(0, 0.005, rows) for name in HEADS}
    columns["air"] = random.normal(2, 0.03, rows)
    aside = np.zeros(rows, bool)
    for _ in range(14):
        values = columns[random.choice(["ch4", *columns])]
        start = random.integers(rows)
        spell = slice(start, start + random.choice([1, 3, 20, 150]))
        size = len(values[spell])
        values[spell] = [
            np.nan,
            FAULT,
            9999,
            values[start],
            values[spell] + np.linspace(0, 1.3, size),
            np.resize([1.2, 0.3], size),
            random.normal(0.95, 0.05, size),
            random.normal(1.0, 0.02, size),
            np.where(np.arange(size) % 10, np.nan, values[spell]),
        ][random.integers(9)]
    columns["ch4"][(start := random.integers(rows)) : start + 130] = 0.5  # it sticks
    if random.random() < 0.5:  # the head is covered
        columns["ch4"][(start := random.integers(rows // 2, rows)) : start + 400] *= 0.1
    aside[(start := random.integers(rows)) : start + random.choice([1, 40])] = True
    for values in columns.values():
        values[:] = np.where(random.random(rows) < 0.01, np.nan, values.round(2))
    set_aside = {"ch4": np.where(aside, columns["ch4"], np.nan)}
    columns["ch4"][aside] = np.nan
    columns = {str(name): columns[name] for name in random.permutation(list(columns))}

    step = random.choice([10, 30, 30, 120])
    config = CONFIG.format(
        on_change=random.choice(["true", "false", "false"]),
        silence=random.choice([10, 40, 300, 300]),
        formula=random.choice([*["air + 0.1"] * 3, "highest(air, '2m') * far"]),
        derived_input=random.choice(["", ', "make"']),
        step=step,
        horizon=5 * step,
    )
    history = History(times, columns, 1.0, set_aside=set_aside)
    return setup_from_config(Settings(**tomllib.loads(config)), None, None, history, "gas"), history


def one_at_a_time(setup, history):
    """Every message with its moment, and every valid reading of the target."""
    engine, told, taken = Engine(setup.face, {}), [], []
    times = history.times.tolist()
    events = [Started(times[0], times[0])]
    for row, time in enumerate(times):
        for name, values in history.columns.items():
            value = history.recorded(name).item(row)
            if value == FAULT and name in ("ch4", "near"):
                events.append(Rejection(time, time, name, "fault code", fault=True))
            elif not np.isnan(value):
                calibrating = bool(np.isnan(values[row]))
                events.append(Reading(time, time, name, value, time, calibrating=calibrating))

    def observe(sensor, reading, checked):
        if sensor.name == "ch4" and checked and checked.valid and not reading.calibrating:
            taken.append([reading.time, reading.value])

    engine.observer = observe
    for event in (*events, Tick(times[-1] + 5, times[-1] + 5)):
        while engine.due < event.now and told:
            told += [(due, each) for due in [engine.due] for each in engine.handle(Tick(due, due))]
        told += [(event.now, each) for each in engine.handle(event)]
    return told, taken


def in_runs(setup, history):
    """The same, and the share of the readings that became events."""
    driver, told, events = Driver(setup, history), [], 0
    for event in driver.whole_run(dict.fromkeys(history.times[700::1500].tolist())):
        events += isinstance(event, Reading)
        told += [(event.now, each) for each in driver.engine.handle(event)]
    readings = sum(np.isfinite(values).sum() for values in history.columns.values())
    return told, np.transpose(driver.taken["ch4"]).tolist(), events / readings


def test_runs_give_the_messages_of_one_reading_at_a_time():
    seen, shares = set(), []
    for seed in range(8):
        told, taken, share = in_runs(*world(seed))
        assert (told, taken) == one_at_a_time(*world(seed)), seed
        alarms = [each for _, each in told if isinstance(each, Alarm)]
        seen |= {word for each in alarms for word in (each.state, each.reason, each.sensor)}
        shares.append(share)
    assert seen >= {"warning", "exceeded", "make", "flat", "silent", "reads low", "fault code"}
    assert seen >= {"out of range", "calibrating", "flapping", "input unknown"}
    assert min(shares) < 0.65  # or no run was taken, and nothing has been compared


def test_a_calm_face_costs_about_one_event_for_each_sensor_and_slot():
    setup, _ = world(0)
    forecast = setup.face.forecasts["gas"].model_copy(update={"step": 30, "inputs": {}})
    sensors = {"ch4": setup.face.sensors["ch4"]}
    face = setup.face.model_copy(
        update={"sensors": sensors, "derived": {}, "forecasts": {"gas": forecast}}
    )
    history = History(T0 + np.arange(3000.0), {"ch4": np.resize([0.3, 0.31, 0.32], 3000)}, 1.0)
    *_, share = in_runs(replace(setup, face=face, columns={"ch4": "ch4"}), history)
    assert share == pytest.approx(1 / 30, rel=0.05)
