"""The aarch64 archive, installed by its own installer into Debian's arm64 Python under qemu."""

import json
import os
import runpy
import sys

import numpy as np
import pytest

from rig.agent import Agent
from rig.needs import ROOT, lacking, tool
from rig.release import face, forecasts, run, unpacked_archive


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    for name in ("qemu-aarch64-static", "apt-get", "systemd-sysusers"):
        tool(name)
    if os.geteuid():
        lacking("the installer needs root")
    folder = tmp_path_factory.mktemp("arm")
    run(ROOT / "deploy/arm-python.sh", folder)
    return folder / "python"


@pytest.fixture(scope="module")
def archive(python, tmp_path_factory):
    version = run(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()
    return unpacked_archive(tmp_path_factory.mktemp("dist"), "aarch64", version)


def test_the_agent_on_arm_gives_the_forecasts_of_this_machine(
    python, archive, model, mosquitto, tmp_path
):
    assert run(python, "-c", "import platform; print(platform.machine())") == "aarch64\n"
    assert "No module named ensurepip" in run(python, "-m", "ensurepip", status=1)
    (root := tmp_path / "root").mkdir()
    offline = (tool("unshare"), "--net")
    run(*offline, python, archive / "install.py", "--root", root)

    installed = [root / "usr/local/bin/firedamp"]
    with (
        Agent(tmp_path / "arm", mosquitto.url, face(model), "arm", installed, trial=True),
        Agent(tmp_path / "here", mosquitto.url, face(model), "here", trial=True),
    ):
        heard = forecasts(mosquitto, 200, ["arm", "here"])

    for name in ("trained", "online"):
        arm, here = heard[f"arm/forecast/{name}"][-150:], heard[f"here/forecast/{name}"][-150:]
        assert len(arm) == 150
        assert [(f["origin"], f["model"]) for f in arm] == [(f["origin"], f["model"]) for f in here]
        # Were it only holding the last value, agreeing would show nothing.
        assert max(abs(f["mean"][-1] - f["last"]) for f in arm) > 0.005
        np.testing.assert_allclose(figures(arm), figures(here), rtol=0, atol=1e-4)


def figures(forecasts):
    return [
        [*f["mean"], *f["lower"], *f["upper"], f["limits"][0]["probability"]] for f in forecasts
    ]


def test_the_docs_name_the_library_versions_that_the_wheels_need(archive):
    needs = json.loads((archive / "release.json").read_text())["libraries"]
    newest = runpy.run_path(str(archive / "install.py"))["newest_versions"]
    versions = newest({version for each in needs.values() for version in each})
    glibc, glibcxx = (versions[family].split("_")[1] for family in ("GLIBC", "GLIBCXX"))
    assert f"glibc {glibc} and GLIBCXX {glibcxx}" in (ROOT / "docs/install.md").read_text()


def test_an_archive_for_another_machine_is_refused(archive, tmp_path):
    if os.uname().machine == "aarch64":
        pytest.skip("this is the machine that it is for")
    said = run(sys.executable, archive / "install.py", "--root", tmp_path, status=2)
    assert "on aarch64, and this is Python" in said
