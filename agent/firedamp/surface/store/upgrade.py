"""Bring a store of format 1 up to date: its changes are played again, to find its episodes."""

import sqlite3
from contextlib import closing
from itertools import dropwhile
from pathlib import Path

from firedamp.episodes import Episode, replay
from firedamp.surface.store import format
from firedamp.surface.store.reader import SurfaceReader

READING_SECONDS = 11.0
"""The reading that brings an episode's last extremes comes within this time."""


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """In one transaction, so that a kill leaves the store as it was."""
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
        for face, sensor, *_ in old.sensors():
            changes = sorted(old.changes(face, sensor), key=lambda each: each.arrived)
            for episode in replay(face, [each[3:] for each in changes]):
                ids = {(face, sensor, name, each["id"]) for name, each in episode.worst.items()}
                sounds = episode.waiting if episode.end is None or ids & waiting else ""
                if episode.passed:
                    until = (episode.fell or 1e11) + READING_SECONDS
                    found = old.readings(face, sensor, episode.passed, until)
                    extremes = (found.max if episode.sign > 0 else found.min)[~found.out_of_range]
                    peak = max(extremes.tolist(), key=lambda v: episode.sign * v, default=None)
                    episode.read(peak)
                episode.waiting = sounds
                add(episode)
        for face in old.gateways():
            # The first span may be from before the face was ever heard.
            for state, start, end in dropwhile(lambda s: s[0] == "not_listening", old.spans(face)):
                if state in format.BLIND:
                    add(Episode(face, "", start, start, end=end, reasons=[format.BLIND[state]]))
