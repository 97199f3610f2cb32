"""Snapshot the engine, and restore it from the last snapshot and the events since.

The events are replayed under the config and the models that the snapshot names. The engine then
moves to the current ones, as it would in a reload.
"""

import orjson

from firedamp.config import Face
from firedamp.engine import Engine
from firedamp.errors import UserError
from firedamp.events import Event, Overload, Tick
from firedamp.messages import Message, Notice
from firedamp.service.logs import log
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from firedamp.service.store.recovery import Recovered
from firedamp.service.uptime import Anchor, Moment, Uptime
from firedamp.state import State


def take_snapshot(engine: Engine, setup: AgentSetup, uptime: Uptime, **more: object) -> bytes:
    # Part by part, since the whole state as Python objects would take megabytes and scatter them.
    state = {
        kind: {name: orjson.Fragment(orjson.dumps(part.dump())) for name, part in parts.items()}
        for kind, parts in engine.parts().items()
    }
    snapshot = {
        "face": setup.face,
        "models": setup.digests,
        "timezone": setup.settings.timezone,
        "labels": {name: s.config.label for name, s in engine.sensors.items() if s.config.label},
        "engine": state,
        "changes": {
            name: {limit.name: limit.changes for limit in sensor.limits}
            for name, sensor in engine.sensors.items()
        },
        "moment": tuple(uptime.moment()),
        "anchor": tuple(uptime.anchor),
    }
    return orjson.dumps(snapshot | more)


def resume_uptime(recovered: Recovered) -> Uptime:
    if not recovered.snapshot:
        return Uptime()
    moments = [Moment(*recovered.snapshot["moment"]), recovered.last]
    moments += [Moment(event.now, event.wall) for event in recovered.events[-1:]]
    return Uptime(max(filter(None, moments)), Anchor(*recovered.snapshot["anchor"]))


def resume_engine(recovered: Recovered, setup: AgentSetup, model_copies: LastGoodModels) -> Engine:
    face: Face = setup.settings
    if not (snapshot := recovered.snapshot):
        return Engine(face, setup.models)
    models = setup.models
    if (snapshot["face"], snapshot["models"]) != (setup.face, setup.digests):
        try:
            earlier = Face.model_validate(snapshot["face"])
            kept = {key: model_copies.model(digest) for key, digest in snapshot["models"].items()}
            Engine(earlier, kept)
            face, models = earlier, kept
        except (UserError, ValueError) as error:
            log.warning("the last run's config or models are gone (%s); using today's", error)

    engine = Engine(face, models)
    try:
        engine.restore(snapshot["engine"])
    except Exception:
        # If one part's state is bad, restore the others, so that no `exceeded` is lost.
        sound = _restorable(Engine(face, models), snapshot["engine"])
        engine = Engine(face, models)
        engine.restore(sound)
    for event in (Overload(0.0, 0.0, snapshot["shedding"]), *recovered.events):
        handle(engine, event)
    _resume_counts(engine, snapshot.get("changes"))
    return engine if face is setup.settings else Engine(setup.settings, setup.models, engine)


def handle(engine: Engine, event: Event) -> list[Message]:
    """A bug loses only the event that met it, and a replay loses the same event."""
    try:
        return engine.handle(event)
    except Exception as error:
        if isinstance(event, Tick):
            engine.due = event.now + 1
        return [Notice(f"the engine failed on {event}", error)]


def _resume_counts(engine: Engine, counted: State | None) -> None:
    """Add the snapshot's counts of alarm changes to those of the replay.

    Prometheus takes a counter that falls for one that began again at zero, and all that it then
    holds for new exceedances. So a count goes on where it was, or truly begins at zero.

    Every other count begins at zero, since the replay is not this process's work.
    """
    for channel in engine.channels:
        channel.published = channel.shed = channel.failures = channel.imputed_slots = 0
    for name, sensor in engine.sensors.items():
        sensor.readings = 0
        sensor.rejected.clear()
        for limit in sensor.limits:
            if counted is None:
                limit.changes.clear()
            else:
                limit.changes.update(counted.get(name, {}).get(limit.name, {}))


def _restorable(trial: Engine, state: State) -> State:
    sound: State = {kind: {} for kind in trial.dump()}
    for kind in sound:
        for name, part in state.get(kind, {}).items():
            try:
                trial.restore({other: {} for other in sound} | {kind: {name: part}})
                sound[kind][name] = part
            except Exception as error:
                log.error("%s.%s starts afresh: its state does not fit (%r)", kind, name, error)
    return sound
