"""Tools and data that a test may lack. With FIREDAMP_NO_SKIPS set, as in CI, a lack fails."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(reason):
    (pytest.fail if os.environ.get("FIREDAMP_NO_SKIPS") else pytest.skip)(reason)


def tool(name):
    """The path of a program."""
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or lacking(f"{name} is not installed")


def real_data(name):
    """The path of a file of real measurements."""
    folder = os.environ.get("FIREDAMP_DATA")
    if not folder or not Path(folder, name).exists():
        lacking(f"needs the real data: set FIREDAMP_DATA to the folder that holds {name}")
    return Path(folder, name).absolute()
