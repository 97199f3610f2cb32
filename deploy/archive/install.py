#!/usr/bin/env python3
"""Install or upgrade firedamp from the archive that holds this file, or go back. Needs no network.

Each release has a number, a program in /opt/firedamp/N, and its own store in /var/lib/firedamp/N,
which starts as a copy of the one before. So the link /opt/firedamp/current chooses both at once.
A release is first tried through a setting under /run, which a power cut forgets. The link moves
only when the release has started and stayed up, and all that it needs is on the disk.
"""

from __future__ import annotations  # so that an old Python gets as far as being told so

import argparse
import ctypes
import fcntl
import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ARCHIVE = Path(__file__).resolve().parent
UNIT = "firedamp.service"
CONFIG = "etc/firedamp/firedamp.toml"
PROGRAM_BYTES = 400 * 10**6
RTLD_DI_LINKMAP = 2
ONLY_COPY = "has-own-readings"
"""Marks a release that was tried or left, so that its store alone has some readings."""


class Refusal(Exception):
    pass


class Gateway:
    def __init__(self, root: Path, trial_seconds: float) -> None:
        self.root, self.trial_seconds = root, trial_seconds
        self.programs, self.stores = root / "opt/firedamp", root / "var/lib/firedamp"
        self.link = self.programs / "current"
        self.trial = root / f"run/systemd/system/{UNIT}.d/zz-trial.conf"

    @property
    def current(self) -> Path | None:
        return self.link.resolve() if self.link.exists() else None

    def store(self, release: Path) -> Path:
        return self.stores / release.name

    def install(self) -> None:
        python = Path(os.path.realpath(sys.executable))
        if any(python.is_relative_to(self.root / home) for home in ("home", "root")):
            raise Refusal(f"the agent may not read home folders, so it cannot run {python}")
        old = self.current
        needed = PROGRAM_BYTES + (size_of(self.store(old)) if old else 0)
        self._make_account()
        if min(shutil.disk_usage(place).free for place in (self.programs, self.stores)) < needed:
            raise Refusal(f"the program and a copy of the store need {needed // 10**6} MB free")
        taken = numbered(self.programs) + numbered(self.stores)
        new = self.programs / str(max((int(each.name) for each in taken), default=0) + 1)
        try:
            self._unpack(new)
            if old:
                (new / "previous").symlink_to(f"../{old.name}")
                self._switch(old, new, lambda: run("cp", "-a", self.store(old), self.store(new)))
            else:
                self._first_install(new)
        finally:
            self._prune()

    def go_back(self) -> None:
        now = self.current
        if not now or not (now / "previous").exists():
            raise Refusal("there is no earlier release to go back to")
        (now / ONLY_COPY).touch()
        self._switch(now, (now / "previous").resolve(), lambda: None)

    def describe(self) -> None:
        now = self.current
        for release in numbered(self.programs):
            if now == release:
                role = "current"
            elif now and release == (now / "previous").resolve():
                role = "kept for going back"
            elif (release / ONLY_COPY).exists():
                role = "set aside with its readings; delete its two folders when you wish"
            else:
                continue
            version = json.loads((release / "release.json").read_text())["version"]
            print(f"firedamp {version} in {release}, store in {self.store(release)}: {role}")
        if now and not (self.root / CONFIG).exists():
            print(f"Next, write /{CONFIG} and run: systemctl start firedamp")

    def _make_account(self) -> None:
        (self.root / "etc").mkdir(exist_ok=True)
        run("systemd-sysusers", f"--root={self.root}", "-", stdin="u firedamp - firedamp\n")
        # What is put into /etc/firedamp joins the agent's group, and nobody else can look in.
        self._make_folder("/etc/firedamp", "2750 root firedamp")
        self._make_folder("/var/lib/firedamp", "0750 firedamp firedamp")

    def _make_folder(self, path: str, access: str) -> None:
        run("systemd-tmpfiles", f"--root={self.root}", "--create", "-", stdin=f"d {path} {access}")

    def _unpack(self, release: Path) -> None:
        python, wheels, lib = os.path.realpath(sys.executable), ARCHIVE / "wheels", release / "lib"
        pip = next(wheels.glob("pip-*.whl")) / "pip"
        offline = ["--isolated", "--no-cache-dir", "--no-index", "--find-links", str(wheels)]
        run(python, "-I", pip, "install", *offline, "--no-compile", "--target", lib, "firedamp")
        shutil.copy(lib / "firedamp/__main__.py", lib)
        # This shows that the wheels load here, and compiles just the modules that the agent uses.
        run(python, "-IS", lib, "run", "--help")
        for name in (UNIT, "install.py", "release.json"):
            shutil.copyfile(ARCHIVE / name, release / name)
        (release / "firedamp").write_text(
            f"#!/bin/sh\nexport FIREDAMP_STATE_DIR={shlex.quote(str(self.store(release)))}\n"
            "# -B: a power cut could leave a torn .pyc, which would stop every later start.\n"
            f'exec {shlex.quote(python)} -ISB {shlex.quote(str(lib))} "$@"\n'
        )
        (release / "firedamp").chmod(0o755)

    def _first_install(self, release: Path) -> None:
        self._make_folder(f"/var/lib/firedamp/{release.name}", "0750 firedamp firedamp")
        point(self.root / "usr/local/bin/firedamp", self.link / "firedamp")
        self._use_unit(release)
        run("systemctl", f"--root={self.root}", "enable", UNIT)
        point(self.link, Path(release.name))

    def _switch(self, old: Path, new: Path, prepare_store: Callable[[], object]) -> None:
        configured = (self.root / CONFIG).exists()
        if configured and not self._booted:
            raise Refusal("systemd is not running, so the agent cannot be stopped and tried")
        try:
            self._systemctl("stop", UNIT)
            prepare_store()
            (new / ONLY_COPY).touch()
            if configured:
                self._try(new)
            point(self.link, Path(new.name))
            (new / ONLY_COPY).unlink()
        except BaseException:
            self._systemctl("stop", UNIT)
            raise
        finally:
            self.trial.unlink(missing_ok=True)
            try:
                self._use_unit(self.current or old)
            finally:  # even with a full disk, some agent must run
                if configured:
                    self._systemctl("start", "--no-block", UNIT)

    def _try(self, release: Path) -> None:
        self.trial.parent.mkdir(exist_ok=True)
        command = f'"{release}/firedamp" run --config "{self.root / CONFIG}"'
        self.trial.write_text(f"[Service]\nExecStart=\nExecStart={command}\nRestart=no\n")
        self._use_unit(release)
        try:
            self._systemctl("start", UNIT)
            time.sleep(self.trial_seconds)
            self._systemctl("is-active", UNIT)
        except Refusal:
            raise Refusal(
                f"release {release.name} did not stay up, so the one that ran before goes on; "
                "see journalctl -u firedamp"
            ) from None

    def _use_unit(self, release: Path) -> None:
        unit, wanted = self.root / "etc/systemd/system" / UNIT, (release / UNIT).read_text()
        if not unit.exists() or unit.read_text() != wanted:
            unit.parent.mkdir(parents=True, exist_ok=True)
            draft = unit.with_name(f".{UNIT}.new")
            draft.write_text(wanted)
            commit(draft, unit)
        self._systemctl("daemon-reload")

    def _prune(self) -> None:
        """Remove what was never finished, and what is two upgrades old."""
        kept = (self.current, (self.link / "previous").resolve())
        for release in numbered(self.programs):
            if release not in kept and not (release / ONLY_COPY).exists():
                shutil.rmtree(self.store(release), ignore_errors=True)
                shutil.rmtree(release)

    @property
    def _booted(self) -> bool:
        return (self.root / "run/systemd/system").is_dir()

    def _systemctl(self, *arguments: str) -> None:
        if self._booted:
            run("systemctl", *arguments)


def check_archive() -> None:
    if not (ARCHIVE / "SHA256SUMS").exists():
        raise Refusal("to install, run the install.py of an unpacked archive")
    for line in (ARCHIVE / "SHA256SUMS").read_text().splitlines():
        digest, _, name = line.partition("  ")
        file = ARCHIVE / name
        if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            raise Refusal(f"{name} is missing or damaged: copy the archive again")
    built = json.loads((ARCHIVE / "release.json").read_text())
    # A Raspberry Pi often runs a 32-bit system on a 64-bit kernel.
    machine = platform.machine() if sys.maxsize > 2**32 else "a 32-bit system"
    python = ".".join(platform.python_version_tuple()[:2])
    if machine != built["machine"] or python not in built["pythons"].split():
        raise Refusal(
            f"this archive is for Python {' or '.join(built['pythons'].split())} on "
            f"{built['machine']}, and this is Python {python} on {machine}"
        )
    if lacks := [lack for need in built["libraries"].items() for lack in shortfalls(*need)]:
        raise Refusal(
            "this system cannot run the agent, and nothing was changed:\n  "
            + "\n  ".join(lacks)
            + "\ndocs/install.md lists the systems that can. On others, use the container image."
        )


def shortfalls(library: str, needed: list[str]) -> list[str]:
    """A sentence for each family of symbol versions, such as GLIBCXX, in which it falls short."""
    try:
        code = library_file(library).read_bytes()
    except OSError as error:
        return [f"{library} is needed, and cannot be loaded ({error})"]
    present = {name.decode() for name in re.findall(rb"\0([A-Z]+_[A-Z\d_.]+)(?=\0)", code)}
    has, wants = newest_versions(present), newest_versions(set(needed) - present)
    return [
        f"{library} must have {version}, and has {has.get(family, f'no {family} version')}"
        for family, version in wants.items()
    ]


def newest_versions(names: set[str]) -> dict[str, str]:
    ordered = sorted(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return {name.partition("_")[0]: name for name in ordered}


def library_file(name: str) -> Path:
    """The file that the dynamic loader picks, as dlinfo(3) tells it."""

    class LinkMap(ctypes.Structure):
        _fields_ = (("address", ctypes.c_void_p), ("path", ctypes.c_char_p))

    handle, found = ctypes.c_void_p(ctypes.CDLL(name)._handle), ctypes.POINTER(LinkMap)()
    ctypes.CDLL("libdl.so.2").dlinfo(handle, RTLD_DI_LINKMAP, ctypes.byref(found))
    return Path(os.fsdecode(found.contents.path))


def numbered(folder: Path) -> list[Path]:
    return sorted((p for p in folder.glob("*") if p.name.isdecimal()), key=lambda p: int(p.name))


def size_of(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*"))


def point(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    commit(draft, link)


def commit(draft: Path, final: Path) -> None:
    """Rename, after everything written so far is on the disk."""
    os.sync()
    draft.replace(final)
    os.sync()


def run(*command: str | Path, stdin: str = "") -> None:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refusal(f"{shlex.join(map(str, command))} failed:\n{done.stderr.strip()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", nargs="?", choices=["install", "back", "list"], default="install")
    parser.add_argument("--root", type=Path, default=Path("/"), help="a scratch folder, for tests")
    parser.add_argument(
        "--trial", type=float, default=20, metavar="SECONDS", help="how long it must stay up (20)"
    )
    arguments = parser.parse_args()
    gateway = Gateway(arguments.root.resolve(), max(arguments.trial, 0))
    os.umask(0o022)
    # A dropped SSH session must not leave the agent stopped.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.action == "install":
            check_archive()
        if arguments.action != "list":
            if os.geteuid():
                raise Refusal("run it as root")
            gateway.programs.mkdir(parents=True, exist_ok=True)
            fcntl.flock(os.open(gateway.programs, os.O_RDONLY), fcntl.LOCK_EX)
            (gateway.go_back if arguments.action == "back" else gateway.install)()
        gateway.describe()
    except (Refusal, OSError, KeyboardInterrupt) as error:
        print("install.py:", str(error) or "interrupted", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
