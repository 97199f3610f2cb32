"""The real `firedamp train`, `run` and `watch`, as processes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from firedamp.errors import UserError
from firedamp_trainer.demo.broker import HOST, free_port

USUAL_PORT = 9750
UPDATES = 600
"""A fraction of a full training, which would keep a first-time user waiting."""
TIMEOUT_SECONDS = 120.0


@contextmanager
def training(history: Path, limit: float) -> Iterator[None]:
    """The model is beside the history once the block ends. Its progress goes to the terminal."""
    with _firedamp(
        history.parent,
        *("train", history.name, "--target", "corner", "--limit", str(limit), "--model", "gru"),
        *("--set", f"updates={UPDATES}", "--out", "corner.firedamp"),
    ) as process:
        yield
        if status := process.wait():
            raise UserError(f"the demo's training ended with status {status}")


class Service:
    """An agent, or `watch`. It starts at once, and stops when the stack closes."""

    def __init__(self, stack: ExitStack, log: Path, port: int, *arguments: str) -> None:
        self._process = stack.enter_context(_firedamp(log.parent, *arguments, log=log))
        self._log, self.page = log, f"http://{HOST}:{port}/"

    def check(self) -> None:
        if self._process.poll() is not None:
            lines = self._log.read_text(errors="replace").splitlines() or ["it gave no reason"]
            raise UserError(f"the demo's {self._log.stem} stopped: {lines[-1]}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        direct = build_opener(ProxyHandler({}))
        while time.monotonic() < deadline:
            self.check()
            with suppress(OSError), direct.open(f"{self.page}readyz", timeout=TIMEOUT_SECONDS):
                return
            time.sleep(0.05)
        raise UserError(f"the demo's {self._log.stem} was not ready in {TIMEOUT_SECONDS:.0f} s")


def start_watch(stack: ExitStack, folder: Path, url: str) -> Service:
    """Never on the usual port, where a control room may look for the real mine."""
    port = free_port()
    options = "--url", url, "--listen", f"{HOST}:{port}", "--state-dir", "watch"
    return Service(stack, folder / "watch.log", port, "watch", *options)


def start_agent(stack: ExitStack, path: Path, url: str, config: str, port: int) -> Service:
    """Its config is written to `path`, which names the gateway."""
    head = (
        f'gateway = "{path.stem}"\nstate_dir = "{path.stem}"\nhttp.listen = "{HOST}:{port}"\n'
        f'trial = true\ntimezone = "UTC"\nmqtt.url = "{url}"\n'
    )
    path.write_text(head + config, encoding="utf-8")
    return Service(stack, path.with_suffix(".log"), port, "run", "--config", path.name)


@contextmanager
def _firedamp(
    folder: Path, *arguments: str, log: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    # An override in the shell could point the demo's agent at a real broker or a real store.
    own = {k: v for k, v in os.environ.items() if not k.upper().startswith("FIREDAMP_")}
    own["FIREDAMP_MQTT__PROTOCOL"] = "3.1.1"  # the only one that the demo's broker speaks
    with log.open("wb") if log else nullcontext() as errors:
        command = [sys.executable, "-m", "firedamp", *arguments]
        process = subprocess.Popen(command, cwd=folder, env=own, stderr=errors)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
