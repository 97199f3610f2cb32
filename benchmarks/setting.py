"""What the parts of one benchmark run share: the two versions, the inputs and the table."""

import compileall
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from firedamp_trainer.demo.longwall import simulate
from measuring import Cost, Table, cost_of
from rig.agent import FIREDAMP
from rig.needs import ROOT

RELEASED = "2d7eade"
MOST_GROWTH = 11
LEARNED_ROWS = 4000
QUICKLY = ("--set", "updates=300")
"""For a model that is only to be run. Its graph is that of a full training."""


class Version(NamedTuple):
    name: str
    root: Path

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": f"{self.root}/agent:{self.root}/trainer"}

    @property
    def has_trials(self) -> bool:
        """The release refuses the key `trial`, and takes a replay without it."""
        return self.name != RELEASED

    def run(self, *arguments: object) -> Cost:
        return cost_of([*FIREDAMP, *arguments], self.env)


TODAY = Version("today", ROOT)


class Mine(NamedTuple):
    name: str
    lines: list[str]
    heads: list[str]
    """The first is the target of a single forecast."""
    others: list[str]
    horizon: str
    coarse: pl.DataFrame
    """A week of six sensors, 30 s apart, from which rows at 1 Hz are made. The target is first."""
    legal_limit: float

    @property
    def task(self) -> list[str]:
        inputs = ",".join(self.heads + self.others)
        return ["--target", self.heads[0], "--inputs", inputs, "--horizon", self.horizon]


def real_or_simulated() -> Mine:
    if folder := os.environ.get("FIREDAMP_DATA"):
        lines = Path(folder, "w15117.csv").read_text().splitlines()
        heads, others = ["044A02", "044A03", "044A11"], ["009A13", "044A15"]
        week = pl.read_csv(Path(folder, "silesia.csv")).drop("time")
        return Mine("w15117.csv and silesia.csv", lines, heads, others, "30m", week, 2.0)
    lines = simulate(days=16).as_csv().splitlines()
    heads, others = ["corner", "return", "intake"], ["air_speed", "shearer"]
    week = pl.DataFrame(simulate(7).columns | {"tailgate": simulate(7, seed=1).columns["return"]})
    return Mine("simulated, since FIREDAMP_DATA is not set", lines, heads, others, "10m", week, 1.5)


def released(folder: Path) -> Version:
    """It runs on today's dependencies. Raises `CalledProcessError` without the git history."""
    take = ["git", "-C", str(ROOT), "archive", RELEASED, "agent", "trainer"]
    packed = subprocess.run(take, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-xC", folder], input=packed, check=True)
    return Version(RELEASED, folder)


@dataclass
class Setting:
    folder: Path
    kept: Path
    """Where the models are."""
    versions: list[Version]
    mine: Mine
    table: Table
    seconds: float
    """Of each steady measurement."""
    smallest: bool

    def __post_init__(self) -> None:
        for version in self.versions:  # or the first command would be timed compiling them
            for package in "agent", "trainer":
                compileall.compile_dir(version.root / package, quiet=1)

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def history(self, rows: int, start: int = LEARNED_ROWS) -> list[object]:
        """A command's arguments for reading so many rows, which by default no model has seen."""
        header, *lines = self.mine.lines
        path = self.scratch() / "history.csv"
        path.write_text("\n".join([header, *lines[start : start + rows], ""]))
        return [path, "--timezone", "UTC"]

    def history_at_1_hz(self, rows: int | None = None) -> list[object]:
        """Each coarse row is held for 30 s, with simulated noise. More rows repeat the week."""
        coarse = self.mine.coarse
        values = np.repeat(coarse.to_numpy(), 30, axis=0)
        values = (values + np.random.default_rng(0).normal(0, 0.02, values.shape)).round(2)
        values = np.resize(values, (rows or len(values), coarse.width))
        times = pl.from_epoch(pl.Series("time", 1_700_000_011 + np.arange(len(values))))
        frame = pl.DataFrame(values, coarse.columns, orient="row").fill_nan(None)
        path = self.scratch() / "history.csv"
        frame.insert_column(0, times).write_csv(path, datetime_format="%F %T")
        return [path, "--timezone", "UTC"]

    @property
    def task_at_1_hz(self) -> list[str]:
        names = self.mine.coarse.columns
        return ["--target", names[0], "--inputs", ",".join(names), "--step", "30s"]

    def model_at_1_hz(self, version: Version) -> Path:
        """It has learned the whole week, so a backtest scores every row."""
        return self._trained(version, "1-hz", [*self.history_at_1_hz(), *self.task_at_1_hz])

    def model(self, version: Version, seed: int = 0) -> Path:
        """Of the mine's first head."""
        learned = [*self.history(LEARNED_ROWS, start=0), *self.mine.task, "--seed", seed]
        return self._trained(version, f"{self.mine.heads[0]}-{seed}", learned)

    def fleet_model(self, version: Version, *, wide: bool) -> Path:
        """Of the simulated longwall, which is what a `Fleet` sends: with five inputs, or one."""
        (history := self.scratch() / "longwall.csv").write_text(simulate(days=4).as_csv())
        learned = [history, "--target", "corner", *([] if wide else ["--inputs", "corner"])]
        return self._trained(version, "wide" if wide else "lone", learned)

    def scaling(
        self,
        what: str,
        usual: int,
        measure: Callable[[Version, int], Cost],
        *,
        new: bool = False,
        faster: float | None = None,
    ) -> Cost:
        """Measure at the usual size, and at ten times that, where it must be so much `faster`.

        Returns today's cost at the larger.
        """
        sizes = [usual] if self.smallest else [usual, 10 * usual]
        small, *large = [
            self.beside(what, size, measure, new=new, faster=faster if size > usual else None)
            for size in sizes
        ]
        for cost in large:
            time, cpu, memory = (big / little for big, little in zip(cost, small, strict=True))
            self.table.row(
                what.format(sizes[-1]),
                f"{cost.seconds:.2f} s",
                f"a tenth: {time:.1f}x time, {memory:.1f}x memory",
                f"{cpu:.1f}x CPU; at most {MOST_GROWTH}x",
                max(time, memory) <= MOST_GROWTH,
            )
        return [small, *large][-1]

    def beside(
        self,
        what: str,
        size: int,
        measure: Callable[[Version, int], Cost],
        *,
        new: bool = False,
        faster: float | None = None,
    ) -> Cost:
        """Today's cost. The release is measured too, unless the thing is `new`."""
        what, versions = what.format(size), [TODAY] if new else self.versions
        ours, *others = costs = [measure(version, size) for version in versions]
        shown = (f"{v.name}: {cost}" for v, cost in zip(versions, costs, strict=True))
        print(f"{what:48}{'   '.join(shown)}", flush=True)
        if faster and others:
            ratio = (theirs := others[0]).seconds / ours.seconds
            cpu = theirs.cpu_seconds / ours.cpu_seconds
            self.table.row(
                what,
                f"{ours.seconds:.2f} s",
                f"{RELEASED}: {theirs.seconds:.2f} s",
                f"{ratio:.1f}x ({cpu:.1f}x CPU), at least {faster}",
                ratio >= faster,
                required=True,
            )
        return ours

    def _trained(self, version: Version, name: str, learned: list[object]) -> Path:
        if not (model := self.kept / f"{version.name}-{name}.firedamp").exists():
            version.run("train", *learned, *QUICKLY, "--out", model)
        return model
