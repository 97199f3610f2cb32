"""Where a sensor's readings arrive, and how its payloads are read."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from firedamp.config.paths import split_path
from firedamp.config.section import Section, Zone, must
from firedamp.errors import did_you_mean

FORMATS = {
    # Each is imported only when a sensor uses it.
    "json": "firedamp.decode.json_format:JsonFormat",
    "senml": "firedamp.decode.senml:SenmlFormat",
    "opcua": "firedamp.decode.opcua:OpcUaFormat",
    "influx": "firedamp.decode.influx:InfluxFormat",
    "sparkplug": "firedamp.decode.sparkplug:SparkplugFormat",
}
NAMED_FORMATS = ("senml", "opcua", "sparkplug")
"""In these, `value` is a name and not a path, and the format says where the times are."""
REGISTER_BITS = {"int16": 16, "uint16": 16, "int32": 32, "uint32": 32, "float32": 32}
SPARKPLUG_PREFIX = "spBv1.0/"
EPOCH_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
MAX_TOPIC_BYTES = 1024
MAX_TOPIC_LEVELS = 64

Code: TypeAlias = str | bool | int | float


def check_topic(topic: str) -> str:
    """Raises a `ValueError` unless a broker would take it as a subscription."""
    levels = topic.split("/")
    if not topic or len(topic.encode()) > MAX_TOPIC_BYTES or len(levels) > MAX_TOPIC_LEVELS:
        raise ValueError(
            f"a topic has 1 to {MAX_TOPIC_BYTES} bytes, in at most {MAX_TOPIC_LEVELS} levels"
        )
    if any(each < " " or "\x7f" <= each <= "\x9f" for each in topic):
        raise ValueError("a topic cannot hold control characters; between its levels, write /")
    if "#" in levels[:-1] or any(len(each) > 1 and {"+", "#"} & set(each) for each in levels):
        raise ValueError("+ stands for one whole level and # for all the rest, as in mine/+/gas/#")
    if levels[0] == "$share":
        raise ValueError("a shared subscription would give this agent only some of the readings")
    return topic


def _format_of(name: str | None, topic: str) -> str:
    return name or ("sparkplug" if topic.startswith(SPARKPLUG_PREFIX) else "json")


def _known_format(name: str) -> str:
    if name.lower() not in FORMATS:
        raise ValueError(f"the formats are {', '.join(FORMATS)}{did_you_mean(name, FORMATS)}")
    return name.lower()


def _known_time_format(text: str) -> str:
    if text.lower() in ("auto", "arrival", *EPOCH_UNITS):
        return text.lower()
    sample = datetime(2026, 3, 14, tzinfo=UTC)
    try:
        if datetime.strptime(sample.strftime(text), text).date() == sample.date():  # noqa: DTZ007
            return text
    except Exception:  # strptime lets its regular expression's errors out
        pass
    raise ValueError('write auto, arrival, s, ms, us, ns, or a pattern like "%d.%m.%Y %H:%M:%S"')


_Listed = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class PayloadConfig(Section):
    topic: Annotated[str, AfterValidator(check_topic)]
    format: Annotated[str, AfterValidator(_known_format)] | None = None
    value: str | None = None
    """A path in JSON, and a name in `NAMED_FORMATS`. In Sparkplug, so are the two flags."""
    time: str | None = None
    message_time: str | None = None
    """Where the message dates itself. By that, a value with a time of its own has a known age."""
    time_format: Annotated[str, AfterValidator(_known_time_format)] = "auto"
    timezone: Zone | None = None
    records: str | None = None
    where: dict[str, Code] = {}
    quality: str | None = None
    good: Annotated[tuple[Code, ...], _Listed] = ()
    calibration: str | None = None
    calibrating: Annotated[tuple[Code, ...], _Listed] = (True, "true", "on", "yes")
    decimal: Literal["point", "comma"] | None = None
    """Settles whether 1,234 is above a thousand or below two."""
    states: dict[str, float] = {}
    """Words that stand for numbers, such as a switch's ON and OFF."""
    registers: Literal["int16", "uint16", "int32", "uint32", "float32"] | None = None
    word_order: Literal["high_first", "low_first"] = "high_first"
    signed_bits: Literal[8, 16, 32] | None = None
    scale: Annotated[float, must(bool, "0 would turn every reading into the same value")] = 1.0
    offset: float = 0.0
    fault_values: Annotated[tuple[float, ...], _Listed] = ()
    rebirth: bool = False
    """The agent may ask this sensor's Sparkplug node to announce itself again."""

    @property
    def format_name(self) -> str:
        return _format_of(self.format, self.topic)

    def scaled(self, number: float) -> float:
        # Unrounded, 3 * 0.3 is 0.8999999999999999 and would not reach a limit of 0.9.
        return float(f"{number * self.scale + self.offset:.14g}")

    @field_validator("value", "time", "message_time", "records", "where", "quality", "calibration")
    @classmethod
    def _paths(cls, given: str | dict[str, Code] | None, info: ValidationInfo) -> object:
        kind = _format_of(info.data.get("format"), info.data.get("topic", ""))
        if kind != "sparkplug" and not (kind in NAMED_FORMATS and info.field_name == "value"):
            for path in [given] if isinstance(given, str) else given or ():
                split_path(path)
        return given

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if bool(self.quality) != bool(self.good):
            raise ValueError('quality and good go together, as in quality = "state", good = [0]')
        if (
            not self.calibration
            and self.calibrating != PayloadConfig.model_fields["calibrating"].default
        ):
            raise ValueError('calibrating lists the values of a flag: add calibration = "FLAG"')
        if self.word_order != "high_first" and REGISTER_BITS.get(self.registers or "") != 32:
            raise ValueError('word_order is for a value in two registers, as registers = "float32"')
        if self.registers and self.signed_bits:
            raise ValueError("registers already says whether it is signed; remove signed_bits")
        if self.format_name in NAMED_FORMATS:
            self._refuse("time", "message_time", "records", "registers")
        if self.format_name == "sparkplug":
            self._check_sparkplug()
        elif self.rebirth:
            raise ValueError(f"rebirth is for Sparkplug, whose topics start {SPARKPLUG_PREFIX}")
        return self

    def _check_sparkplug(self) -> None:
        levels = self.topic.split("/")
        shortest = 2 if levels[-1] == "#" else 4
        sound = self.topic.startswith(SPARKPLUG_PREFIX) and shortest <= len(levels) <= 5
        if sound and levels[-1] != "#" and levels[2] != "+":
            who = "N" if len(levels) == 4 else "D"
            sound = levels[2] in (f"{who}DATA", f"{who}BIRTH")
        if not sound:
            raise ValueError(
                "a Sparkplug topic is spBv1.0/GROUP/NDATA/NODE or spBv1.0/GROUP/DDATA/NODE/DEVICE"
            )
        if not self.value:
            raise ValueError('name the Sparkplug metric, as in value = "Gas/CH4"')
        self._refuse("where")

    def _refuse(self, *keys: str) -> None:
        if unused := [key for key in keys if getattr(self, key)]:
            raise ValueError(f"{self.format_name} has no use for {' or '.join(unused)}; remove it")
