"""A training's outcome and a limit's warnings, for the terminal."""

from collections.abc import Iterator

from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.learners.hyperparameters import spelled
from firedamp_trainer.reports import verdict, wording
from firedamp_trainer.reports.tables import Table, aligned, headed
from firedamp_trainer.training.outcome import Outcome


def training_lines(outcome: Outcome) -> Iterator[str]:
    """The screening of the inputs, the search and the settings. The report has them too."""
    for each in outcome.screening:
        dropped = "" if each.kept else ", left out"
        yield f"{each.column}: r = {each.r:+.2f}, {each.band}{dropped}"
    if search := outcome.search:
        diverged = sum(trial.error is None for trial in search.trials)
        count = f"{len(search.trials)} trials" + (f", {diverged} diverged" if diverged else "")
        given = search.trials[0].error
        before = "diverged" if given is None else f"gave {given:.4g}"
        yield (
            f"Search by {search.method}, {count}: the best validation RMSE is "
            f"{search.best.error:.4g}, where the settings as given {before}."
        )
    if outcome.settings:
        yield f"Settings: {spelled(outcome.settings)}."
    yield from outcome.notes


def lines(outcome: Outcome, unit: str | None) -> Iterator[str]:
    """The verdicts come last, so that they stay on the screen."""
    yield from (*training_lines(outcome), "")
    yield f"Errors{f' in {unit}' if unit else ''}, scored on {outcome.scored_on}:"
    yield aligned(error_rows(outcome))
    yield ""
    if outcome.coverage is not None:
        yield f"The interval held {outcome.coverage:.0%} of the measured values."
    if outcome.backtest:
        yield from warning_lines(outcome.backtest)
    yield from map(str, verdict.judge_outcome(outcome))


def warning_lines(accuracy: Accuracy) -> Iterator[str]:
    """The figures of each limit, and an empty line."""
    for table in accuracy.warnings:
        yield wording.evidence(table)
        yield aligned(wording.rule_rows(table))
        if budget := wording.budget(table):
            yield f"\n{budget}"
        yield ""


def error_rows(outcome: Outcome) -> Table:
    """The model, its rivals and its baseline, with a heading."""

    def cells(errors: Errors) -> dict[str, str]:
        figures = [
            ("MAE", errors.mae, "#.3g"),
            ("RMSE", errors.rmse, "#.3g"),
            (f"RMSE / {outcome.baseline.method}", outcome.ratio(errors), ".3f"),
            ("R2", errors.r2, ".3f"),
            ("MAPE %", errors.mape if outcome.job == "estimate" else None, ".1f"),
            *((name, value, ".3g") for name, value in errors.extra.items()),
            ("seconds", errors.seconds, ".1f"),
        ]
        return {name: format(value, form) for name, value, form in figures if value is not None}

    return headed([{"": errors.method, **cells(errors)} for errors in outcome.comparison])
