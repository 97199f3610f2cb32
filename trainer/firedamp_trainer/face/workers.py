"""Train several heads, in turn or in processes of their own. One's failure is its own."""

import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import ExitStack

from loky import cpu_count
from tqdm import tqdm

from firedamp.errors import UserError
from firedamp_trainer.api.display import progress
from firedamp_trainer.face.heads import Head, Job
from firedamp_trainer.reports.face import Failure, HeadFindings
from firedamp_trainer.search.workers import process_pool

CORES_A_HEAD = 4
"""A head keeps its three networks and its test busy at once, and a process takes over 1 GB."""
DIED = "its process died, most likely out of memory; try --jobs 1"


def train_heads(
    heads: Sequence[Job], jobs: int | None, scheduler: str | None
) -> Iterator[HeadFindings | Failure]:
    """Each head's result as it is ready. A search keeps the cores for its own trials."""
    count = min(jobs or cpu_count() // CORES_A_HEAD, len(heads))
    if count <= 1 or any(job.plan.recipe.search.method for job in heads):
        yield from (_train(job, jobs, scheduler) for job in heads)
        return
    for first in range(0, len(heads), count):
        with ExitStack() as stack:
            # `kill` acts as Ctrl-C, or the workers would live on and still replace models.
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
            # A process that dies breaks its whole pool, so each has a pool to itself.
            running = {
                stack.enter_context(process_pool(1)).submit(_train_quietly, job): job.head
                for job in heads[first : first + count]
            }
            for done in as_completed(running):
                try:
                    yield done.result()
                except BrokenExecutor:
                    yield failure(running[done], DIED)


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
