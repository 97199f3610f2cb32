"""The installer in a scratch root, with the real agent, on the architecture of this machine."""

import os
import platform
import shutil
import signal
import sys
import zipfile

import pytest

from rig import systemctl
from rig.agent import Agent
from rig.needs import lacking, tool
from rig.release import run, unpacked_archive
from rig.waiting import wait_for

CONFIG = '[sensors.corner]\ntopic = "mine/corner"\nlimits = { alarm = 1.0 }\n'
RUINS_THE_STORE = """
import os, pathlib, sys
if "--help" not in sys.argv:
    for file in pathlib.Path(os.environ["FIREDAMP_STATE_DIR"]).rglob("*"):
        if file.is_file():
            file.write_bytes(b"ruined")
    sys.exit(1)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    tool("systemd-sysusers")
    if os.geteuid():
        lacking("the installer needs root")
    python = ".".join(platform.python_version_tuple()[:2])
    return unpacked_archive(tmp_path_factory.mktemp("dist"), platform.machine(), python)


def variant(archive, folder, file, text):
    """Another release: the same archive, with one file of firedamp's wheel replaced."""
    shutil.copytree(archive, folder)
    (wheel,) = archive.glob("wheels/firedamp-*")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / "wheels" / wheel.name, "w") as new:
        for name in old.namelist():
            new.writestr(name, text if name == file else old.read(name))
    run("sh", "-c", "sha256sum install.py wheels/* > SHA256SUMS", cwd=folder)
    return folder


class Machine:
    def __init__(self, root, broker):
        self.root, self.client = root, broker.client("firedamp/#")
        self.agent = Agent(root / "etc/firedamp", broker.url, CONFIG)
        self.command = root / "usr/local/bin/firedamp"
        (root / "run/systemd/system").mkdir(parents=True)
        stand_in = root / "systemctl"
        stand_in.write_text(f'#!/bin/sh\nexec {sys.executable} -I {systemctl.__file__} {root} "$@"')
        stand_in.chmod(0o755)

    def install(self, archive, *action, status=0, **variables):
        path = {"PATH": f"{self.root}:{os.environ['PATH']}"}
        command = [sys.executable, archive / "install.py", *action, "--root", self.root]
        return run(*command, "--trial", 0.5, status=status, env=path | variables)

    def boot(self):
        """Cut the power, which forgets /run, and start what the disk says."""
        systemctl.stop(self.root, signal.SIGKILL)
        shutil.rmtree(self.root / "run")
        (self.root / "run/systemd/system").mkdir(parents=True)
        assert systemctl.start(self.root)

    def measure(self, value):
        """The running agent takes a reading, and stores it."""
        wait_for(lambda: self.agent.get("/readyz")[0] == 200)
        self.client.publish("mine/corner", value)
        wait_for(lambda: value in self.stored())

    def stored(self):
        out = self.root / "readings.csv"
        run("sh", "-c", f"{self.command} export --config {self.agent.config} --out {out} || true")
        rows = out.read_text().splitlines()[1:] if out.exists() else []
        out.unlink(missing_ok=True)
        return [float(row.split(",")[-1]) for row in rows]

    @property
    def releases(self):
        names = [
            {p.name for p in self.root.glob(f"{d}/firedamp/[0-9]*")} for d in ("opt", "var/lib")
        ]
        return sorted(map(int, names[0] | names[1]))

    @property
    def current(self):
        return int((self.root / "opt/firedamp/current").readlink().name)


@pytest.fixture
def machine(archive, tmp_path, mosquitto):
    """Installed, running, and with one reading in its store."""
    machine = Machine(tmp_path / "root", mosquitto)
    try:
        machine.install(archive)
        machine.boot()
        machine.measure(0.1)
        yield machine
    finally:
        systemctl.stop(machine.root, signal.SIGKILL)


def test_an_upgrade_keeps_the_store_and_going_back_finds_it_as_it_was(machine, archive, tmp_path):
    root = machine.root
    assert (root / "etc/systemd/system/multi-user.target.wants/firedamp.service").is_symlink()
    owner = (root / "etc/passwd").read_text().split(":")
    assert owner[0] == "firedamp"
    assert (root / "var/lib/firedamp/1").stat().st_uid == int(owner[2]) != 0
    assert "no earlier release" in machine.install(archive, "back", status=2)
    version = run(machine.command, "--version")

    newer = variant(archive, tmp_path / "newer", "firedamp/__init__.py", '__version__ = "99"')
    machine.install(newer)
    machine.measure(0.2)
    assert machine.stored() == [0.1, 0.2]
    machine.client.wait_for("/status", state="online", version="99")

    shutil.rmtree(newer)
    assert "set aside with its readings" in machine.install(root / "opt/firedamp/current", "back")
    machine.measure(0.3)
    assert machine.stored() == [0.1, 0.3]
    assert run(machine.command, "--version") == version
    machine.client.wait_for("/status", state="online", version=version.split()[-1])


def test_a_release_that_fails_leaves_the_old_one_running_on_its_store(machine, archive, tmp_path):
    broken = variant(archive, tmp_path / "broken", "firedamp/__main__.py", RUINS_THE_STORE)
    assert "did not stay up" in machine.install(broken, status=2)
    machine.measure(0.2)
    assert (machine.current, machine.stored()) == (1, [0.1, 0.2])


def test_a_power_cut_in_an_upgrade_leaves_one_whole_release_with_its_store(machine, archive):
    readings = [0.1]
    for step, survivor, releases in [
        ("stop firedamp.service", 1, [1, 2]),  # unpacked
        ("is-active firedamp.service", 1, [1, 2, 3]),  # on trial
        ("start --no-block firedamp.service", 4, [1, 2, 3, 4]),  # chosen
    ]:
        machine.install(archive, status=-signal.SIGKILL, CUT_POWER_AT=step)
        machine.boot()
        readings.append(round(readings[-1] + 0.1, 1))
        machine.measure(readings[-1])
        assert (machine.current, machine.releases) == (survivor, releases)
        assert machine.stored() == readings

    # The next upgrade clears away the one that never ran, but not the one that took readings.
    machine.install(archive)
    assert machine.releases == [3, 4, 5]


def test_a_damaged_archive_is_refused_before_anything_changes(archive, tmp_path):
    shutil.copytree(archive, tmp_path / "archive")
    (wheel,) = tmp_path.glob("archive/wheels/numpy-*")
    os.truncate(wheel, 1000)
    said = run(sys.executable, tmp_path / "archive/install.py", "--root", tmp_path / "r", status=2)
    assert f"{wheel.name} is missing or damaged" in said
    assert not (tmp_path / "r").exists()


def test_a_python_that_the_agent_could_not_read_is_refused(archive, tmp_path):
    (python := tmp_path / "home/engineer/python").parent.mkdir(parents=True)
    shutil.copy(os.path.realpath(sys.executable), python)
    assert "home folders" in run(python, archive / "install.py", "--root", tmp_path, status=2)
