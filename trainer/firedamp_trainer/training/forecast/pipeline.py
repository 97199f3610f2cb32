"""Every forecast is trained this way. A history is cut in time, and each part has one use:

    | the networks learn | they are chosen and calibrated | the test |

The test runs the model through the engine, as on a gateway. A `Scaling` supplies the rest.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from firedamp.alarms.plausible import plausible_values
from firedamp.config import QuantityConfig
from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp.models.runner import Runner
from firedamp.units import Floats, format_local
from firedamp_trainer.backtesting.accuracy import score_held_out
from firedamp_trainer.backtesting.learned import READ_IN
from firedamp_trainer.history import History
from firedamp_trainer.learners.catalogue import NETWORKS
from firedamp_trainer.learners.hyperparameters import Space
from firedamp_trainer.learners.networks.architectures import Recurrent
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.forecast.scaling import Scaling
from firedamp_trainer.training.outcome import Fit, Outcome

SEARCH_SHARE = 0.2
"""Of the rows to learn from: what a trial is scored on, if the recipe keeps none for validation."""
CLEARLY_BETTER = 0.98
"""A mean of networks is more robust, so one is left out only for a gain beyond chance."""


@dataclass(frozen=True)
class ForecastPipeline:
    scaling: type[Scaling[Any]]

    def split(self, history: History, recipe: Recipe) -> tuple[History, History]:
        start = _start_of_last(recipe.test_share or self.scaling.TEST_SHARE, history, recipe)
        return history.before(start), history.since(start)

    def search_space(self, recipe: Recipe) -> Space:
        return self.scaling.SEARCH_SPACE

    def validation_error(self, learn: History, recipe: Recipe) -> float:
        start = _start_of_last(self._validation_share(recipe) or SEARCH_SHARE, learn, recipe)
        scaling = self.scaling(learn, recipe.model_copy(update={"compare": ()}), start)
        samples = scaling.validation
        forecasts = [each.forecasts(samples) for each in scaling.train(recipe.kinds, quiet=True)]
        return samples.rmse(np.mean(forecasts, axis=0))

    def scaled(self, history: History, recipe: Recipe) -> Scaling[Any]:
        """The history, cut as the recipe says. Too few rows to score on are refused here."""
        seen, unseen = self.split(history, recipe)
        start, share = float(unseen.require_times()[0]), self._validation_share(recipe)
        validation_start = _start_of_last(share, seen, recipe) if share else start
        scaling = self.scaling(history, recipe, validation_start, start)
        _check_plausible(unseen, recipe)
        _ = scaling.test, share and scaling.validation  # each raises if it is too short
        return scaling

    def fit(self, history: History, recipe: Recipe) -> tuple[Fit, Outcome]:
        try:
            return _fit(self.scaled(history, recipe))
        except FloatingPointError as error:
            raise UserError(f"{error}; try --set learning_rate=0.001") from None

    def _validation_share(self, recipe: Recipe) -> float:
        """Of the rows that the test leaves."""
        share = recipe.validation_share or self.scaling.VALIDATION_SHARE
        return share / (1 - (recipe.test_share or self.scaling.TEST_SHARE))


def _fit(scaling: Scaling[Any]) -> tuple[Fit, Outcome]:
    history, recipe, notes = scaling.history, scaling.recipe, []
    networks = dict(zip(recipe.kinds, scaling.train(recipe.kinds), strict=True))
    methods, chosen = list(map(scaling.test_forecasts, networks.values())), list(networks.values())
    if len(networks) > 1:
        samples = scaling.validation
        kept = choose({kind: each.forecasts(samples) for kind, each in networks.items()}, samples)
        chosen = [networks[kind] for kind in kept]
        for kind in networks:
            if kind not in kept:
                notes.append(f"{kind} is left out of the blend, by the validation rows.")

    tested = scaling.fit_to_test(chosen)
    model = Model(tested.spec.learner, tested.spec, Runner(tested.graph))
    start = history.since(scaling.test_start).require_times()[scaling.BACKTESTED].item(0)
    with ThreadPoolExecutor(1) as thread:  # the one is all Python, and the other TensorFlow
        testing = thread.submit(score_held_out, model, history, start, recipe.limit)
        final, backtest = scaling.fit_to_write(chosen, tested), testing.result()
    if not backtest.scored:
        raise _unscorable(history.since(start), recipe)
    for name in dict.fromkeys(name for name in recipe.compare if name not in networks):
        try:
            methods.append(scaling.rival(name))
        except FloatingPointError:
            notes.append(f"{name} diverged, and is left out of the comparison.")

    outcome = scaling.score(tested, methods, backtest)
    outcome = replace(
        outcome,
        coverage=backtest.figures().get("coverage"),
        backtest=backtest,
        settings=chosen[0].design.settings(),
        notes=(*notes, *outcome.notes),
    )
    scores = {
        "scored_on": outcome.scored_on,
        "rmse": outcome.errors.rmse,
        "mae": outcome.errors.mae,
        "persistence_rmse": outcome.baseline.rmse,
        "rmse_ratio": outcome.ratio(outcome.errors),
    }
    if history.timezone and not final.spec.timezone:
        scores[READ_IN] = history.timezone
    return final._replace(spec=final.spec.model_copy(update={"scores": scores})), outcome


def _check_plausible(test: History, recipe: Recipe) -> None:
    """The engine takes the usual fault codes for what they are, even with no config."""
    target, limits = recipe.target, {} if recipe.limit is None else {"alarm": recipe.limit}
    config = test.configs.get(target) or QuantityConfig(unit=test.units.get(target), limits=limits)
    if not any(map(plausible_values(config).__contains__, test.readings(target)[1])):
        raise _unscorable(test, recipe)


def _unscorable(test: History, recipe: Recipe) -> UserError:
    start = format_local(test.require_times()[0], test.timezone)
    return UserError(
        f"no forecast can be scored on the rows from {start} on, since {recipe.target!r} has too "
        "few plausible readings there; name its fault code with --missing, or end the history "
        "earlier with --until"
    )


def choose(forecasts: Mapping[str, Floats], samples: Samples) -> tuple[str, ...]:
    """The networks whose mean is to forecast, by what each forecast for these samples.

    Only one is recurrent. A second adds no accuracy, and over half to the graph's memory and time.
    """

    def error(kinds: tuple[str, ...]) -> float:
        return samples.rmse(np.mean([forecasts[kind] for kind in kinds], axis=0))

    recurrent = [kind for kind in forecasts if isinstance(NETWORKS[kind], Recurrent)]
    others = [kind for kind in forecasts if kind not in recurrent]
    blend = min(((kind, *others) for kind in recurrent), key=error)
    alone = min(combinations(blend, 1), key=error)
    return alone if error(alone) < CLEARLY_BETTER * error(blend) else blend


def _start_of_last(share: float, history: History, recipe: Recipe) -> float:
    """The time from which a history has this share of the target's readings."""
    times = history.readings(recipe.target)[0]
    return float(times[min(round(len(times) * (1 - share)), len(times) - 1)])
