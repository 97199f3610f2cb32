"""Write a store in the present format. Those of released formats must never be written again."""

import shutil
import tempfile
from pathlib import Path

from firedamp.surface.store.format import FORMAT_VERSION
from rig.watch import ServedMine

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with ServedMine(Path(folder)) as served:
            face = served.face("f7").status(timezone="Europe/Warsaw")
            face.reading("a", 0.4, label="corner")
            served.wait(10).wait(7200)  # long enough for that reading to be sorted
            face.status().reading("a", 1.2, label="corner")
            served.acknowledge("f7", "a", face.alarm("a", "exceeded", 1.2), name="shift 1")
            face.alarm("b", "exceeded", 1.1)
            face.alarm("b", "clear")
        shutil.copy(Path(folder, "watch.db"), Path(__file__).with_name(f"{FORMAT_VERSION}.db"))
