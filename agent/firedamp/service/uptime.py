"""The engine's `now`: seconds that never go back, and that run on while the agent is down."""

import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

MAX_DOWNTIME_SECONDS = 365 * 86400.0
"""A date that moved further over a reboot was set, as from 1970, and says nothing of the pause."""

_since_boot = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Moment(NamedTuple):
    now: float
    wall: float


class Anchor(NamedTuple):
    """Ties `now` to the kernel's clock, for as long as this boot lasts."""

    boot: str | None
    offset: float


class Uptime:
    """Goes on from the `last` moment of an earlier run, which had the given `anchor`."""

    def __init__(self, last: Moment | None = None, anchor: Anchor | None = None) -> None:
        boot, up = _boot_id(), _since_boot()
        now = resume(last, anchor, boot, up, time.time()) if last and anchor else 0.0
        self.anchor = Anchor(boot, now - up + 0.001)  # so that rounding down cannot go back
        self.same_boot = bool(boot and anchor and boot == anchor.boot)
        """As the earlier run, so that the pause since is known exactly."""

    def now(self) -> float:
        # Whole milliseconds halve the size of the log.
        return int((_since_boot() + self.anchor.offset) * 1000) / 1000

    def moment(self) -> Moment:
        return Moment(self.now(), self.wall())

    @staticmethod
    def wall() -> float:
        return time.time_ns() // 1_000_000 / 1000


def resume(last: Moment, anchor: Anchor, boot: str | None, up: float, wall: float) -> float:
    """`now` at a start, `up` seconds after the boot.

    Within a boot the kernel knows the pause, whatever was done to the date:

    >>> last, anchor = Moment(now=500.0, wall=1.7e9), Anchor("first", offset=400.0)
    >>> resume(last, anchor, "first", up=130.0, wall=0.0)
    530.0

    After a reboot the date tells it, if the date is credible. The pause was at least `up`:

    >>> [resume(last, anchor, "second", 20.0, wall) for wall in (1.7e9 + 600, 20.0, 4e9)]
    [1100.0, 520.0, 520.0]
    """
    if boot and boot == anchor.boot:
        return max(last.now, up + anchor.offset)
    pause = wall - last.wall
    return last.now + max(pause if pause < MAX_DOWNTIME_SECONDS else 0.0, up if boot else 0.0)


def _boot_id() -> str | None:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
