"""A device's way to the broker, and the buffer that it fills while there is none."""

from collections import deque
from math import inf
from random import Random
from typing import NamedTuple

from simulation.truth import Message

SLOW_UPLOAD_SILENCES = 3
"""An upload near real time would never catch up, so after this many `max_silence` it hurries."""
HURRIED_PACE = 200


class Kept(NamedTuple):
    time: float
    message: Message


class Uplink:
    def __init__(self, plan, seed, timeline, broker, health):
        self._plan, self._timeline, self._broker, self._health = plan, timeline, broker, health
        self._cut = self._uploading = False
        self._random, self._last_arrival = Random(f"{seed} {plan.name} uplink"), 0.0
        self._kept = deque()
        self.uploaded = -inf
        """When it last sent something that it had kept."""

    @property
    def connected(self):
        return self._broker.running and not self._cut

    def cut_off(self, seconds, _):
        self._cut = True
        yield seconds
        self._cut = False

    def send(self, message):
        connected = self.connected
        if connected and not (self._kept and self._plan.upload == "oldest first"):
            self._publish(message)
        elif self._plan.upload:
            self._kept.append(Kept(self._timeline.now, message))
        if connected and self._kept and not self._uploading:
            self._uploading = True
            self._timeline.start(self._upload())

    def _publish(self, message):
        if not self._plan.delay_seconds:
            self._broker.publish(message)
            return
        now, delay = self._timeline.now, self._random.uniform(0, self._plan.delay_seconds)
        self._last_arrival = max(now + delay, self._last_arrival + 1e-4)  # they keep their order
        self._timeline.start(self._arrive(message), after=self._last_arrival - now)

    def _arrive(self, message):
        self._broker.publish(message)
        yield from ()

    def _upload(self):
        plan, timeline, kept = self._plan, self._timeline, self._kept
        end = -1 if plan.upload == "newest first" else 0
        hurry_at = timeline.now + SLOW_UPLOAD_SILENCES * plan.silence_seconds
        timeline.note(plan.name, f"uploads {len(kept)} messages, {plan.upload}, at {plan.pace}x")
        with self._health.troubled():
            while kept and self.connected:
                time, message = kept.pop() if end else kept.popleft()
                self._publish(message)
                self.uploaded = timeline.now
                if kept:
                    pace = plan.pace if timeline.now < hurry_at else HURRIED_PACE
                    yield min(abs(kept[end].time - time), plan.interval) / pace
        self._uploading = False
