"""PSO, GA, one-at-a-time sweeps, and random search, which is the others' baseline."""

from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.operators.sampling.lhs import LHS

from firedamp.errors import UserError
from firedamp.units import Floats
from firedamp_trainer.learners.hyperparameters import Settings
from firedamp_trainer.recipes import SearchSettings
from firedamp_trainer.search.space import Cube
from firedamp_trainer.search.trial_log import TrialLog
from firedamp_trainer.search.trials import BudgetSpent, Search, Trials
from firedamp_trainer.search.workers import Workers

DEFAULT_TRIALS = 30
COARSE_SHARE = 0.5
"""Of the budget. The rest goes to a box around the best point so far."""
FINE_REACH = 0.2
"""From that point to the box's sides, as a share of each range."""


class _Run(NamedTuple):
    """It has a method for each name in `recipes.Method`."""

    cube: Cube
    trials: Trials
    population: int
    seed: int

    def evolve(
        self, algorithm: Any, box: tuple[Any, Any], stage: str, until: float = 1.0
    ) -> Floats:
        """Let a pymoo algorithm minimise within a box. Returns its best point."""
        problem = Problem(n_var=len(self.cube.names), n_obj=1, xl=box[0], xu=box[1])
        algorithm.setup(problem, termination=NoTermination(), seed=self.seed)
        while (generation := algorithm.ask()) is not None:
            errors = self.trials.run([self.cube.settings(x) for x in generation.get("X")], stage)
            algorithm.tell(infills=generation.set("F", np.array(errors)[:, None]))
            if self.trials.share_spent >= until:
                break
        return np.array(algorithm.opt[0].X)

    def pso(self) -> None:
        # pymoo's speed limit suits hundreds of generations. A search of trainings has a handful.
        swarm = PSO(self.population, max_velocity_rate=0.5)
        best = self.evolve(swarm, (0.0, 1.0), "coarse", COARSE_SHARE)
        low, high = np.maximum(best - FINE_REACH, 0), np.minimum(best + FINE_REACH, 1)
        others = np.random.default_rng(self.seed).uniform(
            low, high, (self.population - 1, len(best))
        )
        swarm = PSO(self.population, sampling=np.vstack([best, others]), max_velocity_rate=0.5)
        self.evolve(swarm, (low, high), "fine")

    def ga(self) -> None:
        # As with the speed limit: pymoo's children stay too near their parents for a short search.
        algorithm = GA(self.population, sampling=LHS(), crossover=SBX(eta=2), mutation=PM(eta=5))
        self.evolve(algorithm, (0.0, 1.0), "ga")

    def sweep(self) -> None:
        for name in self.cube.names:
            best = self.trials.best
            self.trials.run([{**best, name: value} for value in self.cube.sweep(name)], name)

    def random(self) -> None:
        random = np.random.default_rng(self.seed)
        while True:
            points = random.random((self.population, len(self.cube.names)))
            self.trials.run([self.cube.settings(point) for point in points], "random")


def search(
    settings: SearchSettings,
    cube: Cube,
    start: Settings,
    workers: Workers,
    seed: int,
    trial_log: TrialLog,
) -> Search:
    """Try `start`, then what the method proposes. How many workers there are changes no trial."""
    assert settings.method
    ends_itself = settings.method == "sweep" or settings.time
    most = settings.trials or (inf if ends_itself else DEFAULT_TRIALS)
    population = settings.population or (8 if most == inf else int(np.clip(most // 5, 4, 24)))
    trials = Trials(start, most, settings.time or inf, workers, trial_log)
    with suppress(BudgetSpent):
        getattr(_Run(cube, trials, population, seed), settings.method)()
    if all(trial.error is None for trial in trials.done.values()):
        raise UserError(f"all {len(trials.done)} trials diverged; try lower learning rates")
    return Search(settings.method, tuple(trials.done.values()))
