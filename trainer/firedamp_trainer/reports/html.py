"""One self-contained HTML page that says whether to trust a model."""

from firedamp.models.manifest import Model
from firedamp_trainer.backtesting.warnings import warning_tables
from firedamp_trainer.history import History
from firedamp_trainer.learners.hyperparameters import spelled
from firedamp_trainer.reports import verdict
from firedamp_trainer.reports.findings import ForecastFindings
from firedamp_trainer.reports.page import render
from firedamp_trainer.reports.terminal import error_rows
from firedamp_trainer.training.outcome import Outcome


def backtest_report(findings: ForecastFindings, history: History) -> str:
    record = findings.accuracy.record
    return render(
        "report.html",
        history.timezone,
        title=f"Backtest of {record.task.columns[0]}",
        subject=record.model_id,
        verdicts=findings.verdicts,
        cautions=findings.cautions,
        history=history,
        outcome=None,
        accuracy=findings.accuracy,
        tables=findings.tables,
    )


def training_report(outcome: Outcome, model: Model, history: History, held_out: bool = True) -> str:
    tables = warning_tables(outcome.backtest.record) if outcome.backtest else []
    verdicts = [verdict.judge_outcome(outcome), *map(verdict.judge_warnings, tables)]
    return render(
        "report.html",
        history.timezone,
        title=f"{outcome.job.capitalize()} of {model.spec.target}",
        subject=f"{model.id}, from {', '.join(model.spec.inputs)}",
        verdicts=[each.unless_learned(held_out) for each in verdicts],
        cautions=[f"Scored on {outcome.scored_on}."],
        history=history,
        outcome=outcome,
        accuracy=outcome.backtest,
        tables=tables,
        errors=error_rows(outcome),
        spelled=spelled,
    )
