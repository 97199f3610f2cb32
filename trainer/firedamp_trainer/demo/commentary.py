"""The agent's messages, as lines for a terminal."""

from math import inf

from firedamp.messages import Payload
from firedamp.surface.subscriber import seconds


class Commentary:
    """Describes one forecast and every alarm change, from the simulated time `since`."""

    def __init__(self, forecast: str, since: float) -> None:
        self._forecast, self._since = forecast, since
        self._alarms: dict[str, Payload] = {}
        self._now = -inf

    def line(self, topic: str, message: Payload) -> str | None:
        if topic == f"forecast/{self._forecast}" and message["status"] == "ok":
            self._now = seconds(message["origin"])
            return _forecast(message) if self._now >= self._since else None
        if not topic.startswith("alarm/"):
            return None
        before = self._alarms.get(topic)
        if before and message["id"] <= before["id"]:
            return None  # a repeat
        self._alarms[topic] = message
        return _alarm(message, before) if self._now >= self._since else None


def _forecast(message: Payload) -> str:
    unit, limit = message["unit"], message["limits"][0]
    mean, lower, upper = (message[edge][-1] for edge in ("mean", "lower", "upper"))
    minutes = len(message["mean"]) * message["step_seconds"] / 60
    return (
        f"{message['origin'][11:19]}  {message['name']} {message['last']:.2f} {unit}"
        f"  forecast +{minutes:g} min {mean:.2f} ({lower:.2f} to {upper:.2f})"
        f"  chance of {limit['threshold']:g} {unit}: {limit['probability']:4.0%}"
    )


def _alarm(message: Payload, before: Payload | None) -> str:
    state, time = message["state"], message["time"][11:19]
    limit = f"its {message['limit']} limit of {message['threshold']:g}"
    if state == "warning":
        news = f"may soon reach {limit}" + (f": {message['why']}" if message["why"] else "")
    elif state == "exceeded" and before and before["state"] == "warning":
        minutes = (seconds(message["time"]) - seconds(before["time"])) / 60
        news = f"has reached {limit}, {minutes:g} min after the warning"
    elif state == "exceeded":
        news = f"has reached {limit}, unwarned"
    elif state == "clear":
        news = f"is clear of {limit}"
    elif message["reason"] == "reads low":
        news = f"reads low. {message['detail']}"
    else:  # dated by the gateway's clock, which is not the simulation's
        time, news = "", f"gives no readings ({message['reason']})"
    return f"{time:8}  >>> {state.upper()}: {message['sensor']} {news}"
