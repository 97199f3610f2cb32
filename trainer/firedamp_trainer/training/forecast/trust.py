"""How much of the changes that networks forecast is kept.

A few hundred rows hold a dozen horizons, and a network that has learned those is often far worse
than persistence. So its changes are scaled by a trust from 0 to 1. That starts from the length of
the history, and rows that the network never saw move it as far as they are conclusive.
"""

import numpy as np

from firedamp_trainer.learners.networks.samples import Rows, Samples

HALF_TRUSTED_HORIZONS = 55
"""On stretches of the real series, half of each change did best after about this many."""


def trust_in(changes: Rows, unseen: Samples, learned: int) -> float:
    """`changes` are its forecasts for `unseen`, after learning from so many samples."""
    horizons = learned / unseen.horizon
    prior = horizons**2 / (horizons**2 + HALF_TRUSTED_HORIZONS**2)
    known = ~np.isnan(unseen.changes)
    forecast, truth = changes[known].astype(float), unseen.changes[known].astype(float)
    if not (power := forecast @ forecast):
        return prior
    slope = forecast @ truth / power
    # Samples within one horizon count as one.
    variance = (
        np.sum((truth - slope * forecast) ** 2) / power / max(len(unseen) / unseen.horizon, 1)
    )
    prior_variance = (0.5 * (1 - prior)) ** 2
    return float(
        np.clip(prior + (slope - prior) * prior_variance / (prior_variance + variance), 0, 1)
    )
