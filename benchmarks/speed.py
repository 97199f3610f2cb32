"""The running agent's speed and size, on simulated sensors. Each function is a part of `bench.py`.

Every reading closes a slot and brings a forecast, which is the most work that a reading can make.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

from fleet import WARM_UP_TURNS, Fleet, echoing, forecasting
from measuring import Cost, cpu_seconds, peak_megabytes
from rig.waiting import wait_for
from setting import RELEASED, TODAY, Setting, Version

SENSORS = 50
MEASURED_TURNS = 200
"""The agent takes one snapshot in so many, so that its cost is counted."""
ROUNDS = 5
SLOW, FAST = 100, 500
"""Readings a second."""
MOST_MEGABYTES = 120
BURST = 30_000
IMPORTS = (
    "import numpy, orjson, paho.mqtt.client, prometheus_client, pydantic;"
    "import ai_edge_litert.interpreter; print(open('/proc/self/statm').read().split()[1])"
)


def cpu(at: Setting) -> None:
    """All take turns, so that a busy spell of the machine hits them alike."""
    with ExitStack() as stack:
        fleets = [stack.enter_context(echoing(at.scratch(), SENSORS))]
        for version in at.versions:
            model = at.fleet_model(version, wide=False)
            running = forecasting(at.scratch(), model, SENSORS, version=version)
            fleets.append(stack.enter_context(running)[0])
        for fleet in fleets:
            fleet.hurry(WARM_UP_TURNS * SENSORS)

        turns = [[_flat_out(fleet, MEASURED_TURNS // 2) for fleet in fleets] for _ in range(4)]
        _show_cpu(at, "flat out", np.mean(turns, axis=0).tolist())
        for pace in SLOW, FAST:
            readings = round(pace * at.seconds / ROUNDS)
            rounds = [[_at_pace(fleet, readings, pace) for fleet in fleets] for _ in range(ROUNDS)]
            runs = list(zip(*rounds, strict=True))
            costs = [float(np.mean([cost for cost, _ in each])) for each in runs]
            _show_cpu(at, f"at {pace} a second", costs, required=pace == FAST)
            for rank in 50, 99:
                echo, ours, *old = (np.percentile([d for _, d in each], rank) for each in runs)
                what = f"    publish to forecast received, p{rank}"
                released = "".join(f"{RELEASED}: {each:.2f} ms" for each in old)
                at.table.row(what, f"{ours:.2f} ms", f"the echo: {echo:.2f} ms", released)


def memory(at: Setting) -> None:
    """Also the CPU when idle, and how CPU and memory grow with the number of models."""
    cpu, size, idle = _steady(at, TODAY, SENSORS, idle_seconds=at.seconds)
    pages = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, check=True)
    baselines = [f"imports: {int(pages.stdout) * os.sysconf('SC_PAGESIZE') / 1e6:.0f} MB"]
    baselines += [f"{old.name}: {_steady(at, old, SENSORS)[1]:.0f} MB" for old in at.versions[1:]]
    what, most = f"memory, {SENSORS} forecasts with their own files", f"at most {MOST_MEGABYTES} MB"
    holds = size <= MOST_MEGABYTES
    at.table.row(what, f"{size:.0f} MB", ", ".join(baselines), most, holds, required=True)
    at.table.row("CPU when idle", f"{idle:.2%}", "", "under 1%", idle < 0.01)
    if at.smallest:
        return
    more_cpu, more_size, _ = _steady(at, TODAY, 10 * SENSORS)
    for what, ours, theirs, unit in (
        (f"CPU a reading, {10 * SENSORS} models of five inputs", more_cpu, cpu, "us"),
        (f"memory, {10 * SENSORS} models", more_size, size, "MB"),
    ):
        baseline = f"{SENSORS} models: {theirs:.0f} {unit}"
        at.table.row(what, f"{ours:.0f} {unit}", baseline, f"{ours / theirs:.2f}x")


def burst(at: Setting) -> None:
    """The readings queue while the agent is stopped, and then while it is frozen but connected."""

    def delay(version: Version, pause: signal.Signals) -> float:
        model = at.fleet_model(version, wide=False)
        more = '[sensors.last]\ntopic = "mine/last"\nlimits.alarm = 1.0'
        with forecasting(
            at.scratch(), model, SENSORS, version=version, shed_after=None, more=more
        ) as (fleet, agent):
            fleet.hurry(WARM_UP_TURNS * SENSORS)
            listener = fleet.broker.client("firedamp/+/alarm/last/alarm")
            frozen = pause == signal.SIGSTOP
            agent.process.send_signal(pause) if frozen else agent.stop(pause)
            for _ in range(readings):
                fleet.publish()
            fleet.client.publish("mine/last", {"value": 1.5})
            if frozen:
                agent.process.send_signal(signal.SIGCONT)
            else:
                agent.start(ready=False)
                wait_for(lambda: agent.log.count("connected to") == 2, what="the connection")
            began = time.perf_counter()
            listener.wait_for("alarm", 300, state="exceeded")
            return time.perf_counter() - began

    readings = BURST // 10 if at.smallest else BURST
    for when, pause in ("on connecting", signal.SIGTERM), ("while connected", signal.SIGSTOP):
        ours, *old = (delay(version, pause) for version in at.versions)
        what = f"`exceeded` behind {readings:,}, {when}"
        released = "".join(f"{RELEASED}: {each:.1f} s" for each in old)
        at.table.row(what, f"{ours:.1f} s", released, "the aim is under 2 s")


def start(at: Setting) -> None:
    """From the command to `/readyz`, with a store to recover and a session to resume."""

    def measure(version: Version, sensors: int) -> Cost:
        model = at.fleet_model(version, wide=True)
        with forecasting(at.scratch(), model, sensors, version=version) as (fleet, agent):
            fleet.hurry(WARM_UP_TURNS * sensors)
            agent.stop(signal.SIGKILL)
            began = time.perf_counter()
            pid = agent.start().process.pid
            return Cost(time.perf_counter() - began, cpu_seconds(pid), peak_megabytes(pid))

    at.scaling("the agent's start after a kill, {} models", SENSORS // 10, measure)


def calls(at: Setting) -> None:
    from calls import time_calls  # it imports TensorFlow

    ours, stepwise, keras, onnx = time_calls(at.fleet_model(TODAY, wide=True))
    for baseline, theirs, holds in (
        ("GRU 32 in LiteRT, by step", stepwise, stepwise >= 3 * ours),
        ("Keras predict, by step", keras, None),
        ("ONNX Runtime", onnx, None),
    ):
        ratio = f"{theirs / ours:,.1f}x as fast" + ", at least 3" * (holds is not None)
        what, baseline = "one whole-horizon call", f"{baseline}: {theirs:,.0f} us"
        at.table.row(what, f"{ours:.0f} us", baseline, ratio, holds)


def _flat_out(fleet: Fleet, turns: int) -> float:
    """Microseconds of CPU a reading, when readings come as fast as they are answered."""
    before, readings = fleet.cpu_seconds, turns * fleet.sensors
    fleet.hurry(readings)
    return (fleet.cpu_seconds - before) / readings * 1e6


def _at_pace(fleet: Fleet, readings: int, a_second: int) -> tuple[float, list[float]]:
    """Microseconds of CPU a reading, and the milliseconds until each answer."""
    before = fleet.cpu_seconds
    delays = fleet.pace(readings, a_second)
    wait_for(lambda: len(delays) == readings, what="an answer to every reading")
    return (fleet.cpu_seconds - before) / readings * 1e6, [1e3 * delay for delay in delays]


def _show_cpu(at: Setting, when: str, costs: list[float], required: bool = False) -> None:
    echo, ours, *old = costs
    baselines = [f"the echo: {echo:.0f} us", *(f"{RELEASED}: {each:.0f} us" for each in old)]
    ratio, required = f"{ours / echo:.1f}x the echo", required and bool(old)
    cells = f"CPU a reading, {when}", f"{ours:.0f} us", ", ".join(baselines), ratio
    at.table.row(*cells, ours <= old[0] if required else None, required=required)


def _steady(
    at: Setting, version: Version, sensors: int, idle_seconds: float = 0
) -> tuple[float, float, float]:
    """Microseconds of CPU a reading, the megabytes that are then resident, and the idle CPU."""
    model, idle = at.fleet_model(version, wide=True), 0.0
    with forecasting(at.scratch(), model, sensors, version=version) as (fleet, agent):
        fleet.hurry(WARM_UP_TURNS * sensors)
        cpu = _flat_out(fleet, MEASURED_TURNS)
        agent.get("/metrics")
        size = fleet.process.memory_info().rss / 1e6
        if idle_seconds:
            time.sleep(6)  # for the last commit, and the repeats of the last alarm changes
            before = fleet.cpu_seconds
            time.sleep(idle_seconds)
            idle = (fleet.cpu_seconds - before) / idle_seconds
    return cpu, size, idle
