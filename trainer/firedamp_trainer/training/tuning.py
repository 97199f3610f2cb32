"""Join a search to a pipeline, such that no trial can see a test row."""

import hashlib
import sys
from pathlib import Path

from firedamp import __version__
from firedamp_trainer.history import History
from firedamp_trainer.learners.hyperparameters import Settings
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.search.space import Cube
from firedamp_trainer.search.trial_log import TrialLog
from firedamp_trainer.search.trials import Search
from firedamp_trainer.search.workers import cluster, local_cores
from firedamp_trainer.training.pipeline import Pipeline


def _fingerprint(learn: History, recipe: Recipe) -> str:
    """Of all that a trial's error depends on. Another budget or method may reuse it."""
    settings = recipe.model_dump_json(exclude={"search", "compare", "densities"})
    digest = hashlib.sha256(
        f"{__version__} {settings} {learn.timezone} {sorted(learn.on_change)}".encode()
    )
    for values in (learn.times, *learn.columns.values()):
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()[:16]


def tune(
    pipeline: Pipeline,
    history: History,
    recipe: Recipe,
    log_path: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Search:
    """Run the recipe's search, a line on stderr for each trial."""
    from firedamp_trainer.search.methods import search  # pymoo takes a second to import

    learn, _ = pipeline.split(history, recipe)
    learn = learn.select(name for name in learn.columns if name in (recipe.target, *recipe.inputs))

    def objective(settings: Settings) -> float:
        """This, and what it names, is all that a worker is ever sent."""
        return pipeline.validation_error(learn, recipe.tuned(settings))

    cube = Cube(recipe.search.space or pipeline.search_space(recipe), len(recipe.inputs))
    given = recipe.hyperparameters().given()
    start = {name: given[name] for name in cube.names if name in given}
    trial_log = TrialLog(log_path, _fingerprint(learn, recipe))
    if trial_log.entries:
        print(f"resuming with {len(trial_log.entries)} trials from {log_path}", file=sys.stderr)

    with cluster(objective, scheduler) if scheduler else local_cores(objective, jobs) as workers:
        what = f"{', '.join(cube.names)} by {recipe.search.method}"
        print(f"searching {what}, up to {workers.slots} at once", file=sys.stderr)
        return search(recipe.search, cube, start, workers, recipe.seed, trial_log)
