"""What a real agent publishes, against the JSON Schemas in docs/."""

import json
import signal

import jsonschema
import pytest

from firedamp.cli import main
from rig.gateway import ALARM, FORECAST, Head, gateway
from rig.needs import ROOT

CONFIG = f"""
[sensors.ch4]
topic = "mine/ch4"
fault_values = [-127]
label = "Upper corner"
limits.alarm = {{ at = 1.0, action = "Stop cutting." }}
low_limits.none = 0.01
{FORECAST}
[estimates.double]
model = "../double.firedamp"
"""


def validator(kind):
    schema = json.loads((ROOT / f"docs/schemas/{kind}.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    # Subscribers must allow new keys, but none may go undocumented.
    return jsonschema.Draft202012Validator(schema | {"additionalProperties": False})


def test_every_kind_of_message_fits_its_schema(tmp_path, mosquitto):
    table = tmp_path / "table.csv"
    table.write_text(
        "ch4,double\n" + "".join(f"{n / 20},{n / 10 + n % 2 / 99}\n" for n in range(20))
    )
    task = ["--job", "estimate", "--model", "linear", "--target", "double"]
    assert main(["train", str(table), *task, "--out", str(tmp_path / "double.firedamp")]) == 0
    head = Head(client := mosquitto.client("firedamp/#"))
    with gateway(tmp_path, mosquitto, CONFIG, trial=True) as agent:
        head.wander(40)
        head.send(0.6, 0.75, 0.9, 0.97, 1.2, -127)
        client.wait_for(ALARM, state="exceeded")
        client.wait_for("estimate/double", status="no_data")
        agent.stop()
        agent.start().stop(signal.SIGKILL)
        client.wait_for("status", state="offline", time=None)

    seen = set()
    for message in client.messages:
        if (kind := message.topic.split("/")[2]) != "marker":
            validator(kind).validate(payload := json.loads(message.payload))
            seen.add((kind, payload.get("status") or payload.get("state")))
    assert seen >= {
        *[("alarm", state) for state in ("unknown", "clear", "warning", "exceeded")],
        *[(k, s) for k in ("forecast", "estimate") for s in ("warming_up", "ok", "no_data")],
        *[("status", state) for state in ("online", "offline")],
        ("reading", None),
    }
    excuse = next(each for each in client.payloads("forecast/ch4") if each["status"] != "ok")
    with pytest.raises(jsonschema.ValidationError):
        validator("forecast").validate(excuse | {"status": "ok"})
