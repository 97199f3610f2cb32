"""Dockerfile.arm, built and run by buildah on a base of Debian's own packages, with no registry."""

import ast
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from rig.agent import Agent
from rig.needs import ROOT, lacking, tool
from rig.release import face, forecasts, run


def pip_settings():
    """How this machine's pip reaches its index, as lines of a pip.conf, and its CA bundle."""
    listed = [
        line.split("=", 1)
        for line in run(sys.executable, "-m", "pip", "config", "list").splitlines()
    ]
    settings = {key.split(".")[-1]: ast.literal_eval(value) for key, value in sorted(listed)[::-1]}
    wanted = {
        key: settings[key] for key in ("index-url", "proxy", "trusted-host") if key in settings
    }
    return wanted, settings.get("cert", "/etc/ssl/certs/ca-certificates.crt")


def unpack_debian(root, folder, *packages):
    """These and all that they depend on. Their scripts are not run, which takes far longer."""
    (folder / "partial").mkdir()
    (folder / "status").touch()
    state = f"Dir::State::status={folder}/status", f"Dir::Cache::archives={folder}"
    options = [f"-o{each}" for each in (*state, "Dir::Cache::pkgcache=", "APT::Sandbox::User=root")]
    only = "--yes", "--download-only", "--no-install-recommends"
    run(tool("apt-get"), *options, "install", *only, *packages)
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, root)
    run("rm", "-r", root / "usr/share/doc", root / "usr/share/locale")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The command, with a storage of its own that holds the built image."""
    program = tool("buildah")
    if os.geteuid():
        lacking("buildah needs root here")
    folder = tmp_path_factory.mktemp("image")
    storage = ("--storage-driver", "vfs", "--root", folder / "store", "--runroot", folder / "run")
    buildah = (program, *storage)

    container = run(*buildah, "from", "scratch").strip()
    base = Path(run(*buildah, "mount", container).strip())
    unpack_debian(base, folder, "python3-pip", "libstdc++6", "dash", "coreutils", "base-files")
    settings, certificates = pip_settings()
    lines = [f"{key} = {value}" for key, value in (settings | {"cert": "/etc/pip.crt"}).items()]
    (base / "etc/pip.conf").write_text("\n".join(["[global]", *lines]))
    (base / "etc/pip.crt").write_bytes(Path(certificates).read_bytes())
    run(*buildah, "commit", "--rm", container, "localhost/base")

    # The OCI format has no place for a health check.
    how = ("--isolation", "chroot", "--format", "docker", "--pull-never")
    what = ("--build-arg", "BASE=localhost/base", "--file", "Dockerfile.arm")
    run(*buildah, "bud", *how, *what, "--tag", "localhost/firedamp", ".", cwd=ROOT)
    yield buildah
    run("rm", "-r", folder / "store")


def test_the_image_serves_a_model_unprivileged_and_reports_its_health(
    buildah, model, mosquitto, tmp_path
):
    image = json.loads(run(*buildah, "inspect", "localhost/firedamp"))["Docker"]["config"]
    assert list(image["Volumes"]) == ["/var/lib/firedamp"]
    assert "FIREDAMP_WATCHDOG=60s" in image["Env"]
    container = run(*buildah, "from", "--pull-never", "localhost/firedamp").strip()

    agent = Agent(tmp_path / "site", mosquitto.url, face(model.name), trial=True)
    (agent.folder / model.name).write_bytes(model.read_bytes())
    options = (
        *("--isolation", "chroot", "--volume", f"{agent.folder}:/etc/firedamp:ro"),
        *("--env", f"FIREDAMP_HTTP__LISTEN=127.0.0.1:{agent.port}"),
    )
    inside = (*buildah, "run", *options, container, "--")
    # The rig adds `run --config`, for which the image's own command stands in.
    agent.command = [*inside, "sh", "-c", " ".join(["exec", *image["Entrypoint"], *image["Cmd"]])]
    health = (*inside, *image["Healthcheck"]["Test"][1:])

    assert run(*inside, "id", "-u") == "9750\n"
    assert "No module named" in run(*inside, "python3", "-c", "import tensorflow", status=1)
    assert run(*inside, "sh", "-c", "command -v cc gcc clang; ls /src 2>&-; true") == ""
    assert "ConnectionRefusedError" in run(*health, status=1)
    try:
        agent.start()
        assert forecasts(mosquitto, 40)["face-7/forecast/trained"]
        run(*health)
        assert run(*inside, "ls", "/var/lib/firedamp")
    finally:
        agent.stop(signal.SIGTERM)  # buildah passes this on, as it cannot SIGKILL
    assert "Traceback" not in agent.log
