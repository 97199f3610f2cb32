"""One small trained model that tests share. They must copy what they change."""

import fcntl
from pathlib import Path
from typing import NamedTuple

from rig.agent import firedamp

SPLIT = "2026-01-08T00:00:00Z"


class Trained(NamedTuple):
    history: Path
    model: Path
    """A GRU for `corner`, from corner, return and shearer: 30 s steps, 10 minutes ahead."""
    split: str = SPLIT


def train_on_longwall(folder):
    from firedamp_trainer.demo.longwall import simulate, write_csv

    trained = Trained(folder / "longwall.csv", folder / "corner.firedamp")
    with (folder / "longwall.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not trained.model.exists():
            write_csv(simulate(days=4), trained.history)
            firedamp(
                *("train", trained.history, "--target", "corner", "--until", SPLIT),
                *("--inputs", "corner,return,shearer", "--horizon", "10m", "--model", "gru"),
                *("--set", "updates=400", "--limit", "1", "--out", trained.model),
            )
    return trained
