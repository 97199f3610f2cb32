"""The episodes as the control room has them: those that stand or wait, and their answers."""

from collections.abc import Iterable, Iterator

from firedamp.episodes import GAP, Episode, Episodes
from firedamp.errors import UserError

MAX_UNANSWERED = 500
MAX_SEEN = 5000


class Logbook(Episodes):
    def __init__(self, unsettled: Iterable[Episode], seen: Iterable[object]) -> None:
        super().__init__()
        self._unanswered: dict[str, Episode] = {}
        """By key: exceedances that are over, and that nobody has acknowledged."""
        self._seen = dict.fromkeys(seen)
        for episode in unsettled:
            self.changed[episode.key] = episode
            if episode.end is None:
                lane = GAP if episode.kind == "unknown" else episode.sign
                self.open[episode.face, episode.sensor, lane] = episode

    def is_new(self, *change: object) -> bool:
        """True once for each change, also for one that comes after its successor."""
        new = change not in self._seen
        self._seen[change] = None
        if len(self._seen) > MAX_SEEN:
            del self._seen[next(iter(self._seen))]
        return new

    def alarms(self) -> Iterator[Episode]:
        """Those that stand, and those that are over and still sound."""
        yield from (each for each in self.open.values() if each.kind != "unknown")
        waiting = (self._unanswered | self.changed).values()
        yield from (each for each in waiting if each.end is not None and each.sounds)

    def take_changed(self) -> Iterable[Episode]:
        """For the store."""
        over = [each for each in self.alarms() if each.end is not None]
        for episode in over[:-MAX_UNANSWERED]:  # it stays on record as unacknowledged
            episode.waiting, self.changed[episode.key] = "", episode
        self._unanswered = {each.key: each for each in over[-MAX_UNANSWERED:]}
        changed, self.changed = self.changed, {}
        return changed.values()

    def find(self, face: str, sensor: str, limit: str, number: int, turn: str | None) -> Episode:
        """The one that waits for this acknowledgement. Raises a `UserError` if none does.

        The page names a `turn`, since an id may be used twice, and an episode may worsen under one.
        """
        answered = None
        for each in self.alarms():
            ids = [alarms.get(limit, {}).get("id") for alarms in (each.worst, each.standing)]
            named = (each.face, each.sensor) == (face, sensor) and number in ids
            if turn == turn_of(each) if turn else named:
                if each.waiting or not each.answers:
                    return each
                answered = f"{each.answers[-1]['name']} has already acknowledged this alarm."
        raise UserError(answered or "This alarm has changed meanwhile. Look at it again.")


def turn_of(episode: Episode) -> str:
    return f"{episode.key}-{episode.turn}"
