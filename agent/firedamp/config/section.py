"""What all sections share: unknown keys are errors, and a few kinds of value."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints

from firedamp.units import parse_duration


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        hide_input_in_errors=True,  # the input may hold a password
        defer_build=True,
    )


def must(holds: Callable[[Any], object], otherwise: str = "") -> AfterValidator:
    """A rule for one key's value, and what to tell whoever breaks it, unless it says so itself."""

    def check(value: object) -> object:
        if not holds(value):
            raise ValueError(otherwise)
        return value

    return AfterValidator(check)


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Warsaw or UTC") from None
    return name


Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Seconds, written as `30s`, `10m`, `2h` or `1d`."""
ConfigPath = Annotated[Path, AfterValidator(lambda path, info: Path(info.context or "", path))]
"""Relative to the config's folder, which is the validation's context."""
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Sentence = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Zone = Annotated[str, AfterValidator(_known_zone)]
