"""The README's way from a mine's history to retrained models in service, on face 15117."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from rig.agent import FIREDAMP, Agent, firedamp
from rig.needs import real_data
from rig.waiting import wait_for

SENSORS = {"044A02": "corner", "044A03": "return", "044A11": "mixed"}
FORECASTS = "044A02", "044A03"
LAST_WEEK = "2018-01-27"
ROWS_A_WEEK = 7 * 720


def write_rows(path, start, end):
    """The methane heads, in the mine's local time. Returns how many rows there are."""
    header, *rows = real_data("w15117.csv").read_text().splitlines()
    kept = [header, *(row for row in rows if start <= row < end)]
    path.write_text("".join(",".join(row.split(",")[:4]) + "\n" for row in kept))
    return len(kept) - 1


def run(command):
    return firedamp(*shlex.split(command))


def edited(config):
    """As its engineer would: each sensor gets a plain name, and each forecast its model."""
    for column, name in SENSORS.items():
        config = config.replace(f"[sensors.{column}]", f"[sensors.{name}]")
        heading = f"[forecasts.{column}]"
        config = config.replace(heading, f'{heading}\nmodel = "models/{column}.firedamp"')
    return config


def discovered(broker):
    command = [*FIREDAMP, "discover", "--url", broker.url, "--config", "face.toml", "--seconds=2"]
    client = broker.client()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as discover:

        def published_to_the_end():
            for column in SENSORS:
                client.publish(f"face7/{column}", {"time": "2018-01-23T00:00:00Z", "value": 0.1})
            return discover.poll() is not None

        wait_for(published_to_the_end, 120)
        assert discover.returncode == 0
        return discover.stdout.read()


@pytest.mark.slow
def test_a_face_is_trained_run_exported_retrained_compared_and_replaced(
    mosquitto, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "face7.csv", "2017-12-01", "2018-01-24")
    sent = len(SENSORS) * write_rows(tmp_path / "live.csv", "2018-01-23", "2018-02-03")
    run(
        "inspect face7.csv --timezone Asia/Shanghai --write-config face.toml "
        "--target 044A02,044A03 --limit 1.0"
    )
    run(
        "train face7.csv --config face.toml --exclude face7.calibrations.csv --out models "
        "--model bp --set updates=300 --jobs 1"
    )
    (tmp_path / "face.toml").write_text(edited((tmp_path / "face.toml").read_text()))

    agent = Agent(tmp_path, mosquitto.url, "")
    agent.config.write_text("trial = true\n" + discovered(mosquitto))
    agent.env = {"FIREDAMP_HTTP__LISTEN": f"127.0.0.1:{agent.port}"}
    status = mosquitto.client("firedamp/face-1/status")
    with agent:
        run("replay live.csv --config firedamp.toml --speed 0")

        def exported():
            run("export --config firedamp.toml --all --out export.csv")
            return (tmp_path / "export.csv").read_text().count("\n") > sent

        wait_for(lambda: agent.metric("firedamp_readings_total") == sent, 180)
        wait_for(exported)
        run("inspect export.csv --config firedamp.toml --calibrations export.calibrations.csv")
        retrained = run(
            f"train face7.csv export.csv --config firedamp.toml --until {LAST_WEEK} --out new "
            "--exclude face7.calibrations.csv --exclude export.calibrations.csv --jobs 1"
        )
        assert "rows of 3 columns" in retrained.stderr
        assert "will be learned as gas" not in retrained.stderr

        commands = re.findall(r"(?m)^ *firedamp compare .*", retrained.stdout)
        old, new = {}, {}
        for name, command in zip(FORECASTS, commands, strict=True):
            found = json.loads(run(command.replace("firedamp compare", "compare --json")).stdout)
            # Three more days of rows, by the same recipe, change little.
            assert (found["verdict"], found["from"]) == ("same", "2018-01-26T16:00:00Z")
            assert 0.75 * ROWS_A_WEEK < found["scored"] <= ROWS_A_WEEK
            assert found["new"]["rmse"] < found["new"]["persistence_rmse"]
            assert found["warnings"][0]["drills"] >= 12
            old[name], new[name] = found["old"]["model"], found["new"]["model"]
        assert not {*old.values()} & {*new.values()}

        status.wait_for("status", models=old)
        for name in FORECASTS:
            shutil.copy(f"new/{name}.firedamp", "models")
        # In that week the corner's gas often nears its limit, which raises its threshold.
        later = "forecast 044A02: warns later; see sensors.corner.limits.alarm.false_a_week"
        status.wait_for("status", models=new, problems=[later])
