"""The two kinds of channel, each of which puts its model's figures into a message."""

from collections import defaultdict
from functools import partial
from math import inf, isnan

import numpy as np

from firedamp.alarms.limit import Limit
from firedamp.engine.channel import VALID_STEPS, Channel
from firedamp.engine.facts import Facts
from firedamp.engine.plans import EstimatePlan, ForecastPlan
from firedamp.forecast.bands import COVERAGE
from firedamp.forecast.budget import Budget
from firedamp.forecast.estimator import Estimator
from firedamp.forecast.forecaster import Forecaster
from firedamp.messages import Estimate, Forecast, LimitForecast, Problem, Status
from firedamp.neighbours.face import fit_to_learn
from firedamp.state import State
from firedamp.stream.grid import Layout, Window
from firedamp.units import rough_duration

PLAUSIBLE = 0.05
"""A limit that is less likely than this, and does not warn, is given no earliest time."""
RAISED_SECONDS = 3 * 86400
"""A threshold that has stood raised for this long is a problem, since the face may be worsening."""


class ForecastChannel(Channel[Forecast]):
    def __init__(self, name: str, plan: ForecastPlan) -> None:
        self.plan, task = plan, plan.task
        self.forecaster = Forecaster(task, plan.model)
        self.limits: list[Limit] = []
        """The target's, in the order of the task's thresholds."""
        self._budgets = defaultdict[tuple[str, float], Budget](
            partial(Budget, task.step_seconds, task.horizon)
        )
        self.names: list[str] = []
        """Of its columns, for people."""
        self._doubted = False  # a head among them reads low, so the newest slot teaches nothing
        self._forecast_window: Window | None = None
        self._sensor = plan.sources[0].sensor or task.columns[0]
        length = self.forecaster.length
        layout = Layout(task.columns, task.step_seconds, length, task.max_gap, plan.lead)
        holds = [source.max_silence * source.on_change for source in plan.sources]
        super().__init__(name, plan.sources, layout, holds)

    def watch(self, limits: list[Limit], sharing: int) -> None:
        """So many forecasts of the target are `sharing` each limit's budget."""
        self.limits, self._sharing, before = limits, sharing, self._budgets.copy()
        self._budgets.clear()
        for limit in limits:
            nearer = (
                each.config.warn and each.low == limit.low and not limit.reached_by(each.config.at)
                for each in limits
            )
            budget = self._budgets[_key(limit)] = before[_key(limit)]
            budget.allow(limit.config.false_a_week / sharing, lowers=not any(nearer))

    def reset(self) -> None:
        self.forecaster = Forecaster(self.plan.task, self.plan.model)
        self._budgets.clear()
        self.watch(self.limits, self._sharing)

    def settled(self, limit: Limit) -> bool:
        """Whether its warning may end."""
        return self._budgets[_key(limit)].ended

    def lose(self, column: int, wall: float, problem: Problem | None = None) -> None:
        if column == 0:
            for budget in self._budgets.values():
                budget.excuse()
        super().lose(column, wall, problem)

    def facts(self) -> Facts:
        """What had been measured by the origin of the newest forecast."""
        task, window = self.plan.task, self._forecast_window
        assert window
        return Facts(window, task.step_seconds, task.horizon, self.names, self.forecaster.spreads)

    def dump(self) -> State:
        identity = {"learner": self._learner(), "target": self._target()}
        budgets = [[*key, budget.dump()] for key, budget in self._budgets.items()]
        return (
            super().dump() | identity | {"forecaster": self.forecaster.dump(), "budgets": budgets}
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["learner"] == self._learner():
            self.forecaster.restore(state["forecaster"])
        elif state.get("target") == self._target():
            self.forecaster.take_over(state["forecaster"])
        if state.get("target", [None])[0] == self._sensor:
            for name, at, budget in state.get("budgets", ()):
                self._budgets[name, at].restore(budget)

    def _learner(self) -> list[object]:
        """What has been learned holds only for the same model on the same sensors."""
        task, sensors = self.plan.task, [source.sensor for source in self.sources]
        return [self.forecaster.model_id, task.step_seconds, task.horizon, task.max_gap, sensors]

    def _target(self) -> list[object]:
        """The target's past levels hold for any model. Other limits may mean another scale."""
        task = self.plan.task
        return [self._sensor, task.step_seconds, sorted(each.at for each in task.thresholds)]

    def _restart(self) -> None:
        super()._restart()
        self.forecaster.restart()

    def _observe(self, window: Window) -> None:
        lesson = fit_to_learn(window, self.sensors)
        self._doubted = lesson is not window
        self.forecaster.observe(lesson)

    def _remark(self) -> Problem | None:
        for limit in self.limits:
            budget, config = self._budgets[_key(limit)], limit.config
            if (
                budget.raised_seconds >= RAISED_SECONDS
                and config.warn
                and not config.warn_probability
            ):
                detail = (
                    f"The gas has often come near {config.at:g} for "
                    f"{rough_duration(budget.raised_seconds)}, so a warning now needs a chance of "
                    f"{budget.threshold:.0%}, and comes later. See if the air is worsening. "
                    "For earlier warnings, allow more false ones with false_a_week."
                )
                return Problem("warns later", detail, f"{limit.key}.false_a_week")
        return None

    def _compute(self, window: Window, origin: float) -> Forecast:
        step = self.plan.task.step_seconds
        expires = origin + VALID_STEPS * step
        if not (figures := self.forecaster.forecast(window)):
            return self._without_figures("warming_up", origin, expires)
        self._forecast_window, limits = window, []
        for limit, (probability, first) in zip(self.limits, figures.passages, strict=True):
            seconds = earliest = None
            if limit.reached_by((min if limit.low else max)(figures.mean)):
                seconds = (list(map(limit.reached_by, figures.mean)).index(True) + 1) * step
            budget = self._budgets[_key(limit)]
            if not self._doubted:
                budget.add(probability)
            needed = budget.judge(probability, limit.config.warn_probability, limit.reached_at)
            if first and (seconds or probability >= PLAUSIBLE or not budget.ended):
                earliest = min(first * step, seconds or inf)
            limits.append(
                LimitForecast(limit.name, limit.config.at, probability, seconds, earliest, needed)
            )
        last, imputed = window.newest[0], int(np.count_nonzero(window.imputed))
        return Forecast(
            self.name,
            self._sensor,
            "ok",
            origin,
            expires,
            step,
            self.plan.task.unit,
            figures.model,
            last=None if isnan(last) else float(f"{last:.10g}"),
            mean=figures.mean,
            lower=figures.lower,
            upper=figures.upper,
            coverage=COVERAGE,
            limits=limits,
            imputed=round(imputed / window.imputed.size, 4) if imputed else 0.0,
            missing_inputs=figures.missing_inputs,
        )

    def _without_figures(self, status: Status, origin: float | None, expires: float) -> Forecast:
        task, model = self.plan.task, self.forecaster.model_id
        return Forecast(
            self.name, self._sensor, status, origin, expires, task.step_seconds, task.unit, model
        )


def _key(limit: Limit) -> tuple[str, float]:
    """A limit that is moved starts a new record."""
    return limit.name, limit.config.at


class EstimateChannel(Channel[Estimate]):
    """Inputs are often read at different rates, so all but the lead hold their last value."""

    def __init__(self, name: str, plan: EstimatePlan) -> None:
        self.plan = plan
        self._estimator = Estimator(plan.model)
        self._columns = tuple(source.column for source in plan.sources)
        holds = [s.max_silence * (s.on_change or i > 0) for i, s in enumerate(plan.sources)]
        super().__init__(name, plan.sources, Layout(self._columns, plan.step_seconds, 1, 0), holds)

    def _compute(self, window: Window, origin: float) -> Estimate:
        plan = self.plan
        values = dict(zip(self._columns, window.newest, strict=True))
        expires = origin + max(VALID_STEPS * plan.step_seconds, self._lead_silence)
        return self._estimator.message(
            self.name, {**values, **plan.constants}, origin, expires, plan.unit
        )

    def _without_figures(self, status: Status, origin: float | None, expires: float) -> Estimate:
        return Estimate(
            self.name, status, origin, expires, self.plan.unit, model=self.plan.model.id
        )
