"""The options of a command that is given its broker, and has no config."""

import argparse
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firedamp.config.service import MqttConfig
from firedamp.config.settings import Settings, explain

_FILES = ("password_file", "ca_file", "cert_file", "key_file")


def add_broker_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--url", required=True, help="the broker, as mqtt://HOST:1883 or mqtts://HOST:8883")
    add("--username", help="its password comes from FIREDAMP_MQTT__PASSWORD or --password-file")
    for key in _FILES:
        add(f"--{key.replace('_', '-')}", type=Path, metavar="FILE", help=f"as mqtt.{key}")


def mqtt_table(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options as a config's `[mqtt]`."""
    mqtt = {"url": arguments.url, "username": arguments.username}
    mqtt |= {key: str(path.absolute()) for key in _FILES if (path := getattr(arguments, key))}
    return {key: value for key, value in mqtt.items() if value is not None}


def broker_config(mqtt: dict[str, Any], **head: Any) -> MqttConfig:
    """As a config with these keys gives it, with a login from the environment, but at `--url`."""
    try:
        url = MqttConfig(url=mqtt["url"]).url
        return Settings.model_validate(head | {"mqtt": mqtt}).mqtt.model_copy(update={"url": url})
    except ValidationError as error:
        raise explain(error, Settings, "") from None
