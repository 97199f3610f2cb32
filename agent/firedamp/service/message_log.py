"""The log's lines for the engine's alarm changes and notices."""

from firedamp.messages import Alarm, Notice
from firedamp.service.logs import ALWAYS, about, log

NOTICES_A_PERIOD = 5


def log_alarm(alarm: Alarm) -> None:
    if alarm.reason == "no reading yet":
        return
    facts = [
        None if alarm.value is None else str(alarm.value),
        alarm.why,
        alarm.reason,
        alarm.detail,
        alarm.key and f"see {alarm.key}",
        "a late reading" if alarm.late else None,
        "calibration" if alarm.maintenance else None,
        f"held; crossings meanwhile: {alarm.crossings}" if alarm.held else None,
    ]
    said = "; ".join(filter(None, facts))
    # The flood bound limits these, and a flood is when the log is most needed.
    log.info("%s/%s: %s (%s)", alarm.sensor, alarm.limit, alarm.state, said, extra=ALWAYS)


def log_notice(notice: Notice) -> None:
    if error := notice.error:
        log.error("%s", notice.text, exc_info=error, extra=about(type(error).__name__))
    else:
        # Many sensors may be in trouble at once, and none must crowd out another.
        subject = notice.text.partition(": ")[0]
        log.warning("%s", notice.text, extra=about(subject, lines=NOTICES_A_PERIOD))
