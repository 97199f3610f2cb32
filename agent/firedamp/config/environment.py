"""Let `FIREDAMP_*` variables override a config's keys, as `FIREDAMP_MQTT__URL` does `mqtt.url`."""

import os
from collections.abc import Mapping
from typing import Any

from firedamp.errors import UserError

PREFIX = "FIREDAMP_"
PASSWORD_KEYS = ("password", "password_file")


def overridden(table: dict[str, Any], schema: Any) -> dict[str, Any]:
    """A password from the environment overrides the file's, under either key."""
    keys = tuple(PREFIX + key.upper() for key in schema.model_fields)
    if not any(name.upper().startswith(keys) for name in os.environ):
        return table
    # Imported only where it has work, since it holds 5 MB of a gateway's memory.
    from pydantic_settings import EnvSettingsSource, SettingsError

    source = EnvSettingsSource(
        schema, case_sensitive=False, env_prefix=PREFIX, env_nested_delimiter="__"
    )
    try:
        variables = source()
    except SettingsError as error:
        raise UserError(f"a {PREFIX} variable in the environment: {error}") from None
    match variables, table:
        case {"mqtt": dict(given)}, {"mqtt": dict(mqtt)} if any(map(given.get, PASSWORD_KEYS)):
            rest = {key: value for key, value in mqtt.items() if key not in PASSWORD_KEYS}
            table = table | {"mqtt": rest}
    return merged(table, variables)


def merged(table: dict[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """The values of `over` win, also within the tables that both have."""
    return table | {
        key: merged(table[key], value)
        if isinstance(value, dict) and isinstance(table.get(key), dict)
        else value
        for key, value in over.items()
    }
