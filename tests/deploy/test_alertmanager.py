"""What reaches a receiver, through a real Alertmanager with the shipped config."""

import re
import signal
import subprocess
import time
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from rig.alertmanager import Alertmanager
from rig.mine import BridgedFace, Surface
from rig.needs import ROOT, tool
from rig.prometheus import SHIPPED, Prometheus
from rig.waiting import wait_for
from rig.watch import Sender

EXCEEDED, LIKELY = "FiredampLimitExceeded", "FiredampExceedanceLikely"
CONFIG = """
[sensors.corner]
topic = "corner"
limits = { cut = 1.0 }
"""


def test_the_config_is_valid_as_shipped_and_makes_no_exceedance_wait():
    path = ROOT / "deploy/alertmanager/alertmanager.yml"
    subprocess.run([tool("amtool"), "check-config", path], check=True, capture_output=True)
    route = yaml.safe_load(path.read_text())["route"]
    assert max(int(route[key].removesuffix("s")) for key in ("group_wait", "group_interval")) <= 20


@pytest.mark.slow
def test_a_slow_receiver_is_told_once_of_an_exceedance_and_the_next_limits_warning(tmp_path):
    labels = {"instance": "face-7", "sensor": "corner"}
    alerts = [{"alertname": EXCEEDED, "limit": "alarm"}, {"alertname": LIKELY, "limit": "cut"}]
    with Alertmanager(tmp_path, seconds=12) as manager:
        manager.post([{"labels": labels | each} for each in alerts])
        time.sleep(25)  # a send that had timed out would have been made again by now
        assert len(manager.notifications) == 1
        assert manager.told() == {(name, "face-7", "corner") for name in (EXCEEDED, LIKELY)}


def test_an_exceedance_mutes_only_the_warning_of_its_own_limit_and_nothing_mutes_it(tmp_path):
    groups = yaml.safe_load((SHIPPED / "rules.yml").read_text())["groups"]
    severities = {r["alert"]: r["labels"]["severity"] for g in groups for r in g["rules"]}

    def alert(name, face, sensor, limit="alarm", **more):
        labels = {"alertname": name, "severity": severities[name], "limit": limit}
        return {"labels": labels | {"instance": face, "sensor": sensor}, **more}

    muted = LIKELY, "face-7", "corner"
    others = {(name, "face-7", "corner") for name in severities} - {muted}
    others |= {(LIKELY, "face-7", "return"), (LIKELY, "face-8", "corner")}
    with Alertmanager(tmp_path) as manager:
        manager.post([alert(*muted), *(alert(*each) for each in others)])
        wait_for(lambda: manager.told() >= others)
        assert manager.told() == others
        faces = [{a["labels"]["instance"] for a in n["alerts"]} for n in manager.notifications]
        assert sorted(faces, key=min) == [{"face-7"}, {"face-8"}]

        # A worse exceedance is told though a lesser one stands.
        manager.post([alert(EXCEEDED, "face-7", "corner", "cut")])
        [*_, newest] = wait_for(lambda: manager.notifications[2:])
        assert "cut" in {each["labels"]["limit"] for each in newest["alerts"]}

        over = {"startsAt": "2020-01-01T00:00:00Z", "endsAt": "2020-01-01T00:01:00Z"}
        manager.post([alert(EXCEEDED, "face-7", "corner", at, **over) for at in ("alarm", "cut")])
        wait_for(lambda: muted in manager.told(), what="the warning that still stands")


def test_the_surface_alerts_from_watch_alone_and_no_failure_resolves_an_exceedance(tmp_path):
    with ExitStack() as stack:
        surface = stack.enter_context(Surface(tmp_path / "surface", "face-7", "face-8"))
        watch = stack.enter_context(surface.watch(tmp_path / "watch"))
        manager = stack.enter_context(Alertmanager(tmp_path / "alertmanager"))
        prometheus = Prometheus(tmp_path / "prometheus", watch.port, True, manager.port)
        rules = prometheus.folder / "rules.yml"
        # Every wait is shortened, also the minute for which any exceedance keeps its alert.
        quick = re.sub(r"for: \w+", "for: 2s", rules.read_text()).replace("[1m]", "[2s]")
        rules.write_text(quick)
        stack.enter_context(prometheus)
        seven = BridgedFace(stack, tmp_path / "seven", "face-7", surface, CONFIG)
        eight = Sender("face-8", partial(surface.as_user("face-8").publish, retain=True))

        def told(*alert):
            wait_for(lambda: alert in manager.told(), what=alert)

        seven.sensors.publish("corner", "1.4")
        seven.agent.configure(CONFIG + "[cut off")
        seven.agent.process.send_signal(signal.SIGHUP)
        eight.status(ready=False, refused_files={"config": 0, "model": 1})
        told(EXCEEDED, "face-7", "corner")
        told("FiredampAgentNotReady", "face-8", None)
        for face, kind in ("face-7", "config"), ("face-8", "model"):
            told("FiredampFileRefused", face, None)
            refused = f'ALERTS{{alertname="FiredampFileRefused", instance="{face}"}}'
            [only] = prometheus.ask("query", query=refused)["result"]
            assert only["metric"]["kind"] == kind

        seven.link.cut()
        seven.link.hang_up()
        told("FiredampNoContact", "face-7", None)
        watch.stop(signal.SIGKILL)
        told("FiredampWatchDown", prometheus.instance, None)
        assert EXCEEDED in prometheus.firing()
        assert (EXCEEDED, "face-7", "corner") not in manager.told("resolved")

        watch.start()
        seven.link.restore()
        seven.sensors.publish("corner", "0.3")
        wait_for(lambda: watch.states("face-7")[0] == "clear")
        wait_for(lambda: (EXCEEDED, "face-7", "corner") in manager.told("resolved"))
