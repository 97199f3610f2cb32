"""One sensor's raw value and flags as a reading, whichever format carried them."""

import re
from collections.abc import Hashable
from math import isfinite, nan

from firedamp.alarms.plausible import plausible_values
from firedamp.config import SensorConfig
from firedamp.config.payload import REGISTER_BITS
from firedamp.decode.format import ABSENT, Arrival, Reason
from firedamp.decode.quality import NOT_GOOD, UNCERTAIN
from firedamp.decode.timestamps import AT_ARRIVAL, UNDATABLE, RelativeTime, TimestampParser
from firedamp.events import Reading, Rejection
from firedamp.text import printable

_DECIMAL = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
_MAX_TEXT = 400
_MAX_QUOTED = 40


def parse_number(text: str) -> float:
    """NaN unless it is one number. A comma is a decimal mark.

    >>> parse_number(" 0,42"), parse_number("1_000"), parse_number("1,234.5")
    (0.42, nan, nan)
    """
    text = text.strip()
    if len(text) > _MAX_TEXT or not _DECIMAL.fullmatch(text):
        return nan
    return float(text.replace(",", "."))


def code_of(value: object, any_case: bool = True) -> Hashable:
    """A flag or an id, in a form that is equal however a device or a person has spelled it.

    >>> code_of("3") == code_of(3.0), code_of("Good") == code_of("GOOD"), code_of("03") == 3
    (True, True, False)
    """
    if type(value) is str:
        text = value.strip().casefold() if any_case else value.strip()
        if _WHOLE.fullmatch(text):
            return int(text)
        return {"true": True, "false": False}.get(text, text)
    return value if isinstance(value, int | float) else None


def quoted(sent: object) -> str | None:
    r"""What a sensor sent, as one short printable line.

    >>> quoted(None), quoted(-127.0), quoted("Err\n7"), quoted({"raw": 1}), len(quoted("x" * 99))
    ('null', '-127', 'Err\\n7', 'an object', 40)
    """
    match sent:
        case None:
            text = "null"
        case int() | float():
            text = str(sent).lower().removesuffix(".0")
        case str():
            text = sent or '""'
        case bytes():
            text = sent[: 4 * _MAX_QUOTED + 1].decode(errors="replace")
        case list():
            text = "a list"
        case dict():
            text = "an object"
        case _:
            return None
    text = printable(text[: _MAX_QUOTED + 1])
    return text if len(text) <= _MAX_QUOTED else text[: _MAX_QUOTED - 1] + "…"


class Converter:
    """Applies a sensor's config: quality, fault codes, sign, scale and offset, in that order."""

    def __init__(self, name: str, config: SensorConfig) -> None:
        self.name, self.config = name, config
        self._timestamps = TimestampParser(config)
        # A gateway may write its own time in another way than the device writes the value's.
        self._message_timestamps = [
            TimestampParser(config.model_copy(update={"time_format": spelling}))
            for spelling in ("auto", *[config.time_format] * ("%" in config.time_format))
        ]
        self._good = frozenset(map(code_of, config.good))
        self._calibrating = frozenset(map(code_of, config.calibrating))
        self._states = {code_of(word): number for word, number in config.states.items()}
        self._fault_values = set(config.fault_values)
        self._signed_bits: int | None = config.signed_bits
        if config.registers and config.registers.startswith("int"):
            self._signed_bits = REGISTER_BITS[config.registers]
        self._converts = bool(self._signed_bits or config.scale != 1 or config.offset)

    def read(
        self,
        raw: object,
        stamp: object,
        arrival: Arrival,
        quality: object = ABSENT,
        calibration: object = ABSENT,
        current: bool = True,
        message_stamp: object = None,
        suspect: bool = False,
    ) -> None:
        """A value that is not `current` is history, whose faults are no fault now."""
        now, wall, stored, _, found = arrival
        calibrating = code_of(calibration) in self._calibrating
        # One status code often says both, and then "calibrating" is the better word for it.
        bad = not (calibrating or self.measures(quality))
        if raw is ABSENT and not bad:
            return
        time = self._timestamps.read(stamp, now, wall)
        number = self._number(raw)
        value = self.convert(number) if self._converts else number
        flaw = self._flaw(raw, number, value)
        if not flaw and (not bad or self._may_raise(value, str(quality))):
            date, age, history, suspect = None, 0.0, not current, suspect or bad
            if time == UNDATABLE:
                # Its value can still raise an alarm. As undated history, it cannot clear one.
                self._reject_at(Reason.UNREADABLE_TIME, time, arrival, False, stamp)
                stored = history = True
            elif time < AT_ARRIVAL:
                if type(stamp) is not RelativeTime:
                    date = time
                    if message_stamp not in (None, stamp):
                        age = self._age(time, message_stamp, arrival)
                elif not stored:  # it counts from the sending, which storage hides
                    date, age = time, float(stamp)
            reading = Reading(
                now, wall, self.name, value, date, stored, calibrating, age, history, suspect
            )
            found.append((time, reading))
        if bad:
            self._reject_at(Reason.BAD_QUALITY, time, arrival, current, quality)
        elif flaw:
            self._reject_at(flaw, time, arrival, current, raw)

    def measures(self, quality: object, calibration: object = ABSENT) -> bool:
        """Whether a value that comes with these flags is a measurement."""
        good = quality is ABSENT or code_of(quality) in self._good
        return good and code_of(calibration) not in self._calibrating

    def reject(
        self,
        reason: Reason,
        arrival: Arrival,
        stamp: object = None,
        fault: bool = True,
        sent: object = ABSENT,
    ) -> None:
        time = self._timestamps.read(stamp, arrival.now, arrival.wall)
        self._reject_at(reason, time, arrival, fault, sent)

    def _reject_at(
        self, reason: Reason, time: float, arrival: Arrival, fault: bool, sent: object
    ) -> None:
        now, wall, _, _, found = arrival
        date = time if time < AT_ARRIVAL else None
        event = Rejection(now, wall, self.name, reason.value, fault, sent=quoted(sent), time=date)
        found.append((time, event))

    def _flaw(self, raw: object, number: float, value: float) -> Reason | None:
        if self._fault_values and self._fault_values & {number, self._signed(number)}:
            return Reason.FAULT_CODE
        if not isfinite(value):
            return Reason.NOT_A_NUMBER
        unclear = type(raw) is str and self._comma_decides(raw, value)
        return Reason.UNCLEAR_COMMA if unclear else None

    def _may_raise(self, value: float, quality: str) -> bool:
        """Whether a value is past a limit, and its quality leaves open that it is true.

        A flag that the config does not name may mean anything, even that the air is bad. So it
        rules out only the zero that a failed device sends in place of a value.
        """
        ruled_out = self.config.quality or (value == 0 and NOT_GOOD.search(quality))
        return bool(self._reached(value) and (UNCERTAIN.search(quality) or not ruled_out))

    def limits_reached(self, raw: object) -> set[str]:
        return self._reached(self.convert(self._number(raw)))

    def _reached(self, value: float) -> set[str]:
        high = {name for name, limit in self.config.limits.items() if value >= limit.at}
        return high | {name for name, limit in self.config.low_limits.items() if value <= limit.at}

    def _age(self, time: float, message_stamp: object, arrival: Arrival) -> float:
        for timestamps in self._message_timestamps:
            if (sent := timestamps.read(message_stamp, arrival.now, arrival.wall)) < AT_ARRIVAL:
                # If just one of the two lacks a zone, their difference may be that zone's offset.
                alike = timestamps.assumes_utc == self._timestamps.assumes_utc
                return max(sent - time, 0.0) if alike or self.config.message_time else 0.0
        return 0.0

    def _number(self, raw: object) -> float:
        if self._states and (code := code_of(raw)) in self._states:
            return self._states[code]
        if isinstance(raw, str):
            text = self._without_unit(raw)
            grouped = self.config.decimal == "point" and _GROUPED.fullmatch(text)
            return parse_number(text.replace(",", "") if grouped else text)
        if raw is False and self.config.unit and self.config.limits:
            return nan  # from a gas sensor, that is a failed read rather than clean air
        return float(raw) if isinstance(raw, int | float) else nan

    def _without_unit(self, text: str) -> str:
        return text.rstrip().removesuffix(self.config.unit or "").strip()

    def _comma_decides(self, raw: str, value: float) -> bool:
        """Whether a comma that grouped thousands would turn a safe value into a plausible alarm."""
        config, text = self.config, self._without_unit(raw)
        if config.decimal or not _GROUPED.fullmatch(text):
            return False
        grouped = self.convert(parse_number(text.replace(",", "")))
        reached = self._reached(value)
        hidden = self._reached(grouped) - reached and reached.isdisjoint(config.limits)
        return bool(hidden) and grouped in plausible_values(config)

    def _signed(self, number: float) -> float:
        bits = self._signed_bits
        return number - (1 << bits) if bits and 1 << (bits - 1) <= number < 1 << bits else number

    def convert(self, number: float) -> float:
        return self.config.scaled(self._signed(number))
