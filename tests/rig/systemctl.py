"""What the installer needs of systemctl, for a unit under a scratch root, with no systemd running.

It really runs the unit's ExecStart, as a drop-in under /run overrides it, and waits for READY=1.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def running(root):
    with suppress(FileNotFoundError, ProcessLookupError):
        pid = int((root / "run/pid").read_text())
        return Path(f"/proc/{pid}/cmdline").read_bytes() and pid  # empty for a zombie
    return None


def stop(root, how=signal.SIGTERM):
    if pid := running(root):
        os.kill(pid, how)
    while running(root):
        time.sleep(0.02)
    (root / "run/pid").unlink(missing_ok=True)


def start(root):
    if running(root):
        return True
    units = [root / "etc/systemd/system/firedamp.service", *root.glob("run/systemd/*/*.d/*.conf")]
    line = re.findall(r"^ExecStart=(.+)", "".join(u.read_text() for u in units), re.MULTILINE)[-1]
    command = [re.sub(r"^(?=/opt/|/etc/)", str(root), word) for word in shlex.split(line)]
    address = f"firedamp-test-{os.getpid()}-{time.monotonic_ns()}"
    with socket.socket(type=socket.SOCK_DGRAM, family=socket.AF_UNIX) as notices:
        notices.bind(f"\0{address}")
        notices.settimeout(0.1)
        with (root / "agent.log").open("a") as log:
            environment = {"NOTIFY_SOCKET": f"@{address}"}
            agent = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        (root / "run/pid").write_text(str(agent.pid))
        while agent.poll() is None:
            with suppress(TimeoutError):
                if b"READY=1" in notices.recv(4096).split():
                    return True
    return False


def main(root, verb, *rest):
    root = Path(root)
    if verb.startswith("--root="):  # only edits files, so the real one can do it
        return subprocess.call([shutil.which("systemctl", path=os.defpath), verb, *rest])
    if os.environ.get("CUT_POWER_AT") == " ".join([verb, *rest]):
        os.kill(os.getppid(), signal.SIGKILL)
        return 1
    match verb:
        case "stop":
            stop(root)
        case "start":
            return 0 if start(root) or "--no-block" in rest else 1
        case "is-active":
            return 0 if running(root) else 3
        case _:
            assert verb == "daemon-reload"
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
