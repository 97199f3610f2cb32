"""The order of a page's cards: worst first."""

from collections.abc import Iterable

from firedamp.messages import Payload

WORST_FIRST = ("exceeded", "warning", "unknown", "clear", "unlimited")
"""The last is for a figure that is sound but has no limit, and so cannot be called clear."""


def worst(states: Iterable[str]) -> str:
    return min(states, key=WORST_FIRST.index, default="unlimited")


def place(state: str, test_gas: bool) -> float:
    """Calibration gas comes after a warning."""
    return WORST_FIRST.index("warning") + 0.5 if test_gas else WORST_FIRST.index(state)


def rank(card: Payload) -> tuple[float, ...]:
    """Chances count in fifths, and ties keep their order, so that cards seldom move."""
    chance = max((c["probability"] for f in card["forecasts"] for c in f["chances"]), default=0)
    bare = not card["limits"], not card["forecasts"]
    first = place(card["state"], card["test_gas"])
    return first, -card["excess"], not card["needs_setting"], -int(5 * chance), *bare


def excess(threshold: float, low: bool, value: float) -> float:
    """How far past its limit, so that twice a high limit and half a low one are both 1."""
    if low:
        return (threshold - value) / (max(abs(value), abs(threshold) / 10) if threshold else 1.0)
    return (value - threshold) / (abs(threshold) or 1.0)
