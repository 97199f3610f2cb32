"""A face's cards, as the gateway's own page has them, but made from its messages."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf

from firedamp.messages import Payload
from firedamp.service.web.ranking import excess, rank, worst
from firedamp.surface.logbook import Logbook, changed_at
from firedamp.surface.mine import Face
from firedamp.surface.subscriber import Gateway, Held, Message, seconds
from firedamp.units import TimedValue

HORIZONS_OF_PAST = 3
USUAL_HORIZON_SECONDS = 600.0


@lru_cache(maxsize=4096)
def in_order(name: str) -> str:
    """A key to sort names by, as people count.

    >>> sorted(["face-10", "Face-9"], key=in_order)
    ['Face-9', 'face-10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), name.casefold())


@dataclass(slots=True)
class _Sensor:
    alarms: dict[str, Held] = field(default_factory=dict)
    """By topic."""
    forecasts: list[Held] = field(default_factory=list)
    reading: Held | None = None


class Cards:
    """`silence` says why there is no news, where a message is no longer current."""

    def __init__(self, face: Face, logbook: Logbook, now: float, silence: str) -> None:
        self._gateway: Gateway = face.gateway
        self._logbook, self._now, self._silence = logbook, now, silence

    def all(self) -> list[Payload]:
        sensors: dict[str, _Sensor] = defaultdict(_Sensor)
        estimates = []
        for topic, held in self._gateway.held.items():
            if held.kind == "alarm":
                sensors[held.names[0]].alarms[topic] = held
            elif held.kind == "reading":
                sensors[held.names[0]].reading = held
            elif held.kind == "forecast":
                sensors[held.message["sensor"] or held.names[0]].forecasts.append(held)
            elif held.kind == "estimate":
                estimates.append(self._estimate(held))
        cards = [self._sensor(name, sensor) for name, sensor in sensors.items()] + estimates
        return sorted(cards, key=lambda card: (rank(card), in_order(card["label"] or card["name"])))

    def _sensor(self, name: str, sensor: _Sensor) -> Payload:
        reading = sensor.reading.message if sensor.reading else {}
        alarms = [held.message for held in sensor.alarms.values()]
        forecasts = [self._forecast(held) for held in sensor.forecasts]
        newest, current, now = self._newest(sensor)
        limits = [
            self._limit(topic, held, newest if current else None)
            for topic, held in sensor.alarms.items()
        ]
        limits.sort(key=lambda limit: (limit["low"], limit["threshold"] or 0))
        exceeded = [limit for limit in limits if limit["state"] == "exceeded"]
        if limits:
            trouble = next((limit["reason"] for limit in limits if limit["doubted"]), None)
        else:
            heard = sensor.reading and self._gateway.is_current(sensor.reading, self._now)
            trouble = None if current else (heard and reading["reason"]) or self._silence
        foreseen = {chance["name"] for each in forecasts for chance in each["chances"]}
        if not trouble and foreseen - {None, *(limit["name"] for limit in limits)}:
            trouble = "no news of a limit"
        problem = next((_problem(alarm) for alarm in alarms if alarm["reason"]), None)
        problem = None if trouble == self._silence else problem
        named = [reading, *alarms, *(held.message for held in sensor.forecasts)]
        out_of_range = reading.get("reason") == "out of range"
        past = [
            round(excess(limit["threshold"], limit["low"], newest.value), 2)
            for limit in exceeded
            if newest and limit["threshold"] is not None
        ]
        if out_of_range and max(past, default=-1) < 0:  # on the safe side it is a fault code
            newest = None
        return {
            "kind": "sensor",
            "name": name,
            "label": next((each["label"] for each in named if each.get("label")), None),
            "unit": next((each["unit"] for each in named if each.get("unit")), None),
            "state": worst([*(limit["state"] for limit in limits), *["unknown"] * bool(trouble)]),
            "value": newest.value if newest and current and not trouble else None,
            "newest": newest and {**newest._asdict(), "out_of_range": out_of_range},
            "was_warning": any(each["said"] == "warning" != each["state"] for each in limits),
            "excess": max(past, default=0),
            "trouble": trouble,
            "problem": problem,
            "needs_setting": any(
                p and p["key"] for p in (problem, *(f["problem"] for f in forecasts))
            ),
            "maintenance": any(each.get("maintenance") for each in alarms or [reading]),
            "test_gas": bool(exceeded) and all(limit["maintenance"] for limit in exceeded),
            "now": now,
            "limits": limits,
            "forecasts": forecasts,
        }

    def _newest(self, sensor: _Sensor) -> tuple[TimedValue | None, bool, float]:
        """The newest value in any message, whether it is current, and the sensor's own present."""
        gateway, now = self._gateway, self._now
        newest, current, arrived, presents = None, False, -inf, []
        sources = [(held, "origin", "last") for held in sensor.forecasts]
        sources += [(sensor.reading, "time", "value")] if sensor.reading else []
        for held, time, value in sources:
            if not held.message[time] or held.message[value] is None:
                continue
            found = TimedValue(seconds(held.message[time]), held.message[value])
            sound = gateway.state(held, now) == "ok"
            if not (held.retained or held.message["reason"]):
                presents.append((sound, found.time + now - held.arrived))
            # A forecast's last value serves only where the gateway sends no readings.
            if held is sensor.reading or not (sensor.reading or (newest and newest > found)):
                newest, current, arrived = found, sound, held.arrived
        _, present = max(presents, default=(False, now + gateway.ahead_seconds))
        for held in sensor.alarms.values():  # a change does not wait for the next reading
            if held.message["value"] is not None and held.message["state"] != "unknown":
                found = TimedValue(changed_at(held), held.message["value"])
                if not newest or (found.time > newest.time and held.changed >= arrived):
                    newest = found
        return newest, current, max(present, newest.time) if newest else present

    def _limit(self, topic: str, held: Held, newest: TimedValue | None) -> Payload:
        message, gateway = held.message, self._gateway
        state, current = gateway.state(held, self._now), gateway.is_current(held, self._now)
        reason = message["reason"] if current else self._silence
        threshold, low = message["threshold"], message["side"] == "low"
        # Readings and alarms go up by two connections, of which either may lag.
        judged = state == "clear" and newest and threshold is not None
        if judged and newest and excess(threshold, low, newest.value) >= 0:
            state, reason = "unknown", "past the limit, and no alarm yet"
        if state == "unknown":
            reason = reason or "no reason given"
        time, forecast = changed_at(held), message["forecast"]
        after = (
            forecast
            and forecast["origin"]
            and (forecast["earliest_seconds"] or forecast["seconds"])
        )
        return {
            "name": held.names[1],
            "id": message["id"],
            "threshold": threshold,
            "low": low,
            "state": state,
            "said": message["state"],
            "reason": reason,
            # The reason of a hold is no doubt of the sensor.
            "doubted": bool(reason) and (state == "unknown" or not (current and message["held"])),
            "since": seconds(message["since"]) if message["since"] else time,
            "why": message["why"],
            "action": message["action"],
            "expected": seconds(forecast["origin"]) + after if after else None,
            "maintenance": message["maintenance"],
            "late": {"time": time, "value": message["value"]} if message["late"] else None,
            "held": message["held"],
            "crossings": message["crossings"] or 0,
            "acknowledged": self._logbook.answer_to(topic, message["id"]),
        }

    def _status(self, held: Held) -> tuple[str, Payload | None]:
        status = self._gateway.state(held, self._now)
        if status == "unknown":
            return "no_data", {"reason": self._silence, "detail": None, "key": None}
        return status, _problem(held.message)

    def _forecast(self, held: Held) -> Payload:
        message, (status, problem) = held.message, self._status(held)
        horizon = message["horizon_seconds"] or USUAL_HORIZON_SECONDS
        keys = "model", "step_seconds", "last", "mean", "lower", "upper", "coverage"
        return {key: message[key] for key in keys} | {
            "name": held.names[0],
            "status": status,
            "problem": problem,
            "origin": message["origin"] and seconds(message["origin"]),
            "horizon_seconds": horizon,
            "window_seconds": HORIZONS_OF_PAST * horizon,
            "chances": message["limits"] if status == "ok" else (),
            "missing_inputs": message["missing_inputs"],
        }

    def _estimate(self, held: Held) -> Payload:
        message, (status, problem) = held.message, self._status(held)
        sound, reason = status == "ok", problem and problem["reason"]
        keys = "unit", "lower", "upper", "coverage", "extrapolating", "missing_inputs"
        return {key: message[key] for key in keys} | {
            "kind": "estimate",
            "name": held.names[0],
            "label": None,
            "state": "unlimited" if sound else "unknown",
            "value": message["value"] if sound else None,
            "trouble": None if sound else reason or status.replace("_", " "),
            "problem": problem,
            "needs_setting": bool(problem and problem["key"]),
            "test_gas": False,
            "was_warning": False,
            "excess": 0,
            "limits": (),
            "forecasts": (),
        }


def _problem(message: Message) -> Payload | None:
    return {key: message[key] for key in ("reason", "detail", "key")} if message["reason"] else None
