"""The log, on stderr. Whatever repeats is thinned out, since the log shares the SD card."""

import logging
import time
from collections.abc import Hashable

PERIOD_SECONDS = 60.0
LINES_A_PERIOD = 30
MAX_LINE_LENGTH = 2000

log = logging.getLogger("firedamp")


def about(*subject: Hashable) -> dict[str, Hashable]:
    """As `extra`, allows one line a period on this subject, which must not come from a payload."""
    return {"about": subject}


class Thinner(logging.Filter):
    """Lets each logging statement write `LINES_A_PERIOD`, and says later what it left out."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[Hashable, tuple[float, int]] = {}  # subject -> its start, and lines

    def filter(self, record: logging.LogRecord) -> bool:
        subject = getattr(record, "about", None)
        key, allowed = (record.pathname, record.lineno, subject), 1 if subject else LINES_A_PERIOD
        now, left_out = time.monotonic(), 0
        start, lines = self._periods.get(key, (now, 0))
        if now - start >= PERIOD_SECONDS:
            start, lines, left_out = now, 0, lines - allowed
        self._periods[key] = (start, lines + 1)
        if lines >= allowed:
            return False
        text = record.getMessage()[:MAX_LINE_LENGTH]
        # A name or a broker's words must not forge a line or steer a terminal.
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
        record.msg = f"{text} ({left_out} more like it were left out)" if left_out > 0 else text
        record.args = None
        return True


def start_logging() -> None:
    handler = logging.StreamHandler()
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    handler.addFilter(Thinner())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.raiseExceptions = False  # a log on a full disk is no reason for a traceback
