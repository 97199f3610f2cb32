"""One methane sensor with a limit and a forecast, as the service's tests use it."""

import csv
import sys
import time
from datetime import datetime
from math import sin

from firedamp.cli import main
from firedamp.units import format_time
from rig.agent import Agent
from rig.waiting import wait_for

SENSOR = '[sensors.ch4]\ntopic = "mine/ch4"\nlimits.alarm = { at = 1.0, warn = false }\n'
FORECAST = '[forecasts.ch4]\nsensor = "ch4"\nstep = "30s"\nhorizon = "2m"\n'
ALARM = "alarm/ch4/alarm"


def patched(code):
    """A command for `Agent` that runs `code` first, to shorten a wait or to plant a bug."""
    return (
        sys.executable,
        "-c",
        f"{code}\nimport firedamp.cli\nraise SystemExit(firedamp.cli.main())",
    )


def gateway(folder, broker, config=SENSOR + FORECAST, **options):
    return Agent(folder / "agent", broker.url, config, **options)


class Head:
    """Publishes timestamped readings 30 s apart, from now on and as fast as it is told.

    That is a replay, which clears alarms only in a trial.
    """

    def __init__(self, client, topic="mine/ch4", after=None):
        self.client, self.topic = client, topic
        self.start, self.count = time.time() // 30 * 30, 0
        if after:
            self.start = datetime.fromisoformat(after).timestamp() + 30

    @property
    def time(self):
        """That of the last reading."""
        return format_time(self.start + 30 * (self.count - 1))

    def send(self, *values):
        for value in values:
            self.count += 1
            sent = self.client.publish(self.topic, {"time": self.time, "value": value}, wait=False)
        sent.wait_for_publish(60)

    def wander(self, count):
        self.send(
            *(round(0.4 + 0.1 * sin(n / 3), 2) for n in range(self.count, self.count + count))
        )


class LiveHead(Head):
    """Dates each reading by this machine's clock, as a head of a live mine does."""

    time = None

    def send(self, *values):
        for value in values:
            time.sleep(0.002)  # so that no two have the same millisecond
            self.count, self.time = self.count + 1, format_time(time.time())
            sent = self.client.publish(self.topic, {"time": self.time, "value": value}, wait=False)
        sent.wait_for_publish(60)


def changes(client, topic=ALARM):
    """The alarm changes that a subscriber has heard, without repeats."""
    first = {}
    for alarm in client.payloads(topic):
        first.setdefault(alarm["id"], alarm)
    return list(first.values())


def states(client, topic=ALARM):
    return [alarm["state"] for alarm in changes(client, topic)]


def retained(broker):
    """What a newcomer gets, by topic under the gateway's."""
    client = broker.client("firedamp/#", "probe")
    client.publish("probe", "end")
    wait_for(lambda: any(message.topic == "probe" for message in list(client.messages)))
    return {m.topic.split("/", 2)[2]: m.payload for m in list(client.messages) if m.retain}


def wait_for_metric(agent, name, value, **labels):
    wait_for(lambda: agent.metric(f"firedamp_{name}", **labels) == value, what=f"{name} = {value}")


def wait_for_log(agent, text):
    wait_for(lambda: text in agent.log, what=f"{text!r} in the log")


def exported(agent, *options):
    out = agent.folder / "export.csv"
    command = ["export", "--config", str(agent.config), "--out", str(out), *options]
    wait_for(lambda: main(command) == 0, what="an export")  # it fails until the first commit
    with out.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
