"""What the neighbours' check, spans and the Python API cost. Each function is a part of `bench.py`.

The first two time the engine alone, so the share of a running agent's reading is smaller still.
"""

import sys
import tomllib
from time import thread_time

from firedamp.config import Face
from firedamp.engine import Engine
from firedamp.events import Reading, Started
from firedamp.models.file import read_model
from firedamp.models.manifest import Model
from firedamp_trainer.backtesting.driver import with_ticks
from firedamp_trainer.demo.longwall import simulate
from firedamp_trainer.history import History
from measuring import Cost, cost_of
from setting import TODAY, Setting, Version

HEADS = "corner", "return", "intake"
MOST_FOR_NEIGHBOURS = 0.05
ROWS = 4000
API = """
import sys, firedamp_trainer as ft
model, path = sys.argv[1:]
result = ft.backtest(ft.load(model), ft.read(path, timezone="UTC"), limit=1.0)
print(result.scores, result.forecasts, result.alarms)
"""


def neighbours(at: Setting) -> None:
    """Each of three heads has a forecast of five inputs, and is checked against the other two."""
    model = read_model(at.fleet_model(TODAY, wide=True))
    for rows, step in (ROWS // 10, 120), (ROWS, 120), (ROWS, 30):
        history = simulate(rows * step / 86400, step_seconds=step)
        shape = {"step_seconds": step}
        served = Model(model.id, model.spec.model_copy(update=shape), model.predict)
        models = {f"forecasts.{head}": served for head in HEADS}
        with_it, without = _microseconds(history, [_face(history, on) for on in (1, 0)], models)
        share = with_it / without - 1
        at.table.row(
            f"neighbours, {rows:,} rows {step} s apart",
            f"{with_it:.0f} us",
            f"without the check: {without:.0f} us a reading",
            f"{share:+.1%}, at most {MOST_FOR_NEIGHBOURS:.0%}",
            share <= MOST_FOR_NEIGHBOURS,
        )


def spans(at: Setting) -> None:
    """A span's memory is bounded, so neither its length nor the readings in it should matter."""
    formulas = "2 * corner", "mean(corner, '15m')", "mean(corner, '7d')"
    faces = [
        f'[sensors.corner]\ntopic = "t"\n[derived.x]\nformula = "{each}"\nlimits.alarm = 5'
        for each in formulas
    ]
    for days in 1, 10:
        history = simulate(days).select(["corner"])
        plain, *costs = _microseconds(history, faces, {})
        for formula, cost in zip(formulas[1:], costs, strict=True):
            what = f"{formula}, {len(history):,} readings"
            at.table.row(what, f"{cost:.0f} us", f"{formulas[0]}: {plain:.0f} us a reading")


def api(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        script = [sys.executable, "-c", API, at.model(version), at.history(rows)[0]]
        return cost_of(script, version.env)

    at.scaling("ft.read and ft.backtest, {:,} rows", ROWS, measure, new=True)


def _face(history: History, checked: int) -> str:
    lines = []
    for name in history.columns:
        others = [each for each in HEADS if each != name and checked]
        lines += [f"[sensors.{name}]", 'topic = "t"']
        if name in HEADS:
            lines += ["limits.alarm = 1.5", f"neighbours = {others}", f"[forecasts.{name}]"]
            lines += ['model = "m"', f'inputs.corner = "{name}"']
            lines += [f'inputs.{name} = "corner"'] * (name != "corner")
    return "\n".join(lines)


def _microseconds(history: History, faces: list[str], models: dict[str, Model]) -> list[float]:
    """Of CPU a reading. The faces take turns, so that a busy spell hits them alike."""
    engines = [Engine(Face(**tomllib.loads(face)), models) for face in faces]
    times, costs, count = history.require_times().tolist(), [0.0] * len(faces), 0
    for engine in engines:
        engine.handle(Started(times[0], times[0]))
    for row, time in enumerate(times):
        values = ((name, column.item(row)) for name, column in history.columns.items())
        readings = [Reading(time, time, name, each, time) for name, each in values if each >= 0]
        count += len(readings)
        for number, engine in list(enumerate(engines))[:: (-1) ** row]:
            began = thread_time()
            for reading in readings:
                for event in with_ticks(engine, reading):
                    engine.handle(event)
            costs[number] += thread_time() - began
    return [1e6 * cost / count for cost in costs]
