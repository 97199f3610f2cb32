"""Train several heads at once, each in a process of its own, so that one's failure is its own."""

import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from loky import cpu_count
from tqdm import tqdm

from firedamp.errors import UserError
from firedamp_trainer.api.display import progress
from firedamp_trainer.api.models import Model
from firedamp_trainer.api.trainings import Plan
from firedamp_trainer.face.heads import Head
from firedamp_trainer.reports.face import Failure, HeadFindings
from firedamp_trainer.search.workers import process_pool

DIED = "its process died, most likely out of memory; try --jobs 1"


class Job(NamedTuple):
    head: Head
    plan: Plan
    notes: Sequence[str]
    """What the page is to say of this head alone."""

    def run(self, jobs: int | None, scheduler: str | None) -> tuple[Model, Path | None]:
        """Write the report and the model. Also returns where a replaced model is kept."""
        head = self.head
        trial_log = head.out.with_suffix(".trials.jsonl")  # kept until the model is written
        model = self.plan.fit(jobs, scheduler, trial_log)
        head.report.write_text(str(model.report), encoding="utf-8")
        kept = model.save(head.out)
        if self.plan.recipe.search.method:
            trial_log.unlink(missing_ok=True)
        return model, kept


def train_heads(
    heads: Sequence[Job], jobs: int | None, scheduler: str | None
) -> Iterator[HeadFindings | Failure]:
    """Each head's result as it is ready. A search keeps the cores for its own trials."""
    count = min(jobs, len(heads)) if jobs else processes_for(len(heads), cpu_count())
    if count <= 1 or any(job.plan.recipe.search.method for job in heads):
        yield from (_train(job, jobs, scheduler) for job in heads)
        return
    waiting, idle = list(heads), list[Executor]()
    running: dict[Future[HeadFindings | Failure], tuple[Job, Executor]] = {}
    with ExitStack() as stack:
        # `kill` acts as Ctrl-C, or the workers would outlive the command and still replace models.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        while waiting or running:
            while waiting and len(running) < count:
                # A process that dies breaks its whole pool, so each has a pool to itself.
                job, pool = (
                    waiting.pop(0),
                    idle.pop() if idle else stack.enter_context(process_pool(1)),
                )
                running[pool.submit(_train_quietly, job)] = job, pool
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(done)
                try:
                    yield done.result()
                    idle.append(pool)
                except BrokenExecutor:
                    yield failure(job.head, DIED)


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
    with progress(verbose=False):
        return _train(job, 1, None)


def _train(job: Job, jobs: int | None, scheduler: str | None) -> HeadFindings | Failure:
    head = job.head
    try:
        model, kept = job.run(jobs, scheduler)
        assert model.outcome
        previous, history = head.served_elsewhere or kept, job.plan.history
        return HeadFindings.of(
            head.name, model.outcome, model.served, history, head.report, job.notes, previous
        )
    except (UserError, OSError) as error:
        return failure(head, error)
    except Exception:
        return failure(head, f"an error in firedamp itself:\n{traceback.format_exc()}")
