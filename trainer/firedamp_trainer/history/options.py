"""The options that settle what a file leaves open, shared by every command that reads DATA."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    """How to read a history. Whatever is left out is taken from the file."""

    time: str | None = None
    time_unit: str | None = None
    timezone: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    sensor_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    good: tuple[str, ...] = ()
    exclude: tuple[Path, ...] = ()
    on_change: tuple[str, ...] = ()

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value not in (None, ())}


class Earlier(NamedTuple):
    """How the history of an earlier model was read, and the columns that the model took from it."""

    options: ReadOptions = ReadOptions()
    columns: frozenset[str] = frozenset()
