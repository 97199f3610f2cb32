"""Candidate sensors as a commented config. Whatever a topic or payload said stays text in it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from firedamp.commission.listening import Delivery
from firedamp.commission.survey import Candidate
from firedamp.commission.vocabulary import names_gas
from firedamp.text import printable
from firedamp.units import format_duration

_STEPS_SECONDS = (30, 60, 120, 300, 600, 1800, 3600)
_HORIZON_SECONDS = 600
_MAX_NAME = 60
_ADVICE = """\
# Delete the sensors that you do not need. No alarm is raised until a sensor has limits, which
# depend on its unit and on your mine's rules. For methane in %, they may be:
#
#   unit = "%"
#   range = [0, 4]
#   limits = { alarm = 1.0, cut = { at = 1.5, clear_below = 1.0 } }
#
# Then try this file with: firedamp check --config FILE --listen 60"""
_FORECAST_ADVICE = """\
# To forecast a sensor, write [forecasts.NAME] and under it sensor = "NAME".
# A forecast learns online until it is given a trained model = "FILE".\
"""


def measures_gas(candidate: Candidate) -> bool:
    return names_gas(candidate.words[-1])


def name_all(candidates: Sequence[Candidate]) -> dict[str, Candidate]:
    """Each under the last two of its words, or as many more as tell it from the others."""
    words = [_name_words(each.words) for each in candidates]
    names = ["_".join(each[-2:]) for each in words]
    for count in range(3, 9):
        uses = Counter(names)
        names = [
            "_".join(each[-count:]) if uses[name] > 1 else name
            for name, each in zip(names, words, strict=True)
        ]
    named: dict[str, Candidate] = {}
    uses = Counter()
    for name, candidate in zip(names, candidates, strict=True):
        stem = name[-_MAX_NAME:] or "sensor"
        uses[stem] += 1
        named[f"{stem}-{uses[stem]}" if stem in named else stem] = candidate  # no stem has a dash
    return named


def propose(
    head: Mapping[str, Any],
    mqtt: Mapping[str, Any],
    sensors: Mapping[str, Candidate],
    deliveries: Mapping[str, Delivery],
    notes: Sequence[str],
) -> str:
    lines = [
        *map(toml_comment, notes),
        "#",
        _ADVICE,
        "",
        *toml_pairs(head),
        "",
        "[mqtt]",
        *toml_pairs(mqtt),
    ]
    if "username" in mqtt and "password_file" not in mqtt:
        lines.append("# Give its password in FIREDAMP_MQTT__PASSWORD, or name a password_file.")
    for name, sensor in sensors.items():
        lines += ["", f"[sensors.{toml_key(name)}]", toml_comment(deliveries[name].describe())]
        lines += toml_pairs(sensor.keys)
        for reason, keys in sensor.hints.items():
            lines += map(toml_comment, [reason, *toml_pairs(keys)])
    lines += ["", _FORECAST_ADVICE]
    for name, sensor in sensors.items():
        if measures_gas(sensor):
            lines += [*_forecast(name, deliveries[name]), ""]
    return "\n".join(lines).rstrip() + "\n"


def toml(value: Any) -> str:
    r"""A value on one line, with no character that could control a terminal.

    >>> print(toml({"a.b": ['say "瓦斯"\n', True, 2]}))
    { "a.b" = ["say \"瓦斯\"\n", true, 2] }
    """
    if isinstance(value, dict):  # tomlkit would leave out the spaces that the docs' examples have
        return f"{{ {', '.join(toml_pairs(value))} }}"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True).as_string()  # a path such as values["T.1"]
    return printable(tomlkit.item(value).as_string())


def _forecast(name: str, delivery: Delivery) -> list[str]:
    period = delivery.period_seconds or 0
    step = next((each for each in _STEPS_SECONDS if each >= 0.9 * period), _STEPS_SECONDS[-1])
    horizon = max(_HORIZON_SECONDS, 5 * step)
    keys = {"sensor": name, "step": format_duration(step), "horizon": format_duration(horizon)}
    return [f"[forecasts.{toml_key(name)}]", *toml_pairs(keys)]


def _name_words(words: Sequence[str]) -> list[str]:
    """A number tells little by itself, so it joins the word before it.

    >>> _name_words(["Face 7", "", "head", "3", "CH4 (%)"])
    ['face_7', 'head_3', 'ch4']
    """
    slugs = [re.sub(r"[\W_]+", "_", word.lower()).strip("_") for word in words]
    return re.sub(r" +(?=\d+\b)", "_", " ".join(slugs).strip()).split()


def toml_pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{toml_key(key)} = {toml(value)}" for key, value in table.items()]


def toml_key(name: str) -> str:
    return printable(tomlkit.key(name).as_string())


def toml_comment(text: str) -> str:
    return f"# {printable(text)}"
