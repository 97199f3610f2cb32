"""A ridge regression that forgets slowly."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from firedamp.state import State, Stateful, stored
from firedamp.units import Floats


class Ridge(Stateful):
    """Solved afresh from running sums, which unlike recursive least squares cannot wind up.

    With no evidence, or once the evidence has faded, it predicts zero.

    >>> ridge = Ridge(features=1, outputs=1, penalty=1, half_life=1000)
    >>> ridge.learn(np.ones((9, 1)), np.full((9, 1), 5.0))
    >>> (np.ones(1) @ ridge.weights).round(6)  # 9 * 5 / (9 + 1)
    array([4.5])
    """

    STATE = stored(_squares="_squares", _products="_products")

    def __init__(self, features: int, outputs: int, penalty: float, half_life: float) -> None:
        self._penalty, self._half_life = penalty, half_life
        # Single precision and half of the symmetric matrix, since all this goes to an SD card.
        self._squares = np.zeros(features * (features + 1) // 2, np.float32)
        self._products = np.zeros((features, outputs), np.float32)
        self.weights: Floats = np.zeros((features, outputs))

    def learn(self, features: Floats, targets: Floats) -> None:
        keep = 0.5 ** (len(features) / self._half_life)
        lower, _ = _packing(features.shape[1])
        self._squares *= keep
        self._squares += (features.T @ features).take(lower)
        self._products *= keep
        self._products += features.T @ targets
        self._solve()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._solve()

    def _solve(self) -> None:
        size = len(self._products)
        _, whole = _packing(size)
        squares = self._squares.astype(float).take(whole)
        squares.flat[:: size + 1] += self._penalty
        self.weights = np.linalg.solve(squares, self._products.astype(float))


@cache
def _packing(size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The indices that take a symmetric matrix's lower half from it, and the whole from that."""
    rows, columns = np.tril_indices(size)
    whole = np.empty((size, size), np.intp)
    whole[rows, columns] = whole[columns, rows] = np.arange(len(rows))
    return rows * size + columns, whole
