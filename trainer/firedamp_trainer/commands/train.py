"""`firedamp train`: a history in; a model file, a report and the model's error out."""

import argparse
import sys
from pathlib import Path
from typing import Any

from firedamp.config.settings import Settings, load_settings
from firedamp.errors import UserError
from firedamp.models.file import read_model
from firedamp_trainer.commands.arguments import add_history_options, check_outputs
from firedamp_trainer.commands.train_face import train_face
from firedamp_trainer.commands.training_arguments import (
    announce,
    by_its_option,
    check_derived_are_read,
    recipe_overrides,
    rows_to_learn,
)
from firedamp_trainer.history import History
from firedamp_trainer.history.derived import SPELLING
from firedamp_trainer.learners.catalogue import LEARNERS
from firedamp_trainer.recipes import OverrideError, Recipe, load_recipe, shipped_recipes
from firedamp_trainer.reports import terminal
from firedamp_trainer.training.configured import formulas_in_config
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.retraining import install, read_predecessor, trained_draft
from firedamp_trainer.training.suitability import check_suitability


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        required=True,
        metavar="NAME.firedamp|FOLDER",
        help="the model file to write, or with --config a folder. Without --target, a model "
        "that is there already passes on its settings",
    )
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="train every forecast of this config; with --target, only use its sensors and zone",
    )
    add("--report", type=Path, metavar="FILE", help="the report (default: NAME.html beside it)")
    add("--recipe", metavar="FILE", help=f"settings in TOML, or: {', '.join(shipped_recipes())}")

    add = parser.add_argument_group("what to learn (each overrides the recipe)").add_argument
    add("--target", metavar="COL", help="the column to forecast or estimate")
    add("--inputs", metavar="A,B", help="default: every numeric column that is alive at the end")
    add("--derive", action="append", default=[], metavar="FORMULA", help=f"an input: {SPELLING}")
    add("--job", metavar="forecast|estimate", help="its future (default), or its present value")
    add("--step", metavar="30s", help="a slot's length (default: the time between readings)")
    add("--horizon", metavar="10m", help="how far ahead (default: 10m, held to 5 to 60 steps)")
    add("--limit", metavar="X", help="the target's alarm limit, to test its warnings")
    add("--until", metavar="TIME", help="use only the rows before this time")
    add("--rows", metavar="N", help="use only the newest N rows; 0 for all")

    add = parser.add_argument_group("how to learn it").add_argument
    add("--model", metavar="KIND", help=f"auto (default), or one of {', '.join(LEARNERS)}")
    add("--scaler", metavar="changes|minmax", help="minmax is the papers' way to forecast")
    add("--log", metavar="A,B", help="columns to take the log of before min-max scaling")
    add("--compare", metavar="A,B", help="other methods to score on the same rows, such as arima")
    add("--seed", metavar="N", help="the same seed gives the same model (default: 0)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any key of a recipe, such as units=32 or test_share=0.3; may be repeated",
    )

    add = parser.add_argument_group("searching for hyperparameters").add_argument
    add("--tune", metavar="pso|ga|sweep|random|none", help="the method of search")
    add("--trials", metavar="N", help="the budget in trainings (default: 30, or a whole sweep)")
    add("--tune-for", metavar="30m", help="the budget in time")
    add("--jobs", type=int, metavar="N", help="trials, or heads, at once (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run the trials on a Dask cluster")
    add_history_options(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments.config) if arguments.config else None
    overrides = recipe_overrides(arguments)
    recipe = _load(arguments.recipe, overrides)
    _check_options(arguments, recipe)
    if settings and "target" not in overrides and arguments.out.suffix != ".firedamp":
        if recipe.job != "forecast":
            raise UserError(
                "an estimate is trained by itself: give --target and --out NAME.firedamp"
            )
        return train_face(arguments, settings, overrides)
    return _train_one(arguments, settings, overrides, recipe)


def _train_one(
    arguments: argparse.Namespace,
    settings: Settings | None,
    overrides: dict[str, Any],
    recipe: Recipe,
) -> int:
    out, earlier = arguments.out, None
    if not recipe.target and not arguments.recipe and out.is_file():
        earlier = read_predecessor(out)
        recipe = _load(earlier.settings, overrides)
    if not recipe.target:
        whole_face = ", or give --out a folder for every forecast" if settings else ""
        raise UserError(f"name the column to learn with --target{whole_face}")
    report = arguments.report or out.parent / f"{out.stem}.html"
    read = [*arguments.data, *(arguments.exclude or ()), arguments.recipe, arguments.config]
    check_outputs({"--out": out, "--report": report}, read)
    check_suitability(recipe)
    replaced = [earlier] if earlier else []
    whole = rows_to_learn(arguments, settings, replaced, need_times=recipe.job == "forecast")
    history, recipe = prepare(whole, _for_history(recipe, whole, arguments.inputs))
    check_derived_are_read(overrides, recipe)
    announce(recipe, history.notes[len(whole.notes) :], earlier)
    if out.is_file() and not earlier:
        text = f"replacing {out}; without --target and --recipe, its settings would be kept"
        print(text, file=sys.stderr)

    # matplotlib takes seconds to import, which a mistake above should not wait for.
    from firedamp_trainer.reports.html import training_report

    jobs, scheduler = arguments.jobs, arguments.scheduler
    with trained_draft(history, recipe, out, jobs, scheduler) as (outcome, draft):
        kept = install(draft, out)
    model = read_model(out)
    report.write_text(training_report(outcome, model, history), encoding="utf-8")
    print(f"Wrote the model {out} ({model.id}) and the report {report}.")
    if kept:
        print(f"The replaced model is kept as {kept}, for `firedamp compare`.")
    print(*terminal.lines(outcome, model.spec.unit), sep="\n")
    return 0


def _load(source: str | dict[str, Any] | None, overrides: dict[str, Any]) -> Recipe:
    try:
        return load_recipe(source, overrides)
    except OverrideError as error:
        raise UserError(*map(by_its_option, error.problems)) from None


def _check_options(arguments: argparse.Namespace, recipe: Recipe) -> None:
    if arguments.jobs is not None and arguments.jobs < 1:
        raise UserError("--jobs must be at least 1")
    for option in ("trials", "tune_for", "scheduler"):
        if getattr(arguments, option) and not recipe.search.method and not arguments.tune:
            raise UserError(f"--{option.replace('_', '-')} is for a search: add --tune pso")


def _for_history(recipe: Recipe, history: History, listed: str | None) -> Recipe:
    inputs = (listed,) if listed and history.has(listed) else recipe.inputs  # commas and all
    formulas = formulas_in_config(history, [str(recipe.target), *inputs])
    derived = Recipe(derived=formulas).derived | recipe.derived
    return recipe.model_copy(update={"inputs": inputs, "derived": derived})
