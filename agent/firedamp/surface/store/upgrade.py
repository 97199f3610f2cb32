"""Bring a store of format 1 up to date: its changes are played again, to find its episodes."""

import sqlite3
from contextlib import closing
from itertools import dropwhile
from math import inf
from pathlib import Path

from firedamp.episodes import ALARMING, Episode, removal, replay
from firedamp.service.logs import log
from firedamp.surface.store import format
from firedamp.surface.store.reader import SurfaceReader


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """In one transaction, so that a kill leaves the store as it was."""
    log.warning("upgrading %s, once; the page follows, which may take a minute", path)
    with closing(SurfaceReader(path)) as old, connection:
        connection.executescript(
            f"BEGIN; ALTER TABLE changes RENAME TO old; {format.SINCE_2}"
            "INSERT INTO changes SELECT * FROM old ORDER BY rowid; DROP TABLE old;"
            f"PRAGMA user_version = {format.FORMAT_VERSION};"
        )

        def add(episode: Episode) -> None:
            connection.execute(format.ADD_EPISODE, format.episode_row(episode))

        logbook = old.state("logbook") or {}
        waiting = {
            (each["face"], each["sensor"], each["limit"], each["id"])
            for each in logbook.get("unanswered", {}).values()
        }
        for event in logbook.get("events", ()):
            if event["kind"] == "removed":
                answer = {key: event[key] for key in ("time", "name", "note")}
                add(removal(event["face"], event["whole"], answer))
        for _, face, sensor, *_ in old.sensors():
            changes = sorted(old.changes(face, sensor), key=lambda each: each.message["id"])
            times = [each.time for each in changes if each.message["state"] == "exceeded"]
            found = old.readings(face, sensor, min(times, default=inf))
            columns = found.time, found.min, found.max, ~found.out_of_range
            for episode in replay(face, [each[3:] for each in changes], *columns):
                # Each limit was acknowledged by itself.
                unanswered = [
                    alarm["kind"]
                    for limit, alarm in episode.worst.items()
                    if "answers" not in alarm
                    and (episode.end is None or (face, sensor, limit, alarm["id"]) in waiting)
                ]
                episode.waiting = next((each for each in ALARMING[::-1] if each in unanswered), "")
                add(episode)
        for face in old.gateways():
            # The first span may be from before the face was ever heard.
            for state, start, end in dropwhile(lambda s: s[0] == "not_listening", old.spans(face)):
                if state in format.BLIND:
                    add(Episode(face, "", start, start, end=end, reasons=[format.BLIND[state]]))
