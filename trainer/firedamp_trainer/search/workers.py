"""Where trials run: in this process, on this machine's cores, or on a Dask cluster."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from loky import ProcessPoolExecutor, cpu_count

from firedamp.errors import UserError
from firedamp_trainer.learners.hyperparameters import Settings

Objective: TypeAlias = Callable[[Settings], float]
"""Settings -> validation error. It is pickled, with its rows, to reach the workers."""

CONNECT_SECONDS = 10
_IDLE_SECONDS = 300
"""A worker whose search was killed ends itself after this long."""
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)
_RESUME = "the same command resumes the search"
# Keras seeds itself process-wide, so two trials in one Dask worker would not be repeatable.
_one_at_a_time = threading.Lock()


class Attempt(NamedTuple):
    error: float | None
    seconds: float
    refusal: str | None = None
    """Why these settings cannot be trained on these rows at all."""


class Workers(NamedTuple):
    slots: int
    """How many trials can run at once."""
    submit: Callable[[Settings], "Future[Attempt]"]


def attempt(objective: Objective, settings: Settings) -> Attempt:
    with _one_at_a_time:
        start, refusal = time.monotonic(), None
        try:
            error = float(objective(settings))
        except ArithmeticError:
            error = math.nan
        except UserError as problem:
            error, refusal = math.nan, str(problem)
        return Attempt(error if math.isfinite(error) else None, time.monotonic() - start, refusal)


@contextmanager
def local_cores(objective: Objective, jobs: int | None = None) -> Iterator[Workers]:
    """A process for each core that this one may use. With one job, no other process."""

    def here(settings: Settings) -> "Future[Attempt]":
        done: Future[Attempt] = Future()
        done.set_result(attempt(objective, settings))
        return done

    if (count := jobs or cpu_count()) == 1:
        yield Workers(1, here)
        return
    try:
        with process_pool(count) as pool:
            yield Workers(count, lambda settings: pool.submit(attempt, objective, settings))
    except BrokenExecutor:
        raise UserError(
            f"a trial's process died, most likely out of memory; with fewer --jobs, {_RESUME}"
        ) from None


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Processes of one thread each, which are stopped on the way out."""
    pool = ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=_ignore_ctrl_c, env=_ONE_THREAD
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _ignore_ctrl_c() -> None:
    """The search's own process handles it, and stops the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def cluster(objective: Objective, address: str) -> Iterator[Workers]:
    """The workers of a Dask scheduler. Each needs firedamp's trainer, and is sent the rows once."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ModuleNotFoundError:
        raise UserError(
            '--scheduler needs Dask: in firedamp\'s folder, run pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"--scheduler {address}: no Dask scheduler there ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise UserError(f"--scheduler {address}: it has no workers") from None
        # Not scattered: as a task's result, the scheduler can restore it when a worker is lost.
        shared = client.submit(lambda: objective, pure=False)
        executor = client.get_executor(pure=False)
        try:
            yield Workers(len(client.nthreads()), lambda s: executor.submit(attempt, shared, s))
        except (KilledWorker, FutureCancelledError) as error:
            raise UserError(f"the cluster lost a trial ({error}); {_RESUME}") from None
        except ModuleNotFoundError as error:
            raise UserError(f"a Dask worker lacks {error.name}; install firedamp there") from None
