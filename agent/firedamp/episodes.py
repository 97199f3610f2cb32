"""Episodes: the one record from which the page, its sound, the events and the review are made.

An episode is a sensor's spell of warning or exceedance, over all of its limits on one side, or a
gap: its spell of not being heard or believed. A gap with no sensor is a whole face's, and one with
no face is the surface's own. An episode sounds when it begins, and again each time it gets worse:

    one of its limits reaches a worse state than it has had
    the gas returns to a limit, also while that limit's alarm is held
    the peak is well past the one that was acknowledged

Nothing here reads a clock or does I/O, so a stored record can be played through it again.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeAlias
from uuid import uuid4

from firedamp.messages import Payload

KINDS = ("unknown", "calibration", "warning", "exceeded")
"""From the least to the worst."""
ALARMING = KINDS[2:]
HIGH_STEP, LOW_STEP = 0.5, 0.1
"""How much further a peak must go to sound again, as shares of the threshold."""
GAP = 0
Lane: TypeAlias = tuple[str, str, int]
"""A face, a sensor, and the sign of its limits or `GAP`. Each has one episode at a time."""


@dataclass(eq=False)
class Episode:
    face: str
    sensor: str
    start: float
    heard: float
    """When it first became known to be of its `kind`, which after a backlog is well after."""
    kind: str = "unknown"
    """The worst that it has been."""
    end: float | None = None
    passed: float | None = None
    fell: float | None = None
    """With `passed`, the part of it in which a limit was exceeded."""
    alarm: Payload = field(default_factory=dict)
    """Of the furthest limit that was exceeded, or else the nearest that warned."""
    reasons: list[str] = field(default_factory=list)
    detail: str | None = None
    """The first sentence that explained a reason."""
    peak: float | None = None
    out_of_range: float | None = None
    """The furthest reading outside the sensor's range, which may be a fault code."""
    waiting: str = ""
    """The worst state that nobody has acknowledged."""
    turn: int = 0
    """How often it has sounded. An acknowledgement is of one turn."""
    answers: list[Payload] = field(default_factory=list)
    """Acknowledgements: `time`, `name` and `note`, with the `kind` and peaks that were answered."""
    standing: dict[str, Payload] = field(default_factory=dict)
    """By limit: the `kind` and `id` of each alarm that keeps it open."""
    worst: dict[str, Payload] = field(default_factory=dict)
    """By limit: the newest alarm in the worst state that it has had."""
    key: str = field(default_factory=lambda: uuid4().hex)

    @property
    def sign(self) -> int:
        return sign_of(self.alarm)

    @property
    def sounds(self) -> bool:
        """An exceedance waits to be acknowledged even when it is over. A warning does not."""
        return self.waiting == "exceeded" or bool(self.waiting and self.end is None)

    def covers(self, value: float | None) -> bool:
        """Whether its peak is at least as far."""
        return value is None or (self.peak is not None and self.sign * (value - self.peak) <= 0)

    def take(self, alarm: Payload, time: float, heard: float) -> None:
        """An alarm that keeps it open, with a `kind`."""
        limit, kind = alarm["limit"], alarm["kind"]
        before = self.worst.get(limit, {"kind": "unknown"})
        if not self.alarm or _rank(alarm) >= _rank(self.alarm):
            if kind != self.kind:
                self.heard = heard
            self.alarm, self.kind = alarm, kind
        worse = KINDS.index(kind) > KINDS.index(before["kind"])
        if worse or (kind == before["kind"] and _order(alarm) >= _order(before)):
            self.worst[limit] = alarm
            if worse or (kind == "exceeded" and _returned(alarm, before)):
                self._sound(kind)
        if kind == "exceeded":
            self.passed, self.fell = self.passed or time, None
        self.detail = self.detail or alarm.get("detail")
        reason = alarm.get("reason") or "no reason given"
        if kind == "unknown" and reason not in self.reasons:
            self.reasons.append(reason)

    def read(self, value: float | None, plausible: bool = True) -> None:
        name = "peak" if plausible else "out_of_range"
        furthest, threshold = getattr(self, name), self.alarm.get("threshold") or 0
        if value is None or (furthest is not None and self.sign * value <= self.sign * furthest):
            return
        if plausible or self.sign * (value - (self.peak or threshold)) > 0:
            setattr(self, name, value)
            # Like is compared with like, so that an answered fault code hides no gas.
            answer = self.answers[-1] if self.answers else {}
            known = answer.get(name) or answer.get("peak") or threshold
            step = (abs(threshold) or 1) * (HIGH_STEP if self.sign > 0 else LOW_STEP)
            further = answer and self.sign * (value - known) >= step
            if further and self.kind == "exceeded" != self.waiting:
                self._sound(self.kind)

    def acknowledge(self, answer: Payload, kind: str) -> None:
        if all(each.items() & answer.items() != answer.items() for each in self.answers):
            known = {"kind": kind, "peak": self.peak, "out_of_range": self.out_of_range}
            self.answers.append(answer | known)
        self.waiting = ""

    def _sound(self, kind: str) -> None:
        if kind != "calibration":
            self.waiting = "exceeded" if self.waiting == "exceeded" else kind
            self.turn += 1


class Episodes:
    """Follows the alarms and readings of any number of sensors.

    >>> episodes, alarm = Episodes(), {"sensor": "co", "limit": "alarm", "threshold": 24}
    >>> for time, state, value in (10, "warning", 20), (20, "exceeded", 62), (30, "clear", 4):
    ...     episodes.hear("f7", alarm | {"id": time, "state": state, "value": value}, time, time)
    >>> [(e.kind, e.start, e.passed, e.end, e.peak, e.sounds) for e in episodes.changed.values()]
    [('exceeded', 10, 20, 30, 62, True)]
    """

    def __init__(self) -> None:
        self.open: dict[Lane, Episode] = {}
        self.changed: dict[str, Episode] = {}
        """By key, until whoever stores them empties it."""
        self._overtaken: dict[Lane, Episode] = {}
        """Those of a backlog that comes behind a later change."""
        self._unread: dict[Lane, Episode] = {}
        """Of those that have ended since a sensor's last reading, the one that went furthest."""

    def hear(
        self, face: str, alarm: Payload, time: float, heard: float, until: float | None = None
    ) -> None:
        """An alarm, or a repeat of one. One that was overtaken on the way is over `until`."""
        state, sensor = alarm["state"], alarm["sensor"]
        calibration = state == "exceeded" and alarm.get("maintenance")
        alarm = alarm | {"kind": "calibration" if calibration else state}
        lane, among = (face, sensor, sign := sign_of(alarm)), self._overtaken
        if until is None:
            among = self.open
            self._overtaken.pop(lane, None)
            self._follow(among, (face, sensor, GAP), alarm, time, heard, state == "unknown")
            self._follow(among, (face, sensor, -sign), alarm, time, heard, False)  # after a reload
        if not (episode := self._follow(among, lane, alarm, time, heard, state in ALARMING)):
            return
        if until is not None and episode.standing:
            episode.end = episode.fell = max(until, time)
        episode.read(alarm.get("peak"))
        episode.read(alarm.get("out_of_range"), plausible=False)
        if alarm["limit"] in episode.standing:  # an earlier release sends only this value
            sound = alarm.get("reason") != "out of range" and episode.out_of_range is None
            episode.read(alarm.get("value"), sound)
        if not episode.standing:
            earlier = self._unread.get(lane, episode)
            self._unread[lane] = earlier if earlier.covers(episode.peak) else episode
        for answer in alarm.get("answers", ()):
            episode.acknowledge(answer, alarm["kind"])

    def doubt(self, face: str, sensor: str, reason: str | None, time: float) -> None:
        """Why a sensor, a face or the surface is blind, whatever its limits say. None ends that."""
        self.hear(face, doubt_alarm(sensor, reason), time, time)

    def read(
        self,
        face: str,
        sensor: str,
        low: float,
        high: float,
        plausible: bool,
        newest: float = inf,
        late: bool = False,
    ) -> bool:
        """The extremes since the last reading. Returns whether the next reading matters.

        They may be of an episode that has ended meanwhile. The `newest` value is not, since its own
        alarm may still be on the way. `late` ones may have outrun a backlog of alarms, so they
        count only where those bring no peak of their own.
        """
        matters = False
        for sign, extreme in (1, high), (-1, low):
            lane = face, sensor, sign
            standing, ended = self.open.get(lane), self._unread.pop(lane, None)
            episode, matters = standing or ended, matters or bool(standing)
            if not episode or (late and episode.alarm.get("peak") is not None):
                continue
            if not (ended and ended.covers(extreme)) and (standing or extreme != newest):
                episode.read(extreme, plausible)
                self.changed[episode.key] = episode
        return matters

    def _follow(
        self,
        among: dict[Lane, Episode],
        lane: Lane,
        alarm: Payload,
        time: float,
        heard: float,
        stands: bool,
    ) -> Episode | None:
        episode, limit = among.get(lane), alarm["limit"]
        if stands:
            episode = among[lane] = episode or Episode(*lane[:2], time, heard)
            episode.take(alarm, time, heard)
            episode.standing[limit] = {"kind": alarm["kind"], "id": alarm["id"]}
        elif not (episode and episode.standing.pop(limit, None)):
            return None
        exceeded = any(each["kind"] == "exceeded" for each in episode.standing.values())
        if episode.passed and not (episode.fell or exceeded):
            episode.fell = max(time, episode.passed)
        if not episode.standing:
            episode.end = max(time, episode.start)
            episode.fell = episode.fell and min(episode.fell, episode.end)
            del among[lane]
        self.changed[episode.key] = episode
        return episode


def replay(
    face: str,
    alarms: Iterable[tuple[float, float, Payload]],
    times: Any = (),
    *columns: Any,
) -> list[Episode]:
    """One sensor's episodes, from its alarms, each after its time and when it was heard.

    Its readings are at these `times`, with columns of lowest, highest and whether plausible.
    """
    episodes, at, sensor = Episodes(), 0, ""
    for time, heard, alarm in [*alarms, (inf, inf, {})]:
        first, at = at, max(at, bisect_left(times, time))
        # The first may be of an episode that has ended. Of the rest, only the extremes matter.
        if first < at and episodes.read(face, sensor, *(each[first].item() for each in columns)):
            low, high, plausible = (each[first + 1 : at] for each in columns)
            for sound in True, False:
                if (rows := plausible == sound).any():
                    extremes = low[rows].min().item(), high[rows].max().item()
                    episodes.read(face, sensor, *extremes, sound)
        if alarm:
            episodes.hear(face, alarm, time, heard)
            sensor = alarm["sensor"]
    return list(episodes.changed.values())


def removal(face: str, whole: bool, answer: Payload) -> Episode:
    """An operator has taken a face off the page, or only what it no longer sends."""
    time, what = answer["time"], "the face" if whole else "its old topics"
    return Episode(face, "", time, time, "removed", time, reasons=[what], answers=[answer])


def doubt_alarm(sensor: str, reason: str | None) -> Payload:
    """A doubt of the sensor itself is recorded as the state of a limit that has no name."""
    state = "unknown" if reason else "clear"
    return {"sensor": sensor, "limit": "", "id": 0, "state": state, "reason": reason}


def dated(alarm: Payload, time: float, gateway_ahead: float, sensor_ahead: float) -> float:
    """An alarm's `time`, less how far its clock is ahead. An `id` is the gateway's date."""
    return time - (gateway_ahead if abs(time - alarm["id"] / 1000) < 1 else sensor_ahead)


def sign_of(alarm: Payload) -> int:
    return -1 if alarm.get("side") == "low" else 1


def _rank(alarm: Payload) -> tuple[int, float]:
    further = sign_of(alarm) * (alarm.get("threshold") or 0)
    return KINDS.index(alarm["kind"]), -further if alarm["kind"] == "warning" else further


def _order(alarm: Payload) -> tuple[str, int]:
    return alarm.get("time") or "", alarm.get("id", 0)


def _returned(alarm: Payload, before: Payload) -> bool:
    """A hold begins and ends with a change of its own, and counts the crossings in between."""
    if alarm.get("held") or before.get("held"):
        return bool((alarm.get("crossings") or 0) > (before.get("crossings") or 0))
    return _order(alarm) > _order(before)
