"""`firedamp train --config FILE --out FOLDER`: a model for every forecast, and one page."""

import argparse
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firedamp.commission.proposal import toml, toml_key
from firedamp.config.settings import Settings
from firedamp.errors import UserError
from firedamp.text import counted
from firedamp_trainer.commands.arguments import check_outputs
from firedamp_trainer.commands.training_arguments import (
    announce,
    check_derived_are_read,
    rows_to_learn,
)
from firedamp_trainer.face.heads import PAGE, Head, plan
from firedamp_trainer.history import History, Note
from firedamp_trainer.history.words import quoted

if TYPE_CHECKING:
    from firedamp_trainer.face.workers import Job
    from firedamp_trainer.reports.face import HeadFindings


def train_face(
    arguments: argparse.Namespace, settings: Settings, overrides: Mapping[str, Any]
) -> int:
    folder: Path = arguments.out
    heads = {name: Head(name, config, folder) for name, config in settings.forecasts.items()}
    page = arguments.report or folder / PAGE
    _check(arguments, heads, page)
    replaced = []
    for head in heads.values():
        with suppress(UserError):  # it is reported as that head's failure
            replaced += [earlier] if (earlier := head.predecessor()) else []
    history = rows_to_learn(arguments, settings, replaced)
    history = _with_unused_noted(history, settings)

    # scipy and matplotlib take seconds to import, which a mistake above should not wait for.
    from firedamp_trainer.face.workers import failure, train_heads
    from firedamp_trainer.reports.face import Failure, HeadFindings, lines, write_face_report

    jobs, by_name = [], dict[str, HeadFindings | Failure]()
    for name, head in heads.items():
        try:
            jobs.append(_job(arguments, settings, overrides, head, history))
        except UserError as error:
            by_name[name] = failure(head, _by_config_key(str(error), overrides))
            print(by_name[name], file=sys.stderr)
    for result in train_heads(jobs, arguments.jobs, arguments.scheduler):
        by_name[result.name] = result
        done = "trained" if isinstance(result, HeadFindings) else "failed"
        print(f"{result.name}: {done} ({len(by_name)} of {len(heads)})", file=sys.stderr)

    results = [by_name[name] for name in heads]
    if not (trained := [each for each in results if isinstance(each, HeadFindings)]):
        raise UserError(" ".join(map(str, results)))
    write_face_report(page, settings.gateway, results, history)
    print(f"Wrote {counted(len(trained), 'model')} to {folder}, and the report {page}.\n")
    _print_next_steps(arguments, heads, trained)
    print(*lines(results), sep="\n")
    if failed := [each.name for each in results if isinstance(each, Failure)]:
        raise UserError(f"{quoted(failed)} could not be trained; the reason is above")
    return 0


def _check(arguments: argparse.Namespace, heads: Mapping[str, Head], page: Path) -> None:
    if not heads:
        raise UserError(f'{arguments.config} has no forecast; add [forecasts.NAME] sensor = "NAME"')
    by_file: dict[str, str] = {}
    for name, head in heads.items():
        if (other := by_file.setdefault(head.out.name.casefold(), name)) != name:
            raise UserError(
                f"the forecasts {quoted([other, name])} would share a file on a disk that ignores "
                "case; rename one"
            )
    if arguments.out.is_file():
        raise UserError(f"--out {arguments.out}: that is a file; name a folder, or give --target")
    arguments.out.mkdir(parents=True, exist_ok=True)
    read = [*arguments.data, *(arguments.exclude or ()), arguments.recipe, arguments.config]
    outputs = {f"the model of {name},": head.out for name, head in heads.items()}
    outputs |= {f"the report of {name},": head.report for name, head in heads.items()}
    check_outputs(outputs | {"--report": page}, read)


def _with_unused_noted(history: History, settings: Settings) -> History:
    """A forgotten `column` would otherwise leave a head with only the export's rows, unnoticed."""
    notes = []
    if unknown := [name for name in history.columns if name not in history.configs]:
        text = f"the columns {quoted(unknown)}, which are no sensor's name or `column`"
        notes.append(Note("skipped", text))
    if settings.estimates:
        text = f"the estimates {quoted(settings.estimates)}; train each with --target"
        notes.append(Note("skipped", text))
    for note in notes:
        print(note, file=sys.stderr)
    return replace(history, notes=(*history.notes, *notes))


def _job(
    arguments: argparse.Namespace,
    settings: Settings,
    overrides: Mapping[str, Any],
    head: Head,
    whole: History,
) -> "Job":
    from firedamp_trainer.face.workers import Job

    earlier = head.predecessor()
    history, recipe = plan(head, settings, whole, earlier, arguments.recipe, overrides)
    check_derived_are_read(overrides, recipe)
    own = history.notes[len(whole.notes) :]
    announce(recipe, own, None if arguments.recipe else earlier, f"{head.name}: ")
    notes = [f"{note.kind.capitalize()} {note.text}." for note in own if note.kind == "skipped"]
    if earlier:
        notes.append(f"It is a retraining of {earlier.model.id}.")
    return Job(head, history, recipe, tuple(notes))


def _by_config_key(problem: str, overrides: Mapping[str, Any]) -> str:
    """
    >>> _by_config_key("--step 30s is too short for --horizon 1s", {"horizon": "1s"})
    'step 30s is too short for --horizon 1s'
    """
    option = r"--(step|horizon|inputs)\b"
    return re.sub(option, lambda found: found[0 if found[1] in overrides else 1], problem)


def _print_next_steps(
    arguments: argparse.Namespace, heads: Mapping[str, Head], trained: "list[HeadFindings]"
) -> None:
    config: Path = arguments.config
    unnamed = [
        head
        for head in (heads[each.name] for each in trained)
        if not head.config.model or head.config.model.name != head.out.name
    ]
    if unnamed:
        print(f"To serve them, give each forecast in {config} its model:")
        for head in unnamed:
            path = toml(Path(relpath(head.out, config.parent)).as_posix())
            print(f"  model = {path}  # under [forecasts.{toml_key(head.name)}]")
        print()
    if replaced := [each for each in trained if each.previous]:
        print("To compare the old models with the new, on rows that neither learned from:")
        for each in replaced:
            words = [each.previous, heads[each.name].out, *arguments.data, "--config", config]
            words += [word for path in arguments.exclude or () for word in ("--exclude", path)]
            print(f"  firedamp compare {shlex.join([*map(str, words), f'--forecast={each.name}'])}")
        print()
