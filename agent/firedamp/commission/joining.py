"""Give the sensors of an existing config the topics on which `discover` heard them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from firedamp.commission.deliveries import outpaces
from firedamp.commission.listening import Delivery
from firedamp.commission.proposal import toml, toml_pairs
from firedamp.commission.survey import Candidate
from firedamp.config.names import SensorNames
from firedamp.config.settings import Settings, load_settings
from firedamp.errors import UserError, did_you_mean
from firedamp.text import counted, fold

_PLACE_KEYS = ("format", "value", "time", "message_time", "records", "where")
"""They say where a reading is in the old topic's payloads, so they go with that topic."""


@dataclass(frozen=True)
class ExistingConfig:
    text: str
    settings: Settings
    pairs: Mapping[str, str]
    """A sensor of the config -> the name under which it is heard, as the user has paired them."""


def read_existing(path: Path, pairs: Sequence[str]) -> ExistingConfig:
    """Each pair is `SENSOR=HEARD`."""
    settings = load_settings(path)
    names, paired = SensorNames(settings), {}
    for pair in pairs:
        name, _, heard = map(str.strip, pair.rpartition("="))
        if (sensor := names.sensor(name)) not in settings.sensors or not heard:
            hint = did_you_mean(name, settings.sensors)
            raise UserError(f"--as {pair!r} is not SENSOR=HEARD with a sensor of the config{hint}")
        paired[sensor] = heard
    return ExistingConfig(path.read_text(encoding="utf-8-sig"), settings, paired)


def match(
    existing: ExistingConfig, heard: Mapping[str, Candidate], working: Collection[str]
) -> dict[str, str]:
    """Sensor -> heard name: by the user's pairs, or where a sensor's name fits one alone.

    A sensor in `working` gets readings as it is. A head on another's topic would be watched
    against the wrong limits, so nothing is matched by likeness or by its values.
    """
    for sensor, name in existing.pairs.items():
        if name not in heard:
            hint = did_you_mean(name, heard)
            raise UserError(f"--as {sensor}={name}: nothing was heard under that name{hint}")
    known_as = {
        name: set(map(_plain, (name, *each.words, *each.keys["topic"].split("/"))))
        for name, each in heard.items()
    }
    fitting = {}
    for sensor, config in existing.settings.sensors.items():
        own = {_plain(sensor), _plain(config.column or sensor)} - {""}
        found = [name for name in heard if own & known_as[name]]
        if len(found) == 1 and sensor not in existing.pairs:
            fitting[sensor] = found[0]
    claimed = [*fitting.values(), *existing.pairs.values()]
    sure = {s: name for s, name in fitting.items() if claimed.count(name) == 1 and s not in working}
    return sure | dict(existing.pairs)


def _plain(name: str) -> str:
    """
    >>> _plain("Upper corner [%]"), _plain("upper_corner"), _plain("T.1") == _plain("T1")
    ('uppercorner', 'uppercorner', True)
    """
    return re.sub(r"[\W_]", "", fold(name))


def join(
    existing: ExistingConfig,
    given: Mapping[str, Any],
    heard: Mapping[str, Candidate],
    deliveries: Mapping[str, Delivery],
    working: Collection[str],
) -> tuple[str, str, list[str]]:
    """The config's text with the topics and the `given` keys in it, a summary, and details."""
    matched, document = match(existing, heard, working), tomlkit.parse(existing.text)
    tables: Any = document
    for key, value in given.items():
        if isinstance(value, dict) and key in tables:
            tables[key].update(value)
        else:
            tables[key] = value
    sections = {name.strip(): section for name, section in tables.get("sensors", {}).items()}
    sensors, lines = existing.settings.sensors, []
    for sensor, name in matched.items():
        for key in _PLACE_KEYS:
            sections[sensor].pop(key, None)
        sections[sensor].update(heard[name].keys)
        if own := sensors[sensor].timezone:  # which is surer than the mine's
            sections[sensor]["timezone"] = own
        lines.append(f"{toml(sensor)} is {name}: {deliveries[name].describe()}")
        if outpaces(sensors[sensor], deliveries[name]):
            sections[sensor].pop("max_silence", None)
            lines.append("  Its max_silence is left out, since it reports far more often.")
        for reason, keys in heard[name].hints.items():
            lines += [f"  {line}" for line in (reason, *toml_pairs(keys))]
    summary = f"Gave {len(matched)} of the config's {counted(len(sensors), 'sensor')} a topic."
    if unheard := [name for name in sensors if name not in (*matched, *working)]:
        summary += (
            f" NOT HEARD: {', '.join(map(toml, unheard))}. Pair each with --as SENSOR=HEARD; "
            "the head of the printed config lists what else was heard."
        )
    lines += [
        f"Also heard {name}: {', '.join(toml_pairs(each.keys))}: {deliveries[name].describe()}"
        for name, each in heard.items()
        if name not in matched.values() and unheard
    ]
    return tomlkit.dumps(document), summary, lines
