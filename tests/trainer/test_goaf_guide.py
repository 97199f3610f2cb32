"""docs/goaf.md, followed as it is written."""

import csv
import os
import re
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import orjson
import pytest

from rig.needs import ROOT
from rig.waiting import free_port, wait_for

START, LIST = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/goaf.md").read_text(), re.DOTALL)
DAY = 86400


def table(path):
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row | {"time": datetime.fromisoformat(row["time"]).timestamp()} for row in rows]


def follow(folder, url, sample):
    """The simulated rows, and the warnings and exceedances that the agent made of them."""
    folder.mkdir()
    (folder / "configs").symlink_to(ROOT / "configs")
    address = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "FIREDAMP_MQTT__URL": url,
        "FIREDAMP_HTTP__LISTEN": address,
    }

    def shell(line):
        subprocess.run(["sh", "-c", line], cwd=folder, env=environment, check=True)

    def page(name):
        try:
            return build_opener(ProxyHandler({})).open(f"http://{address}/{name}").read()
        except OSError:
            return None

    def has_read_all():
        cards = orjson.loads(page("board.json"))["cards"]
        return any(c["name"] == "pressure" and c["last_time"] == rows[-1]["time"] for c in cards)

    *prepare, run, replay = START.replace("sample goaf", f"sample {sample}").splitlines()
    shell(" && ".join(prepare))
    rows = table(folder / "goaf.csv")
    with subprocess.Popen(run.split()[:-1], cwd=folder, env=environment) as agent:
        try:
            wait_for(lambda: page("readyz"))
            shell(replay)
            wait_for(has_read_all, 120)
            assert not re.search(rb"^firedamp_forecasts_shed\S* [1-9]", page("metrics"), re.M)
        finally:
            agent.send_signal(signal.SIGTERM)
    shell(LIST)
    changes = table(folder / "alarms.csv")
    return rows, [each for each in changes if each["state"] in ("warning", "exceeded")]


@pytest.mark.slow
def test_a_heating_is_flagged_a_week_ahead_and_a_filling_seal_hours_ahead(tmp_path, mosquitto):
    rows, raised = follow(tmp_path / "goaf", mosquitto.url, "goaf")
    healthy = [float(row["co"]) for row in rows[: 60 * 24]]
    assert max(healthy) > 2 * min(healthy)  # it does breathe
    alarm = next(row["time"] for row in rows if float(row["co"]) >= 24)
    first = min(each["time"] for each in raised if each["sensor"] != "pressure_change")
    assert rows[0]["time"] + 60 * DAY < first <= alarm - 7 * DAY

    rows, raised = follow(tmp_path / "sealed", mosquitto.url, "sealed-area")
    # The triangle's lean side runs from 5% of methane in air to the nose, at 5.9% and 12.2%.
    lean_side = [5 + 0.9 * (19.88 - float(row["o2"])) / (19.88 - 12.2) for row in rows]
    explosive = next(
        r["time"] for r, at in zip(rows, lean_side, strict=True) if float(r["ch4"]) >= at
    )
    warned, exceeded = [each for each in raised if each["limit"] == "explosive"][:2]
    assert warned["state"] == "warning" and warned["time"] <= explosive - 4 * 3600
    assert exceeded["time"] == pytest.approx(explosive, abs=3600)
