"""A whole face on one page: for each head, whether to trust it, and the figures that say so."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from typing import Self

from firedamp.models.manifest import Model
from firedamp.text import counted
from firedamp_trainer.backtesting.warnings import WarningTable
from firedamp_trainer.history import History
from firedamp_trainer.reports.page import render, wall_clock
from firedamp_trainer.reports.tables import aligned
from firedamp_trainer.reports.verdict import (
    FAIL,
    MATCH,
    PASS,
    SERVE,
    SWITCHED_OFF,
    UNJUDGED,
    Verdict,
    judge_outcome,
)
from firedamp_trainer.reports.wording import duration
from firedamp_trainer.training.outcome import Outcome

COMPARE = "Run firedamp compare, and keep the model that it prefers."
NO_LIMIT = Verdict(
    False,
    "No warning will be given: the sensor has no limit.",
    "need a limit",
    "Give the sensor its limits in the config, and train again.",
)
WEAKEST_FIRST = FAIL, UNJUDGED, MATCH, PASS, SWITCHED_OFF


@dataclass(frozen=True)
class Failure:
    """A head that could not be trained."""

    name: str
    reason: str
    old_file: Path | None

    def __str__(self) -> str:
        kept = f" {self.old_file} is left as it was." if self.old_file else ""
        return f"{self.name} was not trained: {self.reason}.{kept}"


@dataclass(frozen=True)
class HeadFindings:
    """What the page needs of one training: little enough to send between processes."""

    name: str
    label: str | None
    model_id: str
    about: str
    """The model, the period of the rows that the figures are from, and the notes."""
    accuracy: Verdict
    warnings: list[Verdict]
    tables: list[WarningTable]
    report: Path
    previous: Path | None
    """Where the model that it replaces can be found."""

    @classmethod
    def of(
        cls,
        name: str,
        outcome: Outcome,
        model: Model,
        history: History,
        report: Path,
        notes: Sequence[str],
        previous: Path | None,
    ) -> Self:
        assert outcome.backtest, "a forecast is always backtested"
        accuracy, *warnings = judge_outcome(outcome)
        spec, tested = model.spec, (outcome.backtest.record.start, history.require_times()[-1])
        start, end = (wall_clock(time, history.timezone) for time in tested)
        ahead = duration(outcome.backtest.ahead_seconds[-1])
        about = (
            f"Model {model.id} forecasts {name} up to {ahead} ahead, from {', '.join(spec.inputs)}."
            f" Tested from {start} to {end}. {' '.join([*notes, *outcome.notes])}"
        )
        label, tables = history.configs[spec.target].label, outcome.backtest.warnings
        return cls(name, label, model.id, about, accuracy, warnings, tables, report, previous)

    @property
    def verdicts(self) -> list[Verdict]:
        return [*(self.warnings or [NO_LIMIT]), self.accuracy]

    @property
    def overall(self) -> Verdict:
        """The verdict at its weakest limit. Warnings that are switched off count only alone."""
        return min(
            self.warnings, key=lambda each: WEAKEST_FIRST.index(each.summary), default=NO_LIMIT
        )


def write_face_report(
    path: Path, gateway: str, results: Sequence[HeadFindings | Failure], history: History
) -> None:
    page = render(
        "face.html",
        history.timezone,
        title=f"Forecasts for {gateway}",
        headline=headline(results),
        next_steps=next_steps(results),
        trained=[each for each in results if isinstance(each, HeadFindings)],
        failures=[each for each in results if isinstance(each, Failure)],
        link=lambda report: Path(relpath(report, path.parent)).as_posix(),
        history=history,
    )
    path.write_text(page, encoding="utf-8")


def headline(results: Sequence[HeadFindings | Failure]) -> Verdict:
    """It says what the warnings are worth. The forecasts must pass too for it to be green."""
    trained = [each for each in results if isinstance(each, HeadFindings)]
    counts, heads = Counter(each.overall.summary for each in trained), counted(len(results), "head")
    text = ", and ".join(f"{word} at {count} of {heads}" for word, count in counts.items())
    accurate = sum(each.accuracy.good for each in trained)
    return Verdict(
        counts[PASS] == accurate == len(results),
        f"The warnings {text}. The forecasts pass at {accurate} of {heads}.",
        UNJUDGED if counts[UNJUDGED] == len(results) else MATCH,
    )


def next_steps(results: Sequence[HeadFindings | Failure]) -> list[str]:
    """Each step once, with the heads that it is for."""
    heads = defaultdict(list)
    for each in results:
        if isinstance(each, Failure):
            heads["Mend the cause given above, and train again."].append(each.name)
            continue
        step, name = each.overall.next_step, each.label or each.name
        heads[step.replace(SERVE, COMPARE) if each.previous else step].append(name)
        if not each.accuracy.summary == each.overall.summary == UNJUDGED:
            heads[each.accuracy.next_step].append(name)
    return [f"{', '.join(names)}: {step}" for step, names in heads.items() if step]


def lines(results: Sequence[HeadFindings | Failure]) -> Iterator[str]:
    """For the terminal. The table and the next steps come last, so that they stay on the screen."""
    rows = [["head", "warnings", "forecasts"]]
    for each in results:
        if isinstance(each, Failure):
            yield from (str(each), "")
            rows.append([each.name, "NOT TRAINED", ""])
            continue
        yield f"{each.name} ({each.model_id}):"
        yield from (f"  {judged.text}" for judged in each.verdicts)
        yield ""
        rows.append([each.name, each.overall.summary, each.accuracy.summary])
    yield from (aligned(rows, text_columns=3), "", headline(results).text)
    yield from (f"Next, for {step}" for step in next_steps(results))
