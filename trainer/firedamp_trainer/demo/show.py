"""The demo from start to end: simulate, train, start the agents and `watch`, and play on."""

import time
from contextlib import ExitStack, suppress
from math import isnan
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import orjson
from paho.mqtt.client import Client, MQTTMessage

from firedamp.config.service import MqttConfig
from firedamp.engine.wiring import MAX_SILENCE_SECONDS
from firedamp.service.mqtt.connection import connected
from firedamp_trainer.demo.broker import embedded_broker, free_port
from firedamp_trainer.demo.commentary import Commentary
from firedamp_trainer.demo.faces import FIRST, GOAF, LIMIT, SECOND, config
from firedamp_trainer.demo.longwall import DAY, HOUR, MINUTE, simulate, write_csv
from firedamp_trainer.demo.processes import (
    USUAL_PORT,
    Service,
    start_agent,
    start_watch,
    training,
)
from firedamp_trainer.demo.tables import TUBES
from firedamp_trainer.history import History
from firedamp_trainer.replay.publisher import Publisher

TRAINING_DAYS, LATER_DAYS = 7, 14
WARM_UP_SECONDS = 7 * HOUR
"""Played at once beforehand, so that forecasts have a score, and heads know their neighbours."""
LEAD_IN_SECONDS = 20 * MINUTE
COVERED_SECONDS = 24 * MINUTE, 2 * HOUR
"""From the start of the play: when a bag goes over the return's head, and when it comes off."""
GOAF_HOURS = 15 * 24
"""Played beforehand too, so that its CO can be held against the last two weeks."""


def show(folder: Path, speed: float, seconds: float) -> None:
    """`seconds` are real ones, from when the page is there."""
    split = time.time() // DAY * DAY
    days, start = TRAINING_DAYS + LATER_DAYS, split - TRAINING_DAYS * DAY
    whole = simulate(days, start=start)
    _print("All data in this demo is SIMULATED: methane at two longwall faces, and a goaf.\n")
    _print(f"Training a small model on {TRAINING_DAYS} simulated days...")
    begin = first_rise(whole.since(split + WARM_UP_SECONDS)) - LEAD_IN_SECONDS
    # The warm-up is dated from now. From an earlier date, subscribers would find the forecasts
    # expired.
    shift = time.time() // MINUTE * MINUTE - (begin - WARM_UP_SECONDS)
    times, begin = whole.require_times() + shift, begin + shift
    whole.columns["return"][slice(*np.searchsorted(times - begin, COVERED_SECONDS))] *= 0.3
    with ExitStack() as stack:
        url = stack.enter_context(embedded_broker())
        client = stack.enter_context(connected(MqttConfig(url=url, protocol="3.1.1")))
        publisher, lines = Publisher(client), _listen(client, Commentary("corner", begin))
        silence = max(MAX_SILENCE_SECONDS / speed, 15)

        def agent(gateway: str, port: int = 0) -> Service:
            path = folder / f"{gateway}.toml"
            return start_agent(stack, path, url, config(gateway, silence), free_port(port))

        # Only the first face needs the model, so all else starts meanwhile.
        with training(write_csv(whole.before(split), folder / "simulated.csv"), LIMIT):
            watch, second, goaf = start_watch(stack, folder, url), agent(SECOND), agent(GOAF)
            faces = {FIRST: whole, SECOND: simulate(days, seed=1, start=start)}
            tube = {"mine/goaf": TUBES["goaf"].table()}
            for service in watch, second, goaf:
                service.wait_until_ready()
            for hour in range(GOAF_HOURS):
                _publish(publisher, tube, hour, begin + (hour - GOAF_HOURS) * HOUR)
        first = agent(FIRST, USUAL_PORT)
        first.wait_until_ready()
        for row in range(*np.searchsorted(times, [begin - WARM_UP_SECONDS, begin])):
            _publish(publisher, faces, row, float(times[row]))
        publisher.finish()
        _print(
            f"\nThe mine's page:  {watch.page}\n"
            f"The live page:    {first.page}, of the first face alone\n"
            f"The goaf's page:  {goaf.page}\n"
            f"The messages:     {url}, under firedamp/\n"
            f"The report:       {(folder / 'corner.html').as_uri()}\n\n"
            f"Playing a later simulated day at {speed:g} times real speed, from "
            f"{LEAD_IN_SECONDS / MINUTE:g} minutes before methane at the\nfirst face's upper "
            f"corner passes {LIMIT:g} %. Soon after, the return's head is covered.\n"
            "Ctrl-C stops it and removes its files.\n"
        )
        started = time.monotonic()
        for row in range(*np.searchsorted(times, [begin, begin + seconds * speed])):
            moment = float(times[row])
            _print_lines(lines, started + (moment - begin) / speed)
            for service in watch, first, second, goaf:
                service.check()
            _publish(publisher, faces, row, moment)
            if not (moment - begin) % HOUR:
                _publish(publisher, tube, GOAF_HOURS + int((moment - begin) / HOUR), moment)
        _print_lines(lines, time.monotonic() + 1)  # for the last forecast to come back


def first_rise(history: History) -> float:
    """When the corner first reaches the limit after an hour below it."""
    times = history.require_times()
    over = times[history.columns["corner"] >= LIMIT]
    return float(over[np.diff(over, prepend=times[0]) > HOUR][0])


def _listen(client: Client, commentary: Commentary) -> SimpleQueue[str]:
    """The lines that tell what the first agent publishes."""
    lines, prefix = SimpleQueue[str](), f"firedamp/{FIRST}/"

    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        topic, payload = message.topic.removeprefix(prefix), orjson.loads(message.payload)
        if line := commentary.line(topic, payload):
            lines.put(line)

    client.on_message = on_message
    client.subscribe([(prefix + topic, 1) for topic in ("forecast/#", "alarm/#")])
    return lines


def _print_lines(lines: SimpleQueue[str], until: float) -> None:
    with suppress(Empty):
        while True:
            _print(lines.get(timeout=max(until - time.monotonic(), 0)))


def _publish(publisher: Publisher, faces: dict[str, History], row: int, moment: float) -> None:
    for gateway, history in faces.items():
        for sensor, values in history.columns.items():
            if not isnan(value := float(values[row])):
                reading = orjson.dumps({"time": moment, "value": value})
                publisher.publish(f"{gateway}/{sensor}", reading)


def _print(text: str) -> None:
    print(text, flush=True)
