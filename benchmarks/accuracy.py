"""Every figure of docs/accuracy.md, through the real commands with their defaults.

FIREDAMP_DATA names the folder of real data. The scorers in scorers/ share no code with firedamp.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rig.agent import firedamp

Figures = dict[str, Any]
Rows = Iterator[tuple[str, Figures]]

PARTS = "routine", "surges", "backgrounds", "heads", "harder", "series"
SCORERS, COMMAND = Path(__file__).with_name("scorers"), Path(sys.executable).with_name("firedamp")
POLISH = {"file": "silesia.csv", "step_seconds": 30, "horizon_steps": 20, "resolution": 0.1}
POLISH |= {"split": "2000-01-05T15:24:00Z", "limit": 1.0, "surge_limit": 2.0}
CHINESE = {"file": "w15117.csv", "step_seconds": 120, "horizon_steps": 15, "resolution": 0.01}
CHINESE |= {"split": "2018-02-01T18:12:00Z", "limit": 0.5, "surge_limit": 1.0}
TASKS: dict[str, Figures] = {
    name: {**mine, "target": inputs.split(",")[0], "inputs": inputs.split(",")}
    for name, mine, inputs in (
        ("silesia", POLISH, "MM116,MM31,AS038,PG072,PD,BA13"),
        ("corner", CHINESE, "044A02,044A03,044A11,009A13,044A15"),
        ("return", CHINESE, "044A03,044A02,044A11,009A13,044A15"),
    )
}
"""The real gas often reaches `limit`. `surge_limit` is the legal one."""
OTHER_SERIES = {
    "silesia MM31": ("silesia.csv", POLISH["split"], "--target MM31"),
    "w15117 mixed return": ("w15117.csv", CHINESE["split"], "--target 044A11 --horizon 30m"),
    "air-quality CO": ("air-quality.csv", "2004-12-01", "--target CO(GT)"),
}
METHANE = {"MM116", "MM31", "044A02", "044A03", "044A11", "009A13"}


class Bench:
    """Each part gives its rows by name. Models are trained once, and kept in `folder`."""

    def __init__(self, data: Path, folder: Path, earlier: Path | None) -> None:
        self.data, self.folder, self.earlier = data, folder, earlier

    def routine(self) -> Rows:
        for name, task in TASKS.items():
            yield name, self._backtest(name, self._model(name), self.data / task["file"])

    def surges(self) -> Rows:
        for name in TASKS:
            yield name, self._score("surges", name, self._model(name), "--firedamp", COMMAND)
        for model in filter(None, ("online", self.earlier)):
            yield f"corner, {model}", self._score("surges", "corner", model, "--firedamp", COMMAND)

    def backgrounds(self) -> Rows:
        scorer: list[str | Path] = [sys.executable, SCORERS / "backgrounds.py"]
        environment = os.environ | {"FIREDAMP_DATA": str(self.data)}
        lines = subprocess.check_output([*scorer, "--firedamp", COMMAND], env=environment)
        for figures in map(json.loads, lines.splitlines()):
            yield figures.pop("name"), figures

    def heads(self) -> Rows:
        for name in "corner", "return":
            yield name, self._score("heads", name, "online", "--firedamp", COMMAND)

    def harder(self) -> Rows:
        """From a cold start at the split."""
        for name, task in TASKS.items():

            def dying(column: str, cell: str, target: str = task["target"]) -> str:
                return cell if column == target else ""

            def doubling(column: str, cell: str) -> str:
                return str(2 * float(cell) + 0.5) if cell and column in METHANE else cell

            model, history = self._model(name), self.data / task["file"]
            dead = _changed(history, self.folder / "dead.csv", task["split"], dying)
            doubled = _changed(history, self.folder / "doubled.csv", task["split"], doubling)
            online = self._backtest(name, "online", history, "--cold", *_shape(task))
            yield f"{name}, no model", online
            yield f"{name}, dead inputs", self._backtest(name, model, dead, "--cold")
            yield f"{name}, doubled", self._backtest(name, model, doubled, "--cold", truths=doubled)

    def series(self) -> Rows:
        for name, (file, split, options) in OTHER_SERIES.items():
            model = self.folder / f"{name}.firedamp"
            rows = self.data / file, "--timezone", "UTC", "--missing", "-200"
            firedamp("train", *rows, *options.split(), "--until", split, "--out", model)
            scope = "--from", split, "--cold", "--json"
            scores = json.loads(firedamp("backtest", model, *rows, *scope).stdout)
            yield name, {key: scores[key] for key in ("rmse_ratio", "mae_ratio", "coverage")}

    def _model(self, name: str) -> Path:
        task, model = TASKS[name], self.folder / f"{name}.firedamp"
        if not model.exists():
            rows = self.data / task["file"], "--timezone", "UTC", "--until", task["split"]
            firedamp("train", *rows, *_shape(task), "--out", model)
        return model

    def _backtest(
        self, name: str, model: object, rows: Path, *options: object, truths: Path | None = None
    ) -> Figures:
        task, messages = TASKS[name], self.folder / "messages.jsonl"
        scope = "--from", task["split"], "--limit", task["limit"], "--timezone", "UTC"
        outputs = "--messages", messages, "--report", self.folder / f"{name}.html", "--json"
        own = json.loads(firedamp("backtest", model, rows, *scope, *outputs, *options).stdout)
        warnings = {key: own["warnings"][0][key] for key in ("crossings", "forecast", "naive")}
        return self._score("score", name, messages, truths=truths) | warnings

    def _score(self, scorer: str, name: str, *words: object, truths: Path | None = None) -> Figures:
        task, path = TASKS[name], self.folder / "task.toml"
        task = task | {"file": str(truths or self.data / task["file"])}
        path.write_text("\n".join([f"[{name}]", *(f"{k} = {json.dumps(task[k])}" for k in task)]))
        command = sys.executable, SCORERS / f"{scorer}.py", name, *words, "--tasks", path
        return dict(json.loads(subprocess.check_output(list(map(str, command)))))


def _shape(task: Figures) -> list[object]:
    step, inputs = task["step_seconds"], ",".join(task["inputs"])
    horizon = step * task["horizon_steps"]
    return ["--target", task["target"], "--inputs", inputs, "--step", step, "--horizon", horizon]


def _changed(source: Path, path: Path, start: str, change: Callable[[str, str], str]) -> Path:
    """A copy in which every cell from `start` on has been through `change`."""
    with source.open(newline="") as old, path.open("w", newline="") as new:
        rows, writer = csv.reader(old), csv.writer(new)
        writer.writerow(header := next(rows))
        for moment, *cells in rows:
            later = datetime.fromisoformat(moment).replace(tzinfo=UTC) >= datetime.fromisoformat(
                start
            )
            writer.writerow([moment, *(map(change, header[1:], cells) if later else cells)])
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=os.environ.get("FIREDAMP_DATA"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models and reports")
    parser.add_argument(
        "--earlier", type=Path, metavar="MODEL", help="a corner model from an earlier release"
    )
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("set FIREDAMP_DATA, or --data, to the folder of real data")
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        bench = Bench(arguments.data.resolve(), folder.resolve(), arguments.earlier)
        for part in arguments.parts:
            for name, figures in getattr(bench, part)():
                print(f"{part}: {name}: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
