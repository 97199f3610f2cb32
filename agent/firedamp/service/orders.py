"""Turn what `firedamp maintain` and `firedamp reset` ask for into the engine's events."""

from collections.abc import Collection

from firedamp.errors import UserError, did_you_mean
from firedamp.events import ClockReset, Maintenance, Reset
from firedamp.service.control import ControlRequest
from firedamp.service.logs import log
from firedamp.service.recorder import Recorder


def carry_out(request: ControlRequest, recorder: Recorder, now: float, wall: float) -> None:
    """Raises a `UserError` for a request that cannot be carried out."""
    match request:
        case {"maintain": str(name), "seconds": int(seconds) | float(seconds)}:
            _require("sensor", name, recorder.engine.sensors)
            recorder.record(Maintenance(now, wall, name, seconds))
            log.info("%s: maintenance %s", name, f"for {seconds:g} s" if seconds else "ended")
        case {"reset": str(name)}:
            _require("forecast", name, recorder.engine.forecasts)
            recorder.record(Reset(now, wall, name))
            log.info("%s: reset; it has forgotten what it learned", name)
        case {"clock": str(name)}:
            _require("sensor", name, recorder.setup.settings.sensors)
            recorder.record(ClockReset(now, wall, name))
            log.info("%s: its clock is forgotten, and is learned anew", name)
        case _:
            raise UserError("the running agent does not know this order")


def _require(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise UserError(f"the running agent has no {kind} {name!r}{did_you_mean(name, known)}")
