"""The default networks beside LightGBM, with one model a horizon step, and beside persistence.

Both learn the same changes from the same features, rows and weights, and are scored on the same
later rows. LightGBM keeps its defaults, and stops early by the validation rows, which the networks
do not see here. The times are of fitting alone: ours include tracing and compiling, and neither
includes an import. Our errors are those of the networks' mean, before any online correction.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from loky import cpu_count
from tabulate import tabulate

from firedamp.units import Floats
from firedamp_trainer.demo.longwall import simulate
from firedamp_trainer.history import History, ReadOptions, read_history
from firedamp_trainer.learners.networks.on_changes import ChangesNetwork
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.forecast.changes import ChangesScaling
from firedamp_trainer.training.forecast.pipeline import ForecastPipeline
from firedamp_trainer.training.preparation import prepare

ROWS = 40_000
MOST_TREES, PATIENCE = 1000, 10

Forecaster = Callable[[Samples], Floats]


class Result(NamedTuple):
    method: str
    seconds: float
    cpu_seconds: float
    mae: float
    rmse: float


def measure(history: History | None = None, recipe: Recipe | None = None) -> list[Result]:
    """Ours, LightGBM's and persistence's. By default, on the simulated longwall's corner."""
    history, recipe = prepare(
        history or simulate(days=14), recipe or Recipe(target="corner", rows=ROWS)
    )
    scaling = ForecastPipeline(ChangesScaling).scaled(history, recipe)

    def networks() -> Forecaster:
        trained = scaling.train(recipe.kinds, quiet=True)
        return lambda samples: np.mean([each.forecasts(samples) for each in trained], axis=0)

    fits: dict[str, Callable[[], Forecaster]] = {
        "firedamp": networks,
        "LightGBM": lambda: _boosted(scaling.learning_samples(recipe.kinds[0]), scaling.validation),
        "persistence": lambda: lambda samples: samples.last[:, None],
    }
    results, test = [], scaling.test
    for method, fit in fits.items():
        start, cpu_start = time.perf_counter(), time.process_time()
        forecaster = fit()
        times = time.perf_counter() - start, time.process_time() - cpu_start
        forecasts = forecaster(test)
        mae = float(np.nanmean(np.abs(forecasts - test.truths)))
        results.append(Result(method, *times, mae, test.rmse(forecasts)))
    return results


def _boosted(learn: Samples, validation: Samples) -> Forecaster:
    """The features are binned once, and each core takes a step at a time.

    LightGBM's own threads spin while they wait, which takes minutes if other work shares the cores.
    """
    settings = {"verbosity": -1, "num_threads": 1}
    learning = lightgbm.Dataset(learn.features, params=settings).construct()
    examples, later = ChangesNetwork.examples(learn), ChangesNetwork.examples(validation)

    def fit(step: int) -> Any:
        rows = learning.subset(list(range(len(learn)))).construct()
        rows.set_label(examples.truths[:, step].copy()).set_weight(examples.weights[:, step].copy())
        truths, weights = later.truths[:, step].copy(), later.weights[:, step].copy()
        checks = rows.create_valid(later.features, truths, weights)
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        return lightgbm.train(settings, rows, MOST_TREES, [checks], callbacks=[stop])

    with ThreadPoolExecutor(cpu_count()) as threads:
        models = list(threads.map(fit, range(learn.horizon)))

    def forecasts(samples: Samples) -> Floats:
        return samples.levels(
            np.column_stack([each.predict(samples.features, num_threads=1) for each in models])
        )

    return forecasts


def show(results: list[Result]) -> None:
    rows = [(*each, each.rmse / results[-1].rmse) for each in results]
    headings = ("", "seconds", "CPU seconds", "MAE", "RMSE", "RMSE / persistence")
    print(tabulate(rows, headings, floatfmt=("", ".1f", ".1f", ".4f", ".4f", ".3f")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, nargs="?", help="default: a simulated longwall")
    parser.add_argument("--target", default="corner")
    parser.add_argument("--horizon", help="such as 30m")
    parser.add_argument("--rows", type=int, default=ROWS, help="the newest so many")
    arguments = parser.parse_args()
    history = arguments.history and read_history(arguments.history, ReadOptions(timezone="UTC"))
    recipe = Recipe(target=arguments.target, horizon=arguments.horizon, rows=arguments.rows)
    show(measure(history, recipe))


if __name__ == "__main__":
    main()
