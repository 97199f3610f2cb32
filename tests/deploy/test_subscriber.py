import json
import os
import subprocess
import sys
import time

from firedamp.messages import Alarm
from rig.mine import Surface, login
from rig.needs import ROOT
from rig.waiting import wait_for

EXAMPLE = ROOT / "examples/subscriber.py"
ALARM = "firedamp/face-7/alarm/corner/cut"


def alarm(number, state, expires):
    return json.dumps(Alarm("corner", "cut", number, state, 0, 0.5, 1.5, "high", expires).payload())


def test_the_program_sees_a_clear_expire_in_silence(tmp_path):
    with Surface(tmp_path, "face-7") as surface, (tmp_path / "out").open("w") as out:
        gateway = surface.as_user("face-7")
        gateway.publish(f"{ALARM}-other", "not JSON", retain=True)
        gateway.publish(ALARM, alarm(1, "warning", time.time() + 90), retain=True)
        account = dict(zip(("MQTT_USER", "MQTT_PASSWORD"), login("control-room"), strict=True))
        program = subprocess.Popen(
            [sys.executable, EXAMPLE, "127.0.0.1", str(surface.tls_port)],
            stdout=out,
            env=os.environ | account | {"MQTT_CA_FILE": str(surface.certificate)},
        )

        def said():
            return [line.split(": ")[1] for line in (tmp_path / "out").read_text().splitlines()]

        try:
            wait_for(said)
            gateway.publish(ALARM, alarm(2, "clear", time.time() + 3), retain=True)
            wait_for(lambda: "unknown" in said())
            gateway.publish(ALARM, "", retain=True)
            wait_for(lambda: "removed" in said())
        finally:
            program.kill()
            program.wait()
    assert said() == ["warning", "clear", "unknown", "removed"]
