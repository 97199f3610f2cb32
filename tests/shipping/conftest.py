import fcntl

import pytest

from firedamp_trainer.demo.longwall import simulate, write_csv
from rig.agent import firedamp


@pytest.fixture(scope="session")
def model(tmp_path_factory, worker_id):
    """A small GRU of the simulated longwall, trained once for all workers."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    path = folder / "corner.firedamp"
    with (folder / "training.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            history = write_csv(simulate(days=0.25), folder / "longwall.csv")
            task = "--target corner --inputs corner,return --horizon 2m --model gru --seed 1"
            firedamp("train", history, *task.split(), "--out", path)
    return path
