"""Every figure of docs/papers.md: `make papers`, or name some parts.

The real data comes from the folder in FIREDAMP_DATA. Without it, only the simulated tables run.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from firedamp_trainer.api.trainings import Plan
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.history import History, ReadOptions, read_history
from firedamp_trainer.learners.hyperparameters import spelled
from firedamp_trainer.recipes import Recipe, load_recipe
from firedamp_trainer.reports.tables import aligned
from firedamp_trainer.training.forecast.levels import LevelsScaling, errors_of, persistence
from firedamp_trainer.training.forecast.pipeline import ForecastPipeline
from firedamp_trainer.training.pipeline import pipeline_for
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.tuning import tune

REAL = {"silesia.csv": "MM116", "w15117.csv": "044A02"}
PAPER_ROWS = 10_000
STRETCHES = 5


def real_tables() -> Iterator[tuple[str, History, str]]:
    if not (folder := os.environ.get("FIREDAMP_DATA")):
        print("Skipped on real data: FIREDAMP_DATA is not set.")
        return
    for name, target in REAL.items():
        yield name, read_history(Path(folder, name), ReadOptions(timezone="UTC")), target


def tables(recipe: str) -> Iterator[tuple[str, History, str]]:
    yield "the simulated sample", SAMPLES[recipe].table(0), SAMPLES[recipe].target
    yield from real_tables()


def show(title: str, history: History, recipe: Recipe, jobs: int | None) -> None:
    """What `firedamp train` does and prints."""
    model = Plan(*prepare(history, recipe)).fit(jobs)
    print(f"\n## {title}", model.summary, sep="\n", flush=True)


def ratio_on_test_rows(history: History, recipe: Recipe, method: str) -> float:
    """RMSE over persistence's, with no export and no report."""
    scaling = ForecastPipeline(LevelsScaling).scaled(history, recipe)
    errors = errors_of(scaling.rival(method), scaling.test)
    return errors.rmse / (persistence(scaling.test).rmse or nan)  # a flat line has no ratio


def methane_pso_gru(options: argparse.Namespace) -> None:
    for name, history, target in tables("methane-pso-gru"):
        recipe = load_recipe("methane-pso-gru", {"target": target, "rows": PAPER_ROWS})
        show(f"methane-pso-gru on {name}", history, recipe, options.jobs)


def methane_lstm(options: argparse.Namespace) -> None:
    for name, history, target in tables("methane-lstm"):
        recipe = load_recipe("methane-lstm", {"target": target})
        show(f"methane-lstm on {name}", history, recipe, options.jobs)


def lstm_stretches(options: argparse.Namespace) -> None:
    """220 test rows are few, so the same again on stretches spread evenly over each history."""
    for name, history, target in real_tables():
        recipe, times = load_recipe("methane-lstm", {"target": target}), history.require_times()
        ends = [times[len(times) * n // (STRETCHES + 1)] for n in range(1, STRETCHES + 1)]
        rows = [["", *(f"stretch {n + 1}" for n in range(STRETCHES)), "median"]]
        for method in recipe.compare:
            ratios = [
                ratio_on_test_rows(*prepare(history.before(end), recipe), method) for end in ends
            ]
            rows.append([method, *(f"{each:.3f}" for each in (*ratios, np.nanmedian(ratios)))])
        print(f"\n## RMSE over persistence's on {name}, 8 units", aligned(rows), sep="\n")


def goaf_co_rnn(options: argparse.Namespace) -> None:
    history, title = SAMPLES["goaf-co-rnn"].table(0), "goaf-co-rnn on the simulated sample"
    recipe = load_recipe("goaf-co-rnn", {"search": {"method": "none"}})
    show(f"{title}, the paper's settings", history, recipe, options.jobs)
    for model in recipe.compare:
        swept = load_recipe("goaf-co-rnn", {"model": model, "compare": []})
        show(f"{title}, {model} swept", history, swept, options.jobs)


def searches(options: argparse.Namespace) -> None:
    """PSO and GA beside random search, with the same trials of the same length."""
    *_, (name, history, target) = tables("methane-pso-gru")
    print(f"\n## {options.trials} trials of {options.updates} updates each, on {name}")
    shared = {"target": target, "rows": PAPER_ROWS, "learner": {"updates": options.updates}}
    for seed in range(options.seeds):
        for method in ("pso", "random", "ga"):
            search: dict[str, Any] = {"search": {"method": method, "trials": options.trials}}
            recipe = load_recipe("methane-pso-gru", shared | search | {"seed": seed})
            rows, recipe = prepare(history, recipe)
            found = tune(pipeline_for(recipe), rows, recipe, jobs=options.jobs)
            ratio = ratio_on_test_rows(rows, recipe.tuned(found.best.settings), "gru")
            print(
                f"seed {seed}, {method}: validation RMSE {found.best.error:.5f} "
                f"(as given: {found.trials[0].error or float('nan'):.5f}); "
                f"test RMSE ratio {ratio:.3f}; {spelled(found.best.settings)}",
                flush=True,
            )


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "methane-pso-gru": methane_pso_gru,
    "methane-lstm": methane_lstm,
    "goaf-co-rnn": goaf_co_rnn,
    "searches": searches,
    "lstm-stretches": lstm_stretches,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"out of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--jobs", type=int, help="trials at once (default: one for each core)")
    parser.add_argument("--seeds", type=int, default=3, help="of each search")
    parser.add_argument("--trials", type=int, default=20, help="in each search")
    parser.add_argument("--updates", type=int, default=400, help="in each trial")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    for part in options.parts or PARTS:
        PARTS[part](options)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
