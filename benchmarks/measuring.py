"""What a process costs, and the table in which that is shown."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psutil

SAMPLE_SECONDS = 0.05


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """At the peak."""

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.cpu_seconds:8.3f} s CPU {self.megabytes:5.0f} MB"


@dataclass
class Table:
    """Prints each row at once, and keeps for the end those that are `required` or were missed."""

    judged: list[str] = field(default_factory=list)
    held: bool = True

    def row(
        self,
        what: str,
        ours: str,
        baseline: str = "",
        ratio: str = "",
        holds: Any = None,
        *,
        required: bool = False,
    ) -> None:
        verdict = "" if holds is None else "met" if holds else "MISSED"
        self.held &= verdict != "MISSED"
        print(line := f"{what:48}{ours:>11}  {baseline:38}{ratio:30}{verdict}".rstrip(), flush=True)
        if required or verdict == "MISSED":
            self.judged.append(line)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in the kernel too, to the nanosecond: see clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_megabytes(pid: int) -> float:
    """Zero once it has ended."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return 0.0


def cost_of(command: Sequence[object], env: Mapping[str, str]) -> Cost:
    """Run it to its end. Its memory is the sum of the peaks of processes that live at one time.

    The kernel's own figure is that of the largest process, and starts from the parent's.
    """
    peaks, ended = [0.0], threading.Event()

    def sample(parent: psutil.Process) -> None:
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                family = [parent, *parent.children(recursive=True)]
                peaks.append(sum(peak_megabytes(each.pid) for each in family))

    with tempfile.TemporaryFile("w+") as said:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=said, stderr=said, env={**os.environ, **env}
        )
        threading.Thread(target=sample, args=[psutil.Process(process.pid)], daemon=True).start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        ended.set()
        if process.returncode:
            said.seek(0)
            raise RuntimeError(f"{process.args!r} failed:\n{said.read()[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(peaks))
