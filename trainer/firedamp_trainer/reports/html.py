"""One self-contained HTML page that says whether to trust a model."""

from firedamp.models.manifest import Model
from firedamp_trainer.history import History
from firedamp_trainer.reports.page import render
from firedamp_trainer.reports.terminal import error_rows, training_lines
from firedamp_trainer.reports.verdict import judge_outcome
from firedamp_trainer.training.outcome import Outcome


def training_report(outcome: Outcome, model: Model, history: History, held_out: bool = True) -> str:
    return render(
        "report.html",
        history.timezone,
        title=f"{outcome.job.capitalize()} of {model.spec.target}",
        subject=f"{model.id}, from {', '.join(model.spec.inputs)}",
        verdicts=[each.unless_learned(held_out) for each in judge_outcome(outcome)],
        cautions=[f"Scored on {outcome.scored_on}."],
        history=history,
        outcome=outcome,
        accuracy=outcome.backtest,
        errors=error_rows(outcome),
        training=list(training_lines(outcome)),
    )
