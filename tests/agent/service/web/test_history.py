"""A real agent's `/history.json`, and copies of its store while it runs."""

import json
import shutil
import sqlite3
from contextlib import closing

from rig.gateway import SENSOR, Head, gateway
from rig.waiting import wait_for

DOUBLED = '[derived.twice]\nformula = "2 * ch4"\n'


def history(agent, sensor):
    return json.loads(agent.get(f"/history.json?sensor={sensor}&hours=8")[1])


def states_in(copy):
    with closing(sqlite3.connect(f"file:{copy}?immutable=1", uri=True)) as store:
        return [state for (state,) in store.execute("SELECT payload ->> 'state' FROM alarms")][-2:]


def test_the_chart_outlasts_a_restart_and_no_copy_lacks_an_exceedance(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto, SENSOR + DOUBLED, trial=True) as agent:
        head = Head(mosquitto.client())
        head.send(0.3, 0.31, 1.1, 1.45, 0.3, 0.2)
        wait_for(lambda: agent.get("/history.json?sensor=ch4")[0] == 200, what="a first commit")
        wait_for(
            lambda: [each["end"] for each in history(agent, "ch4")["exceedances"] if each["end"]]
        )
        ended = ["exceeded", "clear"]
        [store] = agent.folder.rglob("store.db")
        wait_for(lambda: states_in(shutil.copy(store, tmp_path / "alone.db")) == ended, seconds=10)
        with closing(sqlite3.connect(store)) as running:
            running.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
        assert states_in(tmp_path / "copy.db") == ended

        agent.stop()
        agent.start()
        found = history(agent, "ch4")
        assert [(each["limit"], each["peak"]) for each in found["exceedances"]] == [("alarm", 1.45)]
        assert min(each["min"] for each in found["readings"]) == 0.2
        assert max(each["max"] for each in history(agent, "twice")["readings"]) == 2.9
        assert agent.get("/history.json?sensor=none")[0] == 400
