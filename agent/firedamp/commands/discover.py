"""`firedamp discover`: listen to a broker, then print a config to start from."""

import argparse
import sys
from pathlib import Path

from firedamp.commands.arguments import seconds_argument
from firedamp.commands.broker import add_broker_options, broker_config, mqtt_table
from firedamp.commission.discovery import Discovery
from firedamp.commission.joining import read_existing
from firedamp.commission.listening import Subscriber
from firedamp.config.payload import check_topic
from firedamp.decode.topics import disjoint
from firedamp.errors import UserError
from firedamp.service.mqtt.connection import connected
from firedamp.units import rough_duration


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_broker_options(parser)
    add("--seconds", type=seconds_argument, default=30.0, help="how long to listen (default 30)")
    add("--topic", action="append", help="listen only to this filter; may be repeated (default #)")
    add("--gateway", help="this gateway's name in the config")
    add("--config", type=Path, metavar="FILE", help="print this config, with its sensors' topics")
    add(
        "--as",
        dest="pairs",
        action="append",
        default=[],
        metavar="SENSOR=HEARD",
        help="pair a sensor of --config with one that is heard by another name; may be repeated",
    )
    add("--rebirth", action="store_true", help="ask Sparkplug nodes to announce their metrics")


def run(arguments: argparse.Namespace) -> int:
    if arguments.pairs and not arguments.config:
        raise UserError("--as pairs the sensors of a config: name it with --config")
    existing = read_existing(arguments.config, arguments.pairs) if arguments.config else None
    named = {} if arguments.gateway is None else {"gateway": arguments.gateway}
    head = {"gateway": "gateway", "state_dir": "state"} | named
    mqtt = mqtt_table(arguments)
    config, discovery = broker_config(mqtt, **head), Discovery()
    try:
        filters = disjoint(map(check_topic, arguments.topic or ["#"]))
    except ValueError as error:
        raise UserError(f"--topic: {error}") from None
    with connected(config) as client:
        subscriber = Subscriber(client)
        if refused := subscriber.subscribe(filters):
            raise UserError(f"the broker refuses a subscription to {refused[0]}: narrow --topic")
        for received in subscriber.listen(arguments.seconds):
            for request in discovery.hear(received):
                if arguments.rebirth:
                    client.publish(*request)
    listened = rough_duration(subscriber.seconds)
    notes = [f"Written by firedamp discover, which listened for {listened}."]
    if subscriber.lost:
        notes.append("The broker hung up early.")
    if existing:
        text = discovery.joined(existing, named | {"mqtt": mqtt}, notes)
    else:
        text = discovery.config(head, mqtt, notes)
    sys.stdout.buffer.write(text.encode())
    print(discovery.summary, file=sys.stderr)
    return 0
