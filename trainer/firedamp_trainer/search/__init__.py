"""Search hyperparameters. It is handed a function to minimise, and knows nothing of learners."""

from firedamp_trainer.search.journal import Journal
from firedamp_trainer.search.methods import search
from firedamp_trainer.search.space import Cube
from firedamp_trainer.search.workers import Objective, Workers, cluster, local_cores

__all__ = ["Cube", "Journal", "Objective", "Workers", "cluster", "local_cores", "search"]
