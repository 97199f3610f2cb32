"""The default forecast: a blend of networks on changes from the newest value.

After the test, the networks go on to learn from every row, since the newest rows are the most like
tomorrow's. So the scores are those of the first stage, and the file holds the second.
"""

from collections.abc import Sequence
from math import log
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from firedamp.errors import UserError
from firedamp.models.manifest import ChangesScaler, Spec
from firedamp.scaling.scaler import LONGEST_TIMED_STEP_SECONDS, WINDOW, Scaler
from firedamp.state import State
from firedamp.stream.grid import Layout, Window
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.history import History
from firedamp_trainer.learners.hyperparameters import Range, Setting, Space
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.samples import Samples
from firedamp_trainer.training.calibration import calibrate
from firedamp_trainer.training.forecast.samples import collect
from firedamp_trainer.training.forecast.scaling import MethodForecasts, Scaling
from firedamp_trainer.training.forecast.trust import trust_in
from firedamp_trainer.training.outcome import Fit, Outcome

if TYPE_CHECKING:
    from firedamp_trainer.learners.networks.blend import Blend
    from firedamp_trainer.learners.networks.on_changes import ChangesNetwork

SECOND_STAGE = 0.7
"""Its updates, as a share of the first stage's."""
SHORTEST_WINDOW = 4
LEAST_TIMED_DAYS = 14
PLENTY_HORIZONS, SCARCE_HORIZONS = 4000, 600
MOST_SCARCITY = 1.5


def default_settings(samples: int, horizon: int) -> dict[str, Setting]:
    """A short history gets fewer updates and more regularisation.

    Samples within one horizon tell much the same, so it is horizons that are counted.

    >>> [default_settings(rows, horizon=20)["updates"] for rows in (300, 12_000, 80_000, 10**6)]
    [577, 1000, 3000, 3000]
    """
    scarcity = log(PLENTY_HORIZONS * horizon / samples) / log(PLENTY_HORIZONS / SCARCE_HORIZONS)
    scarcity = min(max(0.0, scarcity), MOST_SCARCITY)
    return {
        "units": 12,
        "layers": 1,
        "activation": "silu",
        "optimizer": "adamw",
        "learning_rate": 0.005,
        "batch_size": 256,
        "updates": round(3000 / 3**scarcity),
        "dropout": round(0.1 + 0.25 * scarcity, 2),
        "weight_decay": round(0.3 * 4**scarcity, 2),
    }


class ChangesScaling(Scaling["ChangesNetwork"]):
    DEFAULT_WINDOW = WINDOW
    TEST_SHARE, VALIDATION_SHARE = 0.15, 0.1
    SEARCH_SPACE: ClassVar[Space] = {
        "units": Range(low=8, high=32, log=True),
        "learning_rate": Range(low=1e-3, high=0.02, log=True),
        "dropout": Range(low=0, high=0.5),
        "weight_decay": Range(low=0.03, high=3, log=True),
    }

    def __post_init__(self) -> None:
        """The scaler learns as it goes, so one pass gives the samples of every part."""
        super().__post_init__()
        history, recipe, window = self.history, self.recipe, self.window
        if window < SHORTEST_WINDOW:
            raise UserError(
                f"a window is at least {SHORTEST_WINDOW} slots, unless --scaler is minmax"
            )
        # The time of day is worth learning only from many days, each of many steps.
        days = len(np.unique(history.require_times() // 86400))
        timed = days >= LEAST_TIMED_DAYS and self.step < LONGEST_TIMED_STEP_SECONDS
        zone = history.timezone if timed else None
        self._scaler = Scaler(len(recipe.inputs), self.step, self.horizon, window, zone)
        self._state_before_test: State = {}
        self._tested_trust = 1.0
        layout = Layout(recipe.inputs, self.step, window, recipe.max_gap)
        self._samples = collect(history, layout, self.horizon, self._scaler.scale, self._observe)

    def learning_samples(self, kind: str = "") -> Samples:
        return self._samples.before(self.validation_start)

    def samples_between(self, start: float, end: float) -> Samples:
        return self._samples.since(start).before(end)

    def new_network(self, kind: str, samples: Samples) -> "ChangesNetwork":
        from firedamp_trainer.learners.networks.on_changes import ChangesNetwork

        settings = default_settings(len(samples), self.horizon)
        given = self.recipe.hyperparameters(kind).given()
        if "epochs" in given:
            del settings["updates"]
        design = Design.of(kind, settings | given | {"window": self.window}, len(samples))
        return ChangesNetwork(design, self._scaler, self.horizon, self.recipe.seed)

    def fit_to_test(self, networks: Sequence["ChangesNetwork"]) -> Fit:
        learn, seen = self.learning_samples(), self.history.before(self.test_start)
        blend = _blend(networks, self.validation, len(learn))
        self._tested_trust = blend.trust
        spec = self._blend_spec(seen, blend, self._state_before_test, self.validation)
        return Fit(spec, blend.export(learn.features), learn.features[-1])

    def score(self, fit: Fit, methods: Sequence[MethodForecasts], backtest: Accuracy) -> Outcome:
        name, truth, trust = fit.spec.learner, backtest.truth, self._tested_trust
        seconds = max(each.seconds or 0 for each in methods if each.method in name.split("+"))
        rows = len(self.history.since(self.test_start))
        notes = ["After the test, the model went on to learn from every row."]
        if trust < 0.9:
            notes.insert(
                0, f"The history is short, so only {trust:.0%} of each change is believed."
            )
        return Outcome(
            job="forecast",
            errors=Errors.of(f"{name}, adapting online", truth, backtest.record.mean, seconds),
            baseline=Errors.of("persistence", truth, backtest.last[:, None]),
            scored_on=f"the last {rows:,} rows, before it had learned from them",
            rivals=tuple(self._alone(method, backtest) for method in methods),
            notes=tuple(notes),
        )

    def fit_to_write(self, networks: Sequence["ChangesNetwork"], tested: Fit) -> Fit:
        from firedamp_trainer.learners.networks.loop import fit

        # Trust and intervals need errors on unseen rows, so they come before the second stage.
        samples, unseen = self._samples, self._samples.since(self.validation_start)
        blend = _blend(networks, unseen, len(samples))
        spec = self._blend_spec(self.history, blend, self._scaler.starting_state(), unseen)
        fit(networks, samples, SECOND_STAGE, "on all rows")
        return Fit(spec, blend.export(samples.features), samples.features[-1])

    def _observe(self, window: Window) -> None:
        if not self._state_before_test and window.slot * self.step >= self.test_start:
            self._state_before_test = self._scaler.starting_state()
        self._scaler.learn(window.settled)

    def _blend_spec(self, learned: History, blend: "Blend", state: State, unseen: Samples) -> Spec:
        mean, widths = np.hsplit(blend.predict(unseen.features)[0], [self.horizon])
        features = len(self._scaler.owners) + blend.summary_size
        scaler = ChangesScaler(spreads=state["spreads"], corrector_features=features)
        spec = self._spec(learned, blend.members, scaler, calibrate(unseen.changes - mean, widths))
        return spec.model_copy(update={"timezone": self._scaler.timezone})

    def _alone(self, method: MethodForecasts, backtest: Accuracy) -> Errors:
        """On the blend's own origins and truths. Where it has no sample, the last value holds."""
        mean = np.repeat(backtest.last[:, None], self.horizon, axis=1)
        origins = backtest.record.origins
        _, theirs, ours = np.intersect1d(origins, self.test.origins, return_indices=True)
        mean[theirs] = method.values[ours]
        return Errors.of(f"{method.method} alone", backtest.truth, mean, method.seconds)


def _blend(networks: Sequence["ChangesNetwork"], unseen: Samples, learned: int) -> "Blend":
    from firedamp_trainer.learners.networks.blend import Blend

    changes = Blend(networks).predict(unseen.features)[0][:, : unseen.horizon]
    return Blend(networks, trust_in(changes, unseen, learned))
