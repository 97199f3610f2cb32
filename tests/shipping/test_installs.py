"""`pip install`, far from the checkout, gives an agent that needs nothing of the trainer's."""

import shutil
import sys
import zipfile

from rig.agent import Agent
from rig.needs import ROOT, tool
from rig.release import face, forecasts, run

PIP = (sys.executable, "-m", "pip")


def wheel(folder):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("firedamp-*.whl"))


def git_url(folder):
    """Of a new repository, so that changes not yet committed are tested too."""
    for name in ("agent", "trainer", "configs"):
        shutil.copytree(ROOT / name, folder / name)
    for name in (".gitignore", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    git = (tool("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "All")
    return f"git+{folder.as_uri()}"


def test_an_installed_agent_serves_a_model_without_tensorflow(
    model, mosquitto, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/firedamp"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pinned = ("--no-compile", "--constraint", ROOT / "constraints.txt")
    run(*PIP, "--python", python, "install", *pinned, git_url(tmp_path / "source"))
    shutil.rmtree(tmp_path / "source")
    # A wheel that is built in the checkout holds the very same, so this is its test too.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(wheel(tmp_path / "dist")) as built:
        held = {name: built.read(name) for name in built.namelist() if ".dist-info/" not in name}
    installed = [path for path in packages.glob("firedamp*/**/*") if path.is_file()]
    assert held == {
        str(path.relative_to(packages)): path.read_bytes()
        for path in installed
        if ".dist-info/" not in str(path)
    }

    assert str(tmp_path) in run(python, "-c", "import firedamp; print(firedamp.__file__)")
    assert "No module named" in run(python, "-c", "import tensorflow", status=1)
    with Agent(
        tmp_path / "agent", mosquitto.url, face(model), command=[command], trial=True
    ) as agent:
        assert len(forecasts(mosquitto, 40)["face-7/forecast/trained"][-1]["mean"]) == 4
        status, page = agent.get("/")
        assert status == 200 and "<html" in page
        assert agent.stop() == 0

    (tmp_path / "h.csv").write_text("time,corner\n2026-01-05 00:00,1\n2026-01-05 00:01,2\n")
    for line in (
        "demo",
        "inspect h.csv",
        "train h.csv --target corner --out new.firedamp",
        f"backtest {model} h.csv",
        f"replay h.csv --config {agent.config}",
    ):
        (said,) = run(command, *line.split(), status=2).splitlines()
        assert 'pip install ".[train]"' in said
