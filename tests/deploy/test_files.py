"""The shipped files, each checked by its own tool."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from rig.needs import ROOT, tool

PASSWORDS = {f"{name}_PASSWORD": "x" for name in ("AGENT", "SENSORS", "VIEWER", "GRAFANA")}


def run(name, *arguments, **options):
    command = [tool(name), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return done.returncode, done.stdout + done.stderr


def test_the_dockerfile_passes_hadolint():
    assert run("hadolint", ROOT / "Dockerfile.arm") == (0, "")


def test_the_scripts_pass_shellcheck():
    assert run("shellcheck", *ROOT.glob("deploy/**/*.sh")) == (0, "")


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "firedamp.service"
    text = (ROOT / "deploy/archive/firedamp.service").read_text()
    unit.write_text(text.replace("/opt/firedamp/current/firedamp", shutil.which("true")))
    assert run("systemd-analyze", "verify", unit) == (0, "")
    # Its exposure, from 0 to 100. A unit with no hardening has 96.
    status, table = run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
    assert status == 0, table


def test_the_archive_is_for_every_python_that_the_project_supports():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    first, beyond = map(int, re.findall(r"3\.(\d+)", needs))
    versions = " ".join(f"3.{minor}" for minor in range(first, beyond))
    assert f"PYTHONS:-{versions}}}" in (ROOT / "deploy/archive/build.sh").read_text()


def compose(folder, passwords):
    (folder / ".env").write_text("".join(f"{name}={word}\n" for name, word in passwords.items()))
    options = ("--file", ROOT / "deploy/compose.yaml", "--env-file", folder / ".env")
    return run("docker-compose", *options, "config", env={"PATH": os.defpath})


def test_the_compose_file_is_valid_and_mounts_what_is_shipped(tmp_path):
    status, text = compose(tmp_path, PASSWORDS)
    assert status == 0, text
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    mounts = dict(v.split(":")[1::-1] for each in services.values() for v in each["volumes"])
    for source in set(mounts.values()) - {"./site"}:
        assert not source.startswith(".") or (ROOT / "deploy" / source).exists(), source

    scrapes = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    assert "agent:9750" in scrapes["scrape_configs"][0]["static_configs"][0]["targets"]
    (provider,) = ROOT.glob("deploy/grafana/provisioning/dashboards/*")
    folder = yaml.safe_load(provider.read_text())["providers"][0]["options"]["path"]
    assert mounts[folder] == "./grafana/dashboards"


@pytest.mark.parametrize("name", PASSWORDS)
def test_the_compose_file_has_no_default_password(name, tmp_path):
    status, text = compose(tmp_path, PASSWORDS | {name: ""})
    assert status != 0 and name in text


def test_by_default_only_what_asks_for_a_password_is_offered_to_other_machines():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    local = "127.0.0.1:", "${PAGE_ADDRESS:-127.0.0.1}:"
    offered = {name for name, each in services.items() if not each["ports"][0].startswith(local)}
    assert offered == {"broker", "grafana"}
    assert all(len(each["ports"]) == 1 for each in services.values())
