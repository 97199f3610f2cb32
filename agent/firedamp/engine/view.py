"""The engine as cards, for the gateway's metrics and its live page.

`look` only reads numbers and frozen values, so another thread may call it at any time. It judges
freshness by the clock as well as by the engine's state, since the engine may be behind.
"""

from collections import defaultdict
from dataclasses import asdict
from math import inf, isnan

from firedamp.alarms.limit import Limit
from firedamp.alarms.sensor import Sensor
from firedamp.cards import believed, card, estimate_card, trouble_of
from firedamp.engine.channels import EstimateChannel, ForecastChannel
from firedamp.engine.core import Engine
from firedamp.messages import Alarm, Estimate, Forecast, Payload, Problem

EXPIRED = Problem("expired", "No newer one has been made.")
STALLED = Problem("agent stalled")


def look(engine: Engine, now: float, wall: float, *, linked: bool, stalled: bool) -> list[Payload]:
    """While the engine is `stalled`, readings may be piling up unread, so nothing is current.

    Unless it is `linked`, the cards are as they will be once it has handled the loss of the link.
    """

    def output(channel: ForecastChannel | EstimateChannel, message: Forecast | Estimate) -> Payload:
        present = _clock(channel.lead, now) if channel.lead else None
        expired = present is not None and message.expires is not None and present > message.expires
        shown = message.payload() | {
            "origin": message.origin,
            "now": present,
            "published": channel.published,
            "shed": channel.shed,
            "failures": channel.failures,
            "imputed_slots": channel.imputed_slots,
        }
        if message.status == "ok" and (expired or stalled):
            shown["status"] = "no_data"
            if not message.key:  # a reason that names a key says more than either of these
                shown |= (EXPIRED if expired else STALLED)._asdict()
        return believed(shown)

    forecasts = defaultdict(list)
    for channel in engine.forecasts.values():
        if message := channel.message:
            forecasts[message.sensor].append(output(channel, message) | _model(channel))

    cards = []
    for name, sensor in engine.sensors.items():
        trouble, problem = sensor.trouble, sensor.problem
        if stalled or (not trouble and (now > sensor.fresh_until or not linked)):
            problem = STALLED if stalled else Problem("silent" if linked else "link lost")
            trouble = problem.reason
        # No doubt of a sensor ends a warning. A stalled engine cannot let one expire, though.
        ended = ("clear", "warning") if stalled else ("clear",) if trouble else ()
        limits = [_limit(each, a, ended) for each in sensor.limits if (a := each.message(wall))]
        last, heard = sensor.last, sensor.heard
        cards.append(
            card(
                name=name,
                label=sensor.config.label,
                unit=sensor.config.unit,
                trouble=trouble,
                **problem._asdict() if problem else {},
                value=last and last.value,
                last=last,
                newest=sensor.newest,
                now=_clock(sensor, now),
                limits=limits,
                forecasts=forecasts.pop(name, ()),
                maintenance=sensor.in_maintenance(now),
                readings=list(map(tuple, sensor.recent.copy())),  # orjson takes no named tuple
                last_time=last and last.time,
                silent_seconds=None if heard == -inf else max(now - heard, 0.0),
                max_silence_seconds=sensor.max_silence,
                skew_seconds=None if trouble else sensor.skew_seconds,
                accepted=sensor.readings,
                rejected=dict(sensor.rejected),
                **engine.mixture(name),
            )
        )
    for name, each in forecasts.items():  # of a target that no sensor gives
        facts = {"name": name, "unit": each[0]["unit"], "now": each[0]["now"]}
        cards.append(card(kind="forecast", trouble=trouble_of(each[0]), forecasts=each, **facts))
    estimates = [output(c, e) for c in engine.estimates.values() if (e := c.message)]
    return [*cards, *map(estimate_card, estimates)]


def _clock(sensor: Sensor, now: float) -> float | None:
    """The present on the sensor's own clock, which may be far from the gateway's."""
    last = sensor.last
    return (sensor.newest or last) and max(last.time if last else -inf, sensor.order.date(now))


def _limit(limit: Limit, alarm: Alarm, ended: tuple[str, ...]) -> Payload:
    return alarm.payload() | {
        "name": alarm.limit,
        "low": alarm.side == "low",
        "state": "unknown" if alarm.state in ended else alarm.state,
        "said": alarm.state,
        "time": alarm.time,
        "since": alarm.since,
        "changes": dict(limit.changes),
    }


def _model(channel: ForecastChannel) -> Payload:
    """What a forecast's message does not say. `slots` are (time, value, imputed), oldest first."""
    task, forecaster, slots = channel.plan.task, channel.forecaster, []
    if window := channel.window:
        pairs = zip(window.values[:, 0].tolist(), window.imputed[:, 0].tolist(), strict=True)
        slots = [
            (slot * task.step_seconds, value, imputed)
            for slot, (value, imputed) in enumerate(pairs, window.slot + 1 - len(window.values))
            if not isnan(value)  # in an outage
        ]
    score = forecaster.score
    return {
        "model_id": forecaster.model_id,
        "horizon_seconds": task.horizon * task.step_seconds,
        "slots": slots,
        "score": score and asdict(score),
        "fallen_back": score and score.fallen_back,
    }
