"""The real `firedamp` command, as a process."""

import http.client
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from rig.waiting import free_port, wait_for

FIREDAMP = (sys.executable, "-m", "firedamp")


def firedamp(*arguments, check=True, **options):
    """Run a command to its end."""
    done = subprocess.run(
        [*FIREDAMP, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class Agent:
    """`firedamp run` in a folder. `config` follows the `[mqtt]` table's `url`, so may add to it."""

    def __init__(
        self, folder, url, config, gateway="face-7", command=FIREDAMP, env=None, *, trial=False
    ):
        self.folder, self.url, self.gateway = folder, url, gateway
        self.command, self.env, self.trial = command, env or {}, trial
        self.port, self.process = free_port(), None
        folder.mkdir(parents=True, exist_ok=True)
        self.config = folder / "firedamp.toml"
        self.configure(config)

    def configure(self, config):
        self.config.write_text(
            "trial = true\n"
            * self.trial
            + f'gateway = "{self.gateway}"\n[http]\nlisten = "127.0.0.1:{self.port}"\n'
            f'[mqtt]\nurl = "{self.url}"\n{config}',
            encoding="utf-8",
        )

    def start(self, ready=True):
        with (self.folder / "agent.log").open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "run", "--config", self.config],
                stderr=log,
                env=os.environ | self.env,
            )
        if ready:
            self.wait_until_ready()
        return self

    def wait_until_ready(self, seconds=120):
        wait_for(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200, seconds)
        assert self.process.poll() is None, self.log

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    @property
    def log(self):
        return (self.folder / "agent.log").read_text()

    def get(self, path):
        """(status, text), or (None, "") while nothing listens."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, ""
        finally:
            connection.close()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    @contextmanager
    def running(self, ready):
        """For an agent that may never be ready."""
        try:
            yield self.start(ready)
        finally:
            self.__exit__()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process and self.process.poll() is None:
            self.stop(signal.SIGKILL)
