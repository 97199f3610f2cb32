"""Record the fixture of today's store format: `PYTHONPATH=tests python THIS_FILE`.

It is what a kill leaves: a snapshot of 40 made-up readings, 21 more in the log, and an `exceeded`
that the broker never got. Once a format is released, its fixture must not be recorded again.
It takes up to a minute and a half.
"""

import shutil
import signal
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from firedamp.service.store.records import FORMAT_VERSION
from rig.broker import Mosquitto
from rig.gateway import ALARM, Head, exported, gateway
from rig.relay import Relay
from rig.waiting import wait_for


def record(scratch, folder):
    config = (Path(__file__).parent / "config.toml").read_text()
    with (
        Mosquitto(scratch / "broker") as broker,
        Relay(broker) as link,
        gateway(scratch, link, config) as agent,
    ):
        head = Head(broker.client("firedamp/#"))
        head.start -= 56 * 30
        head.wander(40)
        head.client.wait_for("forecast/ch4", origin=head.time)
        agent.stop()
        agent.start()
        head.wander(17)
        for _ in range(3):  # the store is a live gateway's, so only real pace brings a `clear`
            time.sleep(max(head.start + 30 * head.count - time.time(), 0))
            head.wander(1)
        head.client.wait_for(ALARM, state="clear")
        wait_for(lambda: len(exported(agent)) == 60)
        link.swallowing = {"up"}
        head.send(1.4)
        wait_for(lambda: len(exported(agent)) == 61)
        agent.stop(signal.SIGKILL)
    with closing(sqlite3.connect(agent.folder / "state/store.db")) as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    folder.mkdir(exist_ok=True)
    shutil.copy(agent.folder / "state/store.db", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), Path(__file__).parent / str(FORMAT_VERSION))
