"""A face's cards, filled from its messages as far as a subscriber may believe them."""

import re
from collections import defaultdict
from functools import lru_cache
from math import inf

from firedamp.cards import believed, card, estimate_card, excess, rank
from firedamp.episodes import sign_of
from firedamp.messages import Payload, Problem
from firedamp.surface.mine import Mine, changed_at
from firedamp.surface.subscriber import Held, seconds
from firedamp.units import TimedValue


@lru_cache(maxsize=4096)
def in_order(name: str) -> str:
    """A key to sort names by, as people count.

    >>> sorted(["face-10", "Face-9"], key=in_order)
    ['Face-9', 'face-10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), name.casefold())


class Cards:
    """`silence` says why there is no news, where a message is no longer current."""

    def __init__(self, mine: Mine, name: str, now: float, silence: str) -> None:
        self._mine, self._name, self._now, self._silence = mine, name, now, silence
        self._face = mine.faces[name]

    def all(self) -> list[Payload]:
        sensors: dict[str, dict[str, list[Held]]] = defaultdict(lambda: defaultdict(list))
        cards = []
        for held in self._face.held.values():
            if held.kind == "estimate":
                cards.append(estimate_card(self._output(held)))
            elif held.kind != "status":
                named = held.kind == "forecast" and held.message["sensor"]
                sensors[named or held.names[0]][held.kind].append(held)
        cards[:0] = (self._sensor(name, of) for name, of in sensors.items())
        return sorted(cards, key=lambda each: (rank(each), in_order(each["label"] or each["name"])))

    def _sensor(self, name: str, of: dict[str, list[Held]]) -> Payload:
        """`of` has its messages by their kind."""
        reading = of["reading"][0].message if of["reading"] else {}
        alarms = [held.message for held in of["alarm"]]
        forecasts = list(map(self._output, of["forecast"]))
        newest, current, now = self._newest(of)
        limits = [self._limit(held, newest if current else None) for held in of["alarm"]]
        limits.sort(key=lambda limit: (limit["low"], limit["threshold"] or 0))
        if limits:
            trouble = next((limit["reason"] for limit in limits if limit["doubted"]), None)
        else:
            heard = reading and self._face.is_current(of["reading"][0], self._now)
            trouble = None if current else (heard and reading["reason"]) or self._silence
        foreseen = {chance["name"] for each in forecasts for chance in each["limits"]}
        if not trouble and foreseen - {None, *(limit["name"] for limit in limits)}:
            trouble = "no news of a limit"
        explained = (each for each in alarms if each["reason"] and trouble != self._silence)
        problem = next(explained, {})
        known = self._mine.store.known.get((self._name, name))
        named = [reading, *alarms, *forecasts]
        return card(
            name=name,
            label=next((each["label"] for each in named if each.get("label")), None),
            unit=next((each["unit"] for each in named if each.get("unit")), None),
            trouble=trouble,
            reason=problem.get("reason"),
            detail=problem.get("detail"),
            key=problem.get("key"),
            value=newest.value if newest and current else None,
            last=None if reading.get("out_of_range") and reading["reason"] else newest,
            readings=[tuple(newest)] if newest and current else (),
            max_silence_seconds=known and known.max_silence,
            newest=newest,
            now=now,
            zone=reading.get("zone"),
            mixture=reading.get("mixture"),
            limits=limits,
            forecasts=forecasts,
            maintenance=any(each.get("maintenance") for each in alarms or [reading]),
        )

    def _newest(self, of: dict[str, list[Held]]) -> tuple[TimedValue | None, bool, float]:
        """The newest value in any message, whether it is current, and the sensor's own present."""
        face, now = self._face, self._now
        newest, current, arrived = None, False, -inf
        for held in of["reading"]:
            if held.message["time"] and held.message["value"] is not None:
                newest = TimedValue(seconds(held.message["time"]), held.message["value"])
                current, arrived = face.state(held, now) == "ok", held.arrived
        presents = [
            (face.state(held, now) == "ok", seconds(time) + now - held.arrived)
            for held in of["forecast"] + of["reading"]
            if (time := held.message.get("origin") or held.message.get("time"))
            if not (held.retained or held.message["reason"])
        ]
        _, present = max(presents, default=(False, now + face.ahead_seconds))
        for held in of["alarm"]:  # a change does not wait for the next reading
            if held.message["value"] is not None and held.message["state"] != "unknown":
                found = TimedValue(changed_at(held), held.message["value"])
                if not newest or (found.time > newest.time and held.changed >= arrived):
                    newest = found
        return newest, current, max(present, newest.time) if newest else present

    def _limit(self, held: Held, newest: TimedValue | None) -> Payload:
        message, face = held.message, self._face
        state, current = face.state(held, self._now), face.is_current(held, self._now)
        reason = message["reason"] if current else self._silence
        limit = message | {"name": held.names[1], "low": message["side"] == "low"}
        limit["acknowledged"] = None
        # Readings and alarms go up by two connections, of which either may lag.
        if state == "clear" and newest and excess(limit, newest.value) >= 0:
            state, reason = "unknown", "past the limit, and no alarm yet"
        if state == "unknown":
            reason = reason or "no reason given"
        time, forecast = changed_at(held), message["forecast"] or {}
        after = forecast.get("origin") and (forecast["earliest_seconds"] or forecast["seconds"])
        episode = self._mine.logbook.open.get((self._name, held.names[0], sign_of(message)))
        if episode and limit["name"] in episode.standing:
            limit["out_of_range"] = episode.out_of_range
            limit["acknowledged"] = None if episode.waiting else [None, *episode.answers][-1]
        return limit | {
            "state": state,
            "said": message["state"],
            "reason": reason,
            # The reason of a hold is no doubt of the sensor.
            "doubted": bool(reason) and (state == "unknown" or not (current and message["held"])),
            "held": current and message["held"],
            "time": time,
            "since": seconds(message["since"]) if message["since"] else time,
            "expected": seconds(forecast["origin"]) + after if after else None,
            "changes": dict(self._face.changes.get(held.names, {})),
        }

    def _output(self, held: Held) -> Payload:
        """A forecast or an estimate."""
        message, origin = held.message, held.message["origin"]
        message = message | {"name": held.names[0], "origin": origin and seconds(origin)}
        if not self._face.is_current(held, self._now):
            message |= {"status": "no_data", **Problem(self._silence)._asdict()}
        fallen_back = (message["status"], message["model"]) == ("ok", "online-fallback")
        return believed(message) | {"fallen_back": fallen_back}
