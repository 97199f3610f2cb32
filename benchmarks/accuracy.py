"""Every figure of docs/accuracy.md, through the real commands with their defaults.

FIREDAMP_DATA names the folder of real data, which holds tasks.toml. Beside that folder lie
score.py and surges.py, scorers that share no code with firedamp.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from rig.agent import firedamp

Figures = dict[str, Any]

METHANE = {"MM116", "MM31", "044A02", "044A03", "044A11", "009A13"}
SCORES = ("answered", "rmse_ratio", "mae_ratio", "coverage", "coverage_volatile", "band_ratio")
CHANCES = ("auc", "auc_last", "brier_skill")
TALLIES = ("caught", "median_lead_seconds", "false_a_day", "false_in_worst_week")
SURGES = ("notice", "missed", "false_a_week", "under_warning")
RISES = ("best_margin", "points_down", "band_held", "rise_error")
OTHER_SERIES = {
    "silesia MM31": ("silesia.csv", "2000-01-05T15:24:00Z", "--target MM31"),
    "w15117 mixed return": ("w15117.csv", "2018-02-01T18:12:00Z", "--target 044A11 --horizon 30m"),
    "air-quality CO": ("air-quality.csv", "2004-12-01", "--target CO(GT)"),
}
"""No setting was chosen on these."""


def measure_task(data: Path, scratch: Path, name: str, task: Figures) -> Figures:
    folder, history, step = scratch / name, data / task["file"], task["step_seconds"]
    folder.mkdir()
    model, started = folder / "model.firedamp", time.monotonic()
    shape = ["--target", task["target"], "--step", step, "--horizon", step * task["horizon_steps"]]
    shape += ["--inputs", ",".join(task["inputs"]), "--timezone", "UTC"]
    firedamp("train", history, *shape, "--until", task["split"], "--out", model)
    seconds = time.monotonic() - started

    def score(subject: object, rows: Path, *options: object, truths: Path = data) -> Figures:
        messages, report = folder / "messages.jsonl", folder / f"{rows.stem}.html"
        scope = ("--from", task["split"], "--limit", task["limit"], "--timezone", "UTC")
        outputs = ("--messages", messages, "--report", report, "--json")
        own = json.loads(firedamp("backtest", subject, rows, *scope, *outputs, *options).stdout)
        scorer = [sys.executable, str(data.parent / "score.py"), name, str(messages)]
        scored = subprocess.check_output([*scorer, "--tasks", str(truths / "tasks.toml")])
        return dict(json.loads(scored), warnings=own["warnings"][0])

    def dying(column: str, cell: str) -> str:
        return cell if column == task["target"] else ""

    def doubling(column: str, cell: str) -> str:
        return str(2 * float(cell) + 0.5) if cell and column in METHANE else cell

    (folder / "tasks.toml").write_text((data / "tasks.toml").read_text())
    dead = _changed(history, folder / "dead.csv", task["split"], dying)
    doubled = _changed(history, folder / task["file"], task["split"], doubling)
    return {
        "training_seconds": seconds,
        "doubled": score(model, doubled, "--cold", truths=folder),
        "dead": score(model, dead, "--cold"),
        "online": score("online", history, *shape, "--cold"),
        "default": score(model, history),
    }


def measure_series(data: Path, scratch: Path, name: str) -> Figures:
    file, split, options = OTHER_SERIES[name]
    model, reading = scratch / f"{name}.firedamp", ("--timezone", "UTC", "--missing", "-200")
    firedamp("train", data / file, *options.split(), *reading, "--until", split, "--out", model)
    scope = ("--from", split, "--cold", "--json")
    return dict(json.loads(firedamp("backtest", model, data / file, *reading, *scope).stdout))


def measure_surges(data: Path, task: str, model: object) -> Figures:
    """Simulated rises to the legal limit, over the real rows after the split."""
    scorer = [sys.executable, str(data.parent / "surges.py"), task, str(model)]
    command = str(Path(sys.executable).with_name("firedamp"))
    options = ["--tasks", str(data / "tasks.toml"), "--firedamp", command]
    return dict(json.loads(subprocess.check_output([*scorer, *options])))


def show_backgrounds(data: Path) -> None:
    """Nine kinds of air, with no model."""
    command = str(Path(sys.executable).with_name("firedamp"))
    scorer = [sys.executable, str(data.parent / "backgrounds.py"), "--firedamp", command]
    rows: dict[str, Iterable[object]] = {
        each["name"]: [
            *(each[key] for key in SURGES),
            each["margin"]["notice"],
            each["record"]["notice"],
        ]
        for each in map(json.loads, subprocess.check_output(scorer).splitlines())
    }
    show("Rises on other air", (*SURGES, "margin", "record"), rows)


def show_surges(surges: dict[str, Figures]) -> None:
    rows: dict[str, Iterable[object]] = {}
    for name, figures in surges.items():
        rows[name] = [figures[key] for key in (*SURGES, *RISES)]
        margin = [figures["margin"][key] for key in SURGES]
        rows[f"{name}: past 75% of the limit"] = [*margin, *[""] * len(RISES)]
    show("Simulated surges", (*SURGES, *RISES), rows)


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


def show(title: str, columns: Iterable[str], rows: dict[str, Iterable[object]]) -> None:
    headings = ["", *columns]
    lines: list[Iterable[object]] = [headings, ["---"] * len(headings)]
    lines += [[name, *cells] for name, cells in rows.items()]
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in line), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("FIREDAMP_DATA"))
    parser.add_argument("--jobs", type=int, default=1, help="series at once")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the models and reports")
    parser.add_argument(
        "--earlier", type=Path, metavar="MODEL", help="a corner model from an earlier release"
    )
    arguments = parser.parse_args()
    if not arguments.data or not (arguments.data / "tasks.toml").exists():
        parser.error("set FIREDAMP_DATA, or --data, to the folder that holds tasks.toml")
    data = arguments.data.resolve()
    tasks = tomllib.loads((data / "tasks.toml").read_text())
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        measuring = pool.map(partial(measure_task, data, folder), tasks, tasks.values())
        others = pool.map(partial(measure_series, data, folder), OTHER_SERIES)
        runs, series = list(measuring), list(others)
        subjects = {name: (name, folder / name / "model.firedamp") for name in tasks}
        subjects["corner, no model"] = ("corner", "online")
        if arguments.earlier:
            subjects["corner, earlier model"] = ("corner", arguments.earlier)
        show_surges({name: measure_surges(data, *each) for name, each in subjects.items()})
    show_backgrounds(data)

    rows: dict[str, Iterable[object]] = {
        key: [run["default"][key] for run in runs] for key in (*SCORES, *CHANCES)
    }
    show(
        "The default model", tasks, rows | {"seconds": [round(r["training_seconds"]) for r in runs]}
    )
    keys = [
        (case, key) for case in ("online", "dead", "doubled") for key in ("rmse_ratio", "coverage")
    ]
    show("Harder cases", tasks, {f"{c}: {key}": [run[c][key] for run in runs] for c, key in keys})
    tables = dict(zip(tasks, (run["default"]["warnings"] for run in runs), strict=True))
    tallied = (*TALLIES, "time_under_warning")
    rows = {
        f"{name}, {rule}": [table["crossings"], *(table[rule][key] for key in tallied)]
        for name, table in tables.items()
        for rule in ("forecast", "naive")
    }
    show("Warnings", ("crossings", *tallied), rows)
    figures = ("rmse_ratio", "mae_ratio", "coverage")
    show("Other series", OTHER_SERIES, {key: [each[key] for each in series] for key in figures})


if __name__ == "__main__":
    main()
