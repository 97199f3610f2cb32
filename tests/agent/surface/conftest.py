import pytest

from rig.watch import ServedMine


@pytest.fixture
def served(tmp_path):
    with ServedMine(tmp_path) as mine:
        yield mine


@pytest.fixture
def face(served):
    """Online, with two sensors that are clear."""
    sender = served.face("f7").status()
    for sensor in "a", "b":
        sender.alarm(sensor, "clear")
    served.wait(1)
    return sender
