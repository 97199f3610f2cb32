"""The real `firedamp train`, `run` and `watch`, as processes."""

import http.client
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from firedamp.errors import UserError
from firedamp_trainer.demo.broker import HOST, free_port

USUAL_PORT = 9750
UPDATES = 600
"""A fraction of a full training, which would keep a first-time user waiting."""
TIMEOUT_SECONDS = 120.0


def train(history: Path, limit: float) -> None:
    """Writes the model beside the history. Its progress and verdict go to the terminal."""
    with _firedamp(
        history.parent,
        *("train", history.name, "--target", "corner", "--limit", str(limit), "--model", "gru"),
        *("--set", f"updates={UPDATES}", "--out", "corner.firedamp"),
    ) as process:
        if status := process.wait():
            raise UserError(f"the demo's training ended with status {status}")


class Service:
    """An agent, or `watch`."""

    def __init__(self, name: str, process: subprocess.Popen[bytes], port: int, log: Path) -> None:
        self._name, self._process, self._port, self._log = name, process, port, log
        self.page = f"http://{HOST}:{port}/"

    def check(self) -> None:
        if self._process.poll() is not None:
            lines = self._log.read_text(errors="replace").splitlines() or ["it gave no reason"]
            raise UserError(f"the demo's {self._name} stopped: {lines[-1]}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self._ready():
            self.check()
            if time.monotonic() > deadline:
                raise UserError(f"the demo's {self._name} was not ready in {TIMEOUT_SECONDS:.0f} s")
            time.sleep(0.05)

    def _ready(self) -> bool:
        with closing(http.client.HTTPConnection(HOST, self._port, TIMEOUT_SECONDS)) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == http.HTTPStatus.OK
            except OSError:
                return False


@contextmanager
def starting_watch(folder: Path, url: str) -> Iterator[Service]:
    """Never on the usual port, where a control room may look for the real mine."""
    port, log = free_port(), folder / "watch.log"
    options = "--url", url, "--listen", f"{HOST}:{port}", "--state-dir", "watch"
    with _firedamp(folder, "watch", *options, log=log) as process:
        yield Service("watch", process, port, log)


@contextmanager
def starting_agent(folder: Path, gateway: str, config: str, port: int) -> Iterator[Service]:
    path, log = folder / f"{gateway}.toml", folder / f"{gateway}.log"
    head = f'gateway = "{gateway}"\nstate_dir = "{gateway}"\nhttp.listen = "{HOST}:{port}"\n'
    path.write_text(head + config, encoding="utf-8")
    with _firedamp(folder, "run", "--config", path.name, log=log) as process:
        yield Service("agent", process, port, log)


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
