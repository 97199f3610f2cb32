"""The estimators beside Tipping's results, beside each other, and beside a linear fit.

    python benchmarks/estimates.py [tipping] [air-quality] [self-heating] [shaft]

Prints the tables of docs/papers.md. Exits 1 if the RVM misses Tipping's figures.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from firedamp.units import Floats
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.history import History, ReadOptions, read_history
from firedamp_trainer.recipes import Recipe, load_recipe
from firedamp_trainer.training.estimate.fitting import ScaledTable
from firedamp_trainer.training.estimate.rows import complete_rows
from firedamp_trainer.training.estimate.scoring import BASELINE, HeldOutTest
from firedamp_trainer.training.preparation import prepare

HEATING, SHAFT = "self-heating-rvm", "shaft-temperature-ga-bp"
TIPPING_SEEDS, SEEDS = 20, 10
ALLOWANCE = 1.15
AIR_QUALITY = {
    "target": "CO(GT)",
    "inputs": "PT08.S1(CO),PT08.S2(NMHC),PT08.S3(NOx),PT08.S4(NO2),PT08.S5(O3),T,RH",
}


def sinc(seed: int) -> tuple[History, History]:
    """100 evenly spaced points with noise 0.1 to learn from, and 1,000 without to test on."""
    x, new = np.linspace(-10, 10, 100), np.linspace(-10, 10, 1000)
    noisy = np.sinc(x / np.pi) + np.random.default_rng(seed).normal(0, 0.1, len(x))
    return _as_table(x[:, None], noisy), _as_table(new[:, None], np.sinc(new / np.pi))


def friedman(seed: int) -> tuple[History, History]:
    """240 points with noise 1 to learn from, and 1,000 without to test on."""
    learn = make_friedman1(240, noise=1.0, random_state=seed)
    return _as_table(*learn), _as_table(*make_friedman1(1000, random_state=1000 + seed))


def tipping() -> bool:
    rows, met = [], True
    for problem, measure, power, published, most_vectors in (
        (sinc, "RMSE", 0.5, 0.0326, 6.7),
        (friedman, "MSE", 1.0, 2.80, 59.4),
    ):
        runs = []
        for seed in range(TIPPING_SEEDS):
            learn, test = problem(seed)
            recipe = Recipe(job="estimate", target="y", inputs=tuple(learn.columns)[:-1], seed=seed)
            rvm, linear = (ScaledTable(learn, recipe).fit(name) for name in ("rvm", "linear"))
            misses = (fit.estimate(test)[:, 0] - test.column("y") for fit in (rvm, linear))
            runs.append([*(np.mean(m**2) ** power for m in misses), len(rvm.regression.weights)])
        error, linear_error, vectors = np.mean(runs, axis=0)
        met &= bool(error <= ALLOWANCE * published and vectors <= most_vectors)
        ours = f"{error:.3g} ({error / published - 1:+.0%})"
        name = f"{problem.__name__}, {measure}"
        rows.append([name, ours, published, f"{vectors:.1f}", most_vectors, f"{linear_error:.3g}"])
    headings = ["problem", "RVM", "Tipping", "vectors", "Tipping's", BASELINE]
    _show(f"Tipping's synthetic problems, means of {TIPPING_SEEDS} seeds", headings, rows)
    return met


def air_quality() -> bool:
    path = Path(os.environ.get("FIREDAMP_DATA", ""), "air-quality.csv")
    if not path.is_file():
        print("air-quality: skipped; set FIREDAMP_DATA to the folder that holds air-quality.csv\n")
        return True
    history = read_history(path, ReadOptions(missing=("-200",)))
    recipe = Recipe.model_validate({"job": "estimate", **AIR_QUALITY})
    shaft = load_recipe(SHAFT, AIR_QUALITY)
    plain, screened = _held_out_test(history, recipe), _held_out_test(history, shaft)
    methods = [(plain, name) for name in ("auto", "rvm", "svr", "rbf")]
    methods += [(screened, name) for name in ("ga-bp", *shaft.compare)] + [(plain, BASELINE)]
    rows = []
    for test, name in methods:
        errors, held_out = test.score(name, calibrated=True)
        figures = (f"{figure:.3f}" for figure in (errors.mae, errors.rmse, errors.r2))
        rows.append([name, *figures, f"{errors.mape:.1f}", f"{held_out.coverage:.1%}"])
    headings = ["method", "MAE", "RMSE", "R²", "MAPE %", "within the 90% interval"]
    _show(f"Air quality (real), CO in mg/m³, scored on {plain.description}", headings, rows)
    return True


def self_heating() -> bool:
    _over_seeds(HEATING, "rvm", lambda seed: seed, "tables")
    return True


def shaft() -> bool:
    maes = _over_seeds(SHAFT, "ga-bp", lambda seed: 0, "seeds on one table")
    for tail in ("", "-all-inputs"):
        genetic, plain = maes[f"ga-bp{tail}"], maes[f"bp{tail}"]
        p = stats.wilcoxon(genetic, plain).pvalue
        wins = f"{int(np.sum(genetic < plain))} of {SEEDS} seeds"
        print(f"ga-bp{tail} has a lower MAE than bp{tail} for {wins} (Wilcoxon p = {p:.2f}).")
    print()
    return True


def _over_seeds(
    name: str, method: str, table_seed: Callable[[int], int], what: str
) -> dict[str, Floats]:
    """A recipe on its simulated sample. Returns each method's MAE for each seed."""
    runs: dict[str, list[list[float]]] = {}
    for seed in range(SEEDS):
        recipe = load_recipe(name, {"seed": seed})
        test = _held_out_test(SAMPLES[name].table(table_seed(seed)), recipe)
        for each in (method, *recipe.compare, BASELINE):
            errors, held_out = test.score(each, calibrated=each == method)
            figures = [
                errors.mae,
                errors.mape or 0.0,
                errors.extra["worst %"],
                held_out.coverage or 0.0,
            ]
            runs.setdefault(each, []).append(figures)
    rows = []
    for each, found in runs.items():
        mae, mape, worst, coverage = np.transpose(found)
        spreads = (f"{v.mean():.2f} ± {v.std(ddof=1):.2f}" for v in (mae, mape))
        held = f"{coverage.mean():.1%}" if each == method else ""
        rows.append([each, *spreads, f"{worst.mean():.1f}", held])
    headings = ["method", "MAE, °C", "MAPE %", "worst row %", "within the 90% interval"]
    _show(f"{name} (simulated), {SEEDS} {what}, each scored on {test.description}", headings, rows)
    return {each: np.array(found)[:, 0] for each, found in runs.items()}


def _held_out_test(history: History, recipe: Recipe) -> HeldOutTest:
    history, recipe = prepare(history, recipe)
    return HeldOutTest(complete_rows(history, recipe.target, recipe.inputs), recipe)


def _as_table(x: Floats, y: Floats) -> History:
    return History(None, {**{f"x{i}": column for i, column in enumerate(x.T)}, "y": y})


def _show(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"{title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


PARTS = {
    "tipping": tipping,
    "air-quality": air_quality,
    "self-heating": self_heating,
    "shaft": shaft,
}


def main(parts: Sequence[str] = ()) -> int:
    with threadpool_limits(1):
        met = [PARTS[name]() for name in parts or PARTS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the estimators.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"no part is called {min(unknown)}")
    sys.exit(main(chosen))
