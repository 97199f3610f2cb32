"""A whole face on one page: for each head, whether to trust it, and the figures that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from typing import Self

from firedamp.models.manifest import Model, Spec
from firedamp.text import counted
from firedamp_trainer.backtesting.warnings import WarningTable, warning_tables
from firedamp_trainer.history import History
from firedamp_trainer.reports import verdict, wording
from firedamp_trainer.reports.page import render
from firedamp_trainer.reports.tables import aligned
from firedamp_trainer.reports.verdict import Verdict
from firedamp_trainer.training.outcome import Outcome

NO_LIMIT = Verdict(False, "Warnings are untested, and none will be given: the sensor has no limit.")


@dataclass(frozen=True)
class Failure:
    """A head that could not be trained."""

    name: str
    reason: str
    old_file: Path | None

    def __str__(self) -> str:
        kept = f" {self.old_file} is left as it was." if self.old_file else ""
        return f"{self.name} was not trained: {self.reason}.{kept}"


@dataclass(frozen=True, kw_only=True)
class HeadFindings:
    """What the page needs of one training: little enough to send between processes."""

    name: str
    label: str | None
    model_id: str
    spec: Spec
    rmse: float
    persistence_rmse: float
    ratio: float | None
    coverage: float | None
    promised_coverage: float
    tested: tuple[float, float]
    """The period of the rows that the figures are from."""
    accuracy: Verdict
    warnings: list[tuple[WarningTable, Verdict]]
    report: Path
    notes: Sequence[str]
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
        record = outcome.backtest.record
        return cls(
            name=name,
            label=history.configs[model.spec.target].label,
            model_id=model.id,
            spec=model.spec,
            rmse=outcome.errors.rmse,
            persistence_rmse=outcome.baseline.rmse,
            ratio=outcome.ratio(outcome.errors),
            coverage=outcome.coverage,
            promised_coverage=record.coverage,
            tested=(record.start, float(history.require_times()[-1])),
            accuracy=verdict.judge_outcome(outcome),
            warnings=[(table, verdict.judge_warnings(table)) for table in warning_tables(record)],
            report=report,
            notes=(*notes, *outcome.notes),
            previous=previous,
        )

    @property
    def verdicts(self) -> list[Verdict]:
        return [self.accuracy, *([each for _, each in self.warnings] or [NO_LIMIT])]

    @property
    def warns_well(self) -> bool:
        """A limit whose warnings the config switches off does not count."""
        judged = [each.good for table, each in self.warnings if table.warn_probability is not None]
        return bool(judged) and all(judged)

    @property
    def overall(self) -> Verdict:
        texts = {
            (True, True): "accuracy and warnings pass",
            (True, False): f"accuracy passes, {'warnings do not' if self.warnings else 'no limit'}",
            (False, True): "warnings pass, accuracy does not",
            (False, False): "neither accuracy nor warnings pass",
        }
        passes = self.accuracy.good, self.warns_well
        return Verdict(all(passes), texts[passes])

    def summary(self) -> dict[str, str]:
        """Its line in the table of heads. The warnings are those at its first limit."""
        cells = {"error": "-" if self.ratio is None else f"{self.ratio - 1:+.0%}"}
        cells |= dict.fromkeys(("notice", "margin", "false"), "-")
        for table, _ in self.warnings[:1]:
            cells["notice"] = wording.duration(table.published.drill_notice_seconds)
            cells["margin"] = wording.duration(table.margin.drill_notice_seconds)
            cells["false"] = f"{table.published.false_a_week:.1f}"
        return cells


def write_face_report(
    path: Path, gateway: str, results: Sequence[HeadFindings | Failure], history: History
) -> None:
    trained = [each for each in results if isinstance(each, HeadFindings)]
    page = render(
        "face.html",
        history.timezone,
        title=f"Forecasts for {gateway}",
        headline=headline(results),
        trained=trained,
        failures=[each for each in results if isinstance(each, Failure)],
        links={each.name: _link(each.report, path) for each in trained},
        history=history,
    )
    path.write_text(page, encoding="utf-8")


def _link(report: Path, page: Path) -> str:
    return Path(relpath(report, page.parent)).as_posix()


def headline(results: Sequence[HeadFindings | Failure]) -> Verdict:
    trained = [each for each in results if isinstance(each, HeadFindings)]
    accurate = sum(each.accuracy.good for each in trained)
    warning = sum(each.warns_well for each in trained)
    text = (
        f"The forecasts are shown to beat a simple rule at {accurate} of "
        f"{counted(len(results), 'head')}, and the warnings to beat a plain margin at "
        f"{warning or 'none'} of them."
    )
    if failed := len(results) - len(trained):
        text += f" {counted(failed, 'head')} could not be trained."
    return Verdict(accurate == warning == len(results), text)


def lines(results: Sequence[HeadFindings | Failure]) -> Iterator[str]:
    """For the terminal. The table comes last, so that it stays on the screen."""
    rows = [
        ["forecast", "verdict", "RMSE / persistence", "drill notice", "margin's", "false a week"]
    ]
    for each in results:
        if isinstance(each, Failure):
            yield from (str(each), "")
            rows.append([each.name, "NOT TRAINED", *"----"])
            continue
        yield f"{each.name} ({each.model_id}):"
        yield from (f"  {judged.text}" for judged in each.verdicts)
        yield ""
        _, *warnings = each.summary().values()
        ratio = "-" if each.ratio is None else f"{each.ratio:.3f}"
        rows.append([each.name, each.overall.text, ratio, *warnings])
    yield aligned(rows, text_columns=2)
    yield headline(results).text
