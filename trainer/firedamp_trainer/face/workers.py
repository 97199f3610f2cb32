"""Train several heads at once, each in a process of its own, so that one's failure is its own."""

import io
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace

from loky import cpu_count
from tqdm import tqdm

from firedamp.errors import UserError
from firedamp.models.file import read_model
from firedamp_trainer.face.heads import Head
from firedamp_trainer.history import History
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.reports.face import Failure, HeadFindings
from firedamp_trainer.reports.html import training_report
from firedamp_trainer.search.workers import process_pool
from firedamp_trainer.training.retraining import draft_of, install, trained_draft


@dataclass(frozen=True)
class Job:
    head: Head
    history: History
    recipe: Recipe
    notes: tuple[str, ...]
    """What the page is to say of this head alone."""


def train_heads(
    heads: Sequence[Job], jobs: int | None, scheduler: str | None
) -> Iterator[HeadFindings | Failure]:
    """Each head's result as it is ready. A search keeps the cores for its own trials."""
    count = min(jobs, len(heads)) if jobs else processes_for(len(heads), cpu_count())
    if count <= 1 or any(job.recipe.search.method for job in heads):
        yield from (_train(job, jobs, scheduler) for job in heads)
        return
    with _leaving_nothing_behind(heads), process_pool(count) as pool:
        running = {pool.submit(_train_quietly, job): job.head for job in heads}
        for done in as_completed(running):
            try:
                yield done.result()
            except BrokenExecutor:
                reason = "a training's process died, most likely out of memory; try --jobs 1"
                yield failure(running[done], reason)


@contextmanager
def _leaving_nothing_behind(heads: Sequence[Job]) -> Iterator[None]:
    """`kill` acts as Ctrl-C, or the workers would outlive the command and still replace models."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
        for job in heads:
            draft_of(job.head.out).unlink(missing_ok=True)


def processes_for(heads: int, cores: int) -> int:
    """One for each core, or one more where the last head would otherwise be trained alone.

    >>> [processes_for(heads, cores=2) for heads in (1, 2, 3, 4)], processes_for(2, cores=1)
    ([1, 2, 3, 2], 1)
    """
    return heads if cores > 1 and heads <= cores + 1 else cores


def failure(head: Head, reason: object) -> Failure:
    return Failure(head.name, str(reason), head.out if head.out.is_file() else None)


def _train_quietly(job: Job) -> HeadFindings | Failure:
    """The progress bars of several processes would overwrite one another."""
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a stopped process leaks
    with redirect_stderr(io.StringIO()):
        return _train(job, 1, None)


def _train(job: Job, jobs: int | None, scheduler: str | None) -> HeadFindings | Failure:
    head, history = job.head, job.history
    try:
        with trained_draft(history, job.recipe, head.out, jobs, scheduler) as (outcome, draft):
            model = read_model(draft)
            findings = HeadFindings.of(head.name, outcome, model, history, head.report, job.notes)
            head.report.write_text(training_report(outcome, model, history), encoding="utf-8")
            kept = install(draft, head.out)
            return replace(findings, previous=head.served_elsewhere or kept)
    except (UserError, OSError) as error:
        return failure(head, error)
    except Exception:
        return failure(head, f"an error in firedamp itself:\n{traceback.format_exc()}")
