"""Every face's metrics, under the names that its agent gives them, after the subscriber's rules.

Each sample carries the `job` and `instance` that a scrape of the agent would have, and so does an
`up` for each face. With `honor_labels`, the shipped rules and dashboards cannot tell the two apart.
"""

from collections.abc import Iterator
from typing import Literal

from prometheus_client import Metric

from firedamp.service.web.samples import CardRows, figures, metric, one_of, singles, words
from firedamp.surface.desk import Desk
from firedamp.surface.subscriber import Contact

# Each table has a metric an entry: its name, its meaning, and its samples or their key.
# fmt: off

def collect(desk: Desk) -> Iterator[Metric]:
    """It takes no lock but for the views, since each other figure is read in one step."""
    views, now, mine = desk.views(), desk.clock(), desk.mine
    faces = [({"job": "firedamp", "instance": view.name}, view.facts) for view in views]
    online = [(at, facts) for at, facts in faces if facts["contact"] == "online"]
    # As with an agent that does not answer, a face out of contact has one alert, not one a sensor.
    rows = CardRows([(at, card if facts["contact"] == "online" else card | {"trouble": None})
        for (at, facts), view in zip(faces, views, strict=True) for card in view.cards])
    yield from rows.metrics()
    yield metric("alarm_acknowledged", "1 once an operator has acknowledged the present alarm.",
        ((at, 1) for at, limit in rows.limits if limit["acknowledged"]))

    yield metric("up", "1 while the face's agent is online.",
        ((at, facts["contact"] == "online") for at, facts in faces))
    yield one_of("face_contact", faces, "contact", Literal[Contact, "not_listening"])
    yield metric("face_silence_seconds", "Time since the face was last heard.",
        ((at, max(now - facts["heard"], 0)) for at, facts in faces))
    yield metric("face_problems", "How many problems the page lists for the face.",
        ((at, len(facts["problems"])) for at, facts in faces))
    yield words("agent_info", "Always 1. The agent's version, and its config's checksum.",
        [(at | {"gateway": at["instance"]}, facts) for at, facts in online], "version", "config")
    yield from figures(faces,
        ("trial", "1 if the agent is fed replays, and no live mine.", "trial"))
    yield from figures(online, ("ready", "1 unless the agent says that it is not ready.", "ready"))
    yield metric("refused_files", "Files in whose place the last good one runs.",
        ((at | {"kind": kind}, count)
         for at, facts in online for kind, count in (facts["refused_files"] or {}).items()))

    yield from singles(
        ("watch_connected", "1 while watch has its broker.", mine.listening),
        ("watch_received_total", "Messages from the broker.", mine.received),
        ("watch_store_failing", "1 while the record is not being written.",
            bool(desk.store_trouble)),
        ("watch_store_size_bytes", "The store's size.", desk.store_size_bytes))
    yield metric("watch_refused_total", "Messages that were unreadable, or found no room.",
        (({"reason": why}, mine.refused[why]) for why in ("unreadable", "no room")))

# fmt: on
