"""A running mean that forgets."""

from firedamp.state import Stateful, stored


class FadingMean(Stateful):
    """The plain mean at first, so that no starting value lingers; later, old values fade.

    >>> mean = FadingMean(half_life=1)
    >>> [mean.add(value) or mean.value for value in (1, 3, 6, 0, 10)]
    [1.0, 2.0, 4.0, 2.0, 6.0]
    """

    STATE = stored(weight="weight", mean="value")

    def __init__(self, half_life: float) -> None:
        self.value = self.weight = 0.0
        """The weight is the number of values, less what has faded."""
        self._keep = 0.5 ** (1 / half_life)
        self._most_weight = self._keep / (1 - self._keep)

    def add(self, value: float) -> None:
        weight = self.weight + 1
        self.value = value + (self.value - value) * (self.weight / weight)
        self.weight = weight if weight < self._most_weight else self._most_weight

    def age(self, steps: int) -> None:
        """Time has passed without values, so the next ones count for more."""
        self.weight *= self._keep**steps

    def forget(self) -> None:
        """The next value replaces the mean."""
        self.weight = 0.0
