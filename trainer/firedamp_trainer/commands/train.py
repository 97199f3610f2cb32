"""`firedamp train`: a history in; a model file and a report for each head out."""

import argparse
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from firedamp.config.settings import Settings, load_settings
from firedamp.errors import UserError
from firedamp.text import counted
from firedamp_trainer.api.models import Model
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.api.trainings import OPTIONS, overrides_of, rows_to_learn
from firedamp_trainer.commands.arguments import add_history_options, read_from
from firedamp_trainer.face.heads import PAGE, Head, Job
from firedamp_trainer.face.next_steps import next_steps
from firedamp_trainer.history import History, Notes
from firedamp_trainer.history.derived import SPELLING
from firedamp_trainer.history.words import quoted
from firedamp_trainer.learners.catalogue import LEARNERS
from firedamp_trainer.recipes import Recipe, shipped_recipes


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
    add(
        "--replace", action="store_true", help="even if the config serves the file that it replaces"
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
    add("--jobs", type=int, metavar="N", help="trials at once (default: one a core), or heads")
    add("--scheduler", metavar="ADDRESS", help="run the trials on a Dask cluster")
    add_history_options(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments.config) if arguments.config else None
    options = {key: value for key in (*OPTIONS, "derive") if (value := getattr(arguments, key))}
    given = dict(map(_assignment, arguments.set)) | options
    overrides, recipe = overrides_of(given, arguments.jobs, arguments.scheduler, arguments.recipe)
    heads = _heads(arguments, settings, overrides, recipe)
    _check_files(arguments, heads, settings)
    earlier: list[Model] = []
    for head in heads:
        with suppress(UserError):  # it is reported as that head's failure
            earlier += filter(None, [head.predecessor])
    keeps_its_job = earlier and not arguments.recipe and "job" not in overrides
    need_times = (earlier[0].spec if keeps_its_job else recipe).job == "forecast"
    history = read_from(arguments, need_times=need_times, settings=settings, models=earlier)
    history = rows_to_learn(history, arguments.until, earlier)
    if settings and heads[0].config:
        return _train_face(arguments, settings, overrides, heads, history)

    [head] = heads
    job = _job(head, settings or Settings(), history, arguments.recipe, overrides)
    model, previous = job.run(arguments.jobs, arguments.scheduler)
    print(f"Wrote the model {head.out} ({model.id}) and the report {head.report}.")
    if previous:
        print(f"The replaced model is kept as {previous}, for `firedamp compare`.")
    print(model.summary)
    return 0


def _heads(
    arguments: argparse.Namespace,
    settings: Settings | None,
    overrides: Mapping[str, Any],
    recipe: Recipe,
) -> list[Head]:
    """One for each forecast of the config, or a face of one."""
    out = arguments.out
    if not settings or "target" in overrides or out.suffix == ".firedamp":
        retrains = not (recipe.target or arguments.recipe) and out.is_file()
        if not (recipe.target or retrains):
            whole_face = ", or give --out a folder for every forecast" if settings else ""
            raise UserError(f"name the column to learn with --target{whole_face}")
        return [Head("", out, arguments.report or out.parent / f"{out.stem}.html", None, retrains)]
    if recipe.job != "forecast":
        raise UserError("an estimate is trained by itself: give --target and --out NAME.firedamp")
    if not settings.forecasts:
        raise UserError(f'{arguments.config} has no forecast; add [forecasts.NAME] sensor = "NAME"')
    if out.is_file():
        raise UserError(f"--out {out}: that is a file; name a folder, or give --target")
    out.mkdir(parents=True, exist_ok=True)
    return [Head.in_folder(out, name, config) for name, config in settings.forecasts.items()]


def _check_files(
    arguments: argparse.Namespace, heads: Sequence[Head], settings: Settings | None
) -> None:
    outputs = {"--out": heads[0].out, "--report": heads[0].report}
    if heads[0].config:
        outputs = {f"the model of {head.name},": head.out for head in heads}
        outputs |= {f"the report of {head.name},": head.report for head in heads}
        outputs["--report"] = arguments.report or arguments.out / PAGE
    check_outputs(
        outputs, [*arguments.data, *(arguments.exclude or ()), arguments.recipe, arguments.config]
    )
    by_file: dict[str, str] = {}
    for head in heads:
        if (other := by_file.setdefault(head.out.name.casefold(), head.name)) != head.name:
            raise UserError(
                f"the forecasts {quoted([other, head.name])} would share a file on a disk that "
                "ignores case; rename one"
            )
    served = {path.resolve() for path in settings.model_files().values()} if settings else set()
    in_service = [str(p) for p in outputs.values() if p.is_file() and p.resolve() in served]
    if in_service and not arguments.replace:
        raise UserError(
            f"{arguments.config} serves {quoted(in_service)}, so an agent would take up the new "
            "model unchecked; give --out another place and compare the two, or add --replace"
        )


def _job(
    head: Head, settings: Settings, whole: History, recipe: str | None, overrides: Mapping[str, Any]
) -> Job:
    earlier = head.predecessor
    plan = head.plan(settings, whole, recipe, overrides)
    own = plan.history.notes[len(whole.notes) :]
    lines = [*own, plan]
    notes = [f"{note.kind.capitalize()} {note.text}." for note in own if note.kind == "skipped"]
    if earlier:
        notes.append(f"It is a retraining of {earlier.id}.")
    if earlier and not recipe:
        lines.append(f"retraining with the settings of {earlier.origin}, unless overridden")
    elif not head.retrains and head.out.is_file():
        lines.append(
            f"replacing {head.out}; without --target and --recipe, its settings would be kept"
        )
    for line in lines:
        print(f"{head.name}: {line}" if head.name else line, file=sys.stderr, flush=True)
    return Job(replace(head), plan, notes)  # without its predecessor, which no worker can be sent


def _train_face(
    arguments: argparse.Namespace,
    settings: Settings,
    overrides: Mapping[str, Any],
    heads: Sequence[Head],
    history: History,
) -> int:
    # matplotlib takes seconds to import, which a single head's mistakes should not wait for.
    from firedamp_trainer.face.workers import failure, train_heads
    from firedamp_trainer.reports.face import Failure, HeadFindings, lines, write_face_report

    history = _with_unused_noted(history, settings)
    jobs, by_name = [], dict[str, HeadFindings | Failure]()
    for head in heads:
        try:
            jobs.append(_job(head, settings, history, arguments.recipe, overrides))
        except UserError as error:
            by_name[head.name] = failure(head, _by_config_key(str(error), overrides))
            print(by_name[head.name], file=sys.stderr)
    for result in train_heads(jobs, arguments.jobs, arguments.scheduler):
        by_name[result.name] = result
        done = "trained" if isinstance(result, HeadFindings) else "failed"
        print(f"{result.name}: {done} ({len(by_name)} of {len(heads)})", file=sys.stderr)

    results, page = [by_name[head.name] for head in heads], arguments.report or arguments.out / PAGE
    trained = [(h, e.previous) for h in heads if isinstance(e := by_name[h.name], HeadFindings)]
    if not trained:
        raise UserError(" ".join(map(str, results)))
    write_face_report(page, settings.gateway, results, history)
    print(f"Wrote {counted(len(trained), 'model')} to {arguments.out}, and the report {page}.\n")
    steps = next_steps(trained, arguments.config, arguments.data, arguments.exclude or ())
    print(*steps, *lines(results), sep="\n")
    if failed := [each.name for each in results if isinstance(each, Failure)]:
        raise UserError(f"{quoted(failed)} could not be trained; the reason is above")
    return 0


def _with_unused_noted(history: History, settings: Settings) -> History:
    """A forgotten `column` would otherwise leave a head with only the export's rows, unnoticed."""
    notes = Notes()
    if unknown := [name for name in history.columns if name not in history.configs]:
        notes.skipped(f"the columns {quoted(unknown)}, which are no sensor's name or `column`")
    if settings.estimates:
        notes.skipped(f"the estimates {quoted(settings.estimates)}; train each with --target")
    for note in notes:
        print(note, file=sys.stderr)
    return history.noted(*notes)


def _by_config_key(problem: str, overrides: Mapping[str, Any]) -> str:
    """
    >>> _by_config_key("--step 30s is too short for --horizon 1s", {"horizon": "1s"})
    'step 30s is too short for --horizon 1s'
    """
    option = r"--(step|horizon|inputs)\b"
    return re.sub(option, lambda found: found[0 if found[1] in overrides else 1], problem)


def _assignment(text: str) -> tuple[str, Any]:
    """A value is as in TOML, but a word needs no quotes."""
    key, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise UserError(f"--set {text}: write KEY=VALUE, such as units=32")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
