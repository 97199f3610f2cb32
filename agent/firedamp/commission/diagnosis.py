"""Try a config as the agent would use it, and find every problem, each with its fix."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from paho.mqtt.client import Client

from firedamp.commission import probes
from firedamp.commission.deliveries import (
    Expectations,
    expectations_of,
    judge,
    remarks,
    unit_mismatches,
)
from firedamp.commission.listening import Delivery, Subscriber
from firedamp.commission.proposal import toml
from firedamp.config import Face, SensorConfig
from firedamp.config.settings import load_settings
from firedamp.decode import Decoder
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.models.file import file_stem, read_model
from firedamp.service.mqtt.connection import connected, explain_downgrade
from firedamp.text import counted, printable


class Findings:
    """Prints each finding as it is made, since a broker may take a while to answer."""

    problems = 0

    def say(self, verdict: str, text: str) -> None:
        """A verdict is such as `ok` or `note`."""
        print(f"{verdict:<8}{printable(text)}", flush=True)

    def problem(self, text: str) -> None:
        self.problems += 1
        self.say("PROBLEM", text)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Report a step's problems in place of stopping at them."""
        try:
            yield
        except UserError as error:
            for problem in error.args:
                self.problem(problem)


def diagnose(path: Path, seconds: float | None, findings: Findings) -> None:
    """With `seconds`, also listen for that long to what each sensor delivers.

    Nothing is tried with a config that has mistakes, since it is not what the agent would run.
    """
    with findings.collecting():
        settings = load_settings(path)
        _describe(settings, path.parent, findings)
        expected = _check_models(settings, findings)
        with findings.collecting():
            findings.say("ok", probes.state_folder(settings.state_dir))
        with findings.collecting():
            findings.say("ok", probes.http_port(settings))
        with connected(settings.mqtt) as client:
            findings.say("ok", f"mqtt: connected to {settings.mqtt.url}")
            with findings.collecting():
                probes.publishing(settings.mqtt, settings.topic_prefix)
            _check_sensors(client, settings.sensors, expected, seconds, findings)


def _describe(face: Face, folder: Path, findings: Findings) -> None:
    sensors, forecasts = len(face.sensors), len(face.forecasts)
    findings.say("ok", f"config: {counted(sensors, 'sensor')}, {counted(forecasts, 'forecast')}")
    if not any(each.limits or each.low_limits for each in face.quantities.values()):
        findings.say("note", "no sensor has limits, so no alarm will ever be raised")
    for name, forecast in face.forecasts.items():
        trained = f"models/{file_stem(name)}.firedamp"
        if not forecast.model and (folder / trained).is_file():
            findings.say(
                "note",
                f"forecasts.{name}: it learns online, though a trained file lies beside the "
                f"config. To use that, add model = {toml(trained)}",
            )


def _check_models(face: Face, findings: Findings) -> dict[str, Expectations]:
    """What the models expect of each sensor, if all of them load and fit the config."""
    files, read = face.model_files(), cache(read_model)
    models = {}
    for key, path in files.items():
        try:
            models[key] = read(path)
            findings.say("ok", f"{key}.model: {models[key].id} passes its self-test")
        except UserError as error:
            fix = "" if path.exists() else ": copy the model there, or correct the path"
            findings.problem(f"{key}.model: {error}{fix}")
    if models.keys() == files.keys():
        with findings.collecting():
            wiring = Wiring(face, models)
            for problem in unit_mismatches(wiring):
                findings.problem(problem)
            _describe_budgets(wiring, findings)
            return expectations_of(wiring)
    return {}


def _describe_budgets(wiring: Wiring, findings: Findings) -> None:
    targets = {plan.sources[0].sensor for plan in wiring.forecasts.values()}
    configs = [plan.config for name, plan in wiring.sensors.items() if name in targets]
    warning = [each for c in configs for each in (c.limits | c.low_limits).values() if each.warn]
    if budgets := [each.false_a_week for each in warning if not each.warn_probability]:
        text = (
            f"warnings: up to {sum(budgets):g} false a week, over {counted(len(budgets), 'limit')}"
        )
        fixed = len(warning) - len(budgets)
        findings.say("ok", text + f", beside {fixed} with a fixed warn_probability" * bool(fixed))


def _check_sensors(
    client: Client,
    sensors: Mapping[str, SensorConfig],
    expected: Mapping[str, Expectations],
    seconds: float | None,
    findings: Findings,
) -> None:
    decoder, subscriber = Decoder(sensors), Subscriber(client)
    for refused in subscriber.subscribe(decoder.filters, qos=1):
        findings.problem(
            f"mqtt: the broker refuses a subscription to {refused}: allow it in its ACL"
        )
    for downgraded in subscriber.downgraded:
        findings.problem(f"mqtt: {explain_downgrade(downgraded)}")
    if not seconds:
        return
    deliveries = {name: Delivery() for name in sensors}

    def ask_for_births() -> None:
        decoder.session.tick(time.monotonic(), time.time())
        for request in decoder.session.requests():
            client.publish(*request)

    decoder.session.connect(time.monotonic(), max_silence={})
    ask_for_births()
    for received in subscriber.listen(seconds):
        for name in decoder.listeners(received.topic):
            if not (deliveries[name].readings or deliveries[name].rejected):
                deliveries[name].message = received
        for event in received.decode(decoder):
            deliveries[event.sensor].add(event)
            deliveries[event.sensor].message = received
        ask_for_births()
    if subscriber.lost:
        findings.problem("mqtt: the broker hung up while we listened: see its log")
    for name, config in sensors.items():
        key, delivery = f"sensors.{name}", deliveries[name]
        problems = list(judge(config, delivery, expected.get(name, Expectations())))
        if delivery.readings or delivery.rejected:
            findings.say("heard" if problems else "ok", f"{key}: {delivery.describe()}")
        for problem in problems:
            findings.problem(f"{key}: {problem}")
        for remark in remarks(config, delivery):
            findings.say("note", f"{key}: {remark}")
