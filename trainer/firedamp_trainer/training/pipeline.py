"""Each job's pipeline. It imports TensorFlow only once the rows have passed its checks.

Both have the same four methods:

`split`             The rows to learn from, and those that `fit` tests on.
`search_space`      What to vary where the recipe does not say.
`validation_error`  Fit to some of the rows and give the RMSE on the others, or NaN, silently.
`fit`               The model, and its scores on rows that it had not learned from.
"""

from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.estimate.pipeline import EstimatePipeline
from firedamp_trainer.training.forecast.changes import ChangesScaling
from firedamp_trainer.training.forecast.levels import LevelsScaling
from firedamp_trainer.training.forecast.pipeline import ForecastPipeline

Pipeline = EstimatePipeline | ForecastPipeline


def pipeline_for(recipe: Recipe) -> Pipeline:
    if recipe.job == "estimate":
        return EstimatePipeline()
    return ForecastPipeline(LevelsScaling if recipe.min_max else ChangesScaling)
