"""Read the config file, let `FIREDAMP_*` variables override it, and explain its mistakes."""

import logging
import tomllib
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from firedamp.config import Face, environment, pasted
from firedamp.config.section import ConfigPath, Name, Zone, must
from firedamp.config.service import HttpConfig, MqttConfig, StoreConfig
from firedamp.errors import UserError, did_you_mean
from firedamp.messages import topic_of
from firedamp.text import printable

MAX_CONFIG_BYTES = 8 * 2**20
log = logging.getLogger(__name__)


class Settings(Face):
    gateway: Annotated[
        Name,
        must(
            lambda name: topic_of(name) == name,
            "it is one level of a topic, so it cannot hold / + # or %",
        ),
    ] = "gateway"
    timezone: Zone | None = None
    """The mine's zone, for everything that people read. Messages stay in UTC."""
    state_dir: ConfigPath = Field(Path("state"), validate_default=True)
    mqtt: MqttConfig = MqttConfig()
    http: HttpConfig = HttpConfig()
    store: StoreConfig = StoreConfig()

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, table: dict[str, Any]) -> dict[str, Any]:
        return environment.overridden(table, cls)

    @property
    def topic_prefix(self) -> str:
        return f"firedamp/{self.gateway}/"


def load_settings(path: Path) -> Settings:
    """Raises a `UserError` that lists every mistake in the file."""
    return parse_settings(read_toml(path), path)


def parse_settings(table: dict[str, Any], path: Path) -> Settings:
    """As `load_settings`, for a table that was read from `path`."""
    try:
        settings = Settings.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise explain(error, Settings, path) from None
    # A failed copy leaves such a file, and a reload of it would end every alarm.
    if not table and not settings.sensors:
        raise UserError(f"{path}: it is empty; `firedamp discover` prints a config to start from")
    return settings


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(f"{path}: larger than {MAX_CONFIG_BYTES >> 20} MB, so no config")
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
        for sentence in pasted.in_strings(table):
            log.warning("%s: %s", path, printable(sentence))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = [f"{path}: not valid TOML: {error}", pasted.at_syntax_error(text, str(error))]
        raise UserError("; ".join(filter(None, problem))) from None
    return table


def explain(error: ValidationError, schema: type[BaseModel], source: object) -> UserError:
    """Each of pydantic's findings as `source: key: what is wrong`."""

    def problem(detail: ErrorDetails) -> str:
        *parents, last = [str(part) for part in detail["loc"]] or [""]
        text = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            text = "unknown key" + did_you_mean(last, _keys_at(schema, parents))
        elif detail["type"] == "missing":
            text = "missing"
        return ": ".join(filter(None, [str(source), ".".join([*parents, last]), text]))

    return UserError(*map(problem, error.errors()))


def _keys_at(kind: Any, location: list[str]) -> list[str]:
    for part in location:
        fields = getattr(kind, "model_fields", {})
        kind = fields[part].annotation if part in fields else (get_args(kind) or [None])[-1]
    return list(getattr(kind, "model_fields", ()))
