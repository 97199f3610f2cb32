"""The two simple rules that warnings must beat. Neither is tuned on the scored rows.

The *margin* warns from a fixed level, which is chosen on the rows before the scored ones. The
*record* rule warns past every reading of the last week, from half way to the limit.
"""

from math import ceil, log10

import numpy as np
import polars as pl

from firedamp.units import Floats, Mask
from firedamp_trainer.backtesting.forecasts import ForecastRecord, LimitRecord
from firedamp_trainer.backtesting.rises import resolution_of
from firedamp_trainer.backtesting.timeline import DAY_SECONDS, LimitStates, Timeline
from firedamp_trainer.backtesting.trace import TimeSeries
from firedamp_trainer.backtesting.tradeoff import fits

EARLIER_SECONDS = 14 * DAY_SECONDS
LEAST_EARLIER_SECONDS = 3 * DAY_SECONDS
NARROWEST_MARGIN = 0.25
"""As a share of the way from the limit to the usual reading."""
MARGINS = 100
"""About this many margins are tried."""
RECORD_DELAY_HORIZONS = 4
"""Newer readings are left out of the record, or a rise would be its own."""


class SimpleRules:
    """For one limit. Levels are negated for a low limit, so that higher is always worse."""

    def __init__(self, record: ForecastRecord, limit: LimitRecord) -> None:
        self._sign = sign = -1 if limit.states.low else 1
        self._at, self._horizon = sign * limit.config.at, limit.states.timeline.horizon_seconds
        self._longest_hold = max(record.hold_seconds, self._horizon)
        times, values = gas = TimeSeries(record.times, sign * record.values)

        end = times[times < record.start].max(initial=-np.inf)
        if end < times[0] + self._horizon:  # with no earlier rows, the first day says what is usual
            end = times[0] + DAY_SECONDS
        self._earlier = gas.between(end - EARLIER_SECONDS, end)
        self._usual = float(np.median(self._earlier.values))
        self.half_way = sign * (self._usual + self._at) / 2

        # A horizon in which the limit was reached sets no record.
        horizons = times // self._horizon
        calm = np.where(np.isin(horizons, horizons[values >= self._at]), -np.inf, values)
        peaks = pl.Series(calm).rolling_max_by(pl.from_epoch(pl.Series(times), "s"), "7d")
        self._records = TimeSeries(times + RECORD_DELAY_HORIZONS * self._horizon, peaks.to_numpy())

    def levels(self, values: Floats) -> list[float]:
        """From the limit itself, which never warns, to the safest values, in the sensor's steps."""
        room = self._at - float(np.quantile(self._sign * values, 0.01))
        if room <= 0:
            return [self._sign * self._at]
        step = max(10.0 ** round(log10(room / MARGINS)), float(f"{resolution_of(values):.1g}"))
        levels = self._at - step * np.arange(ceil(room / step) + 1)
        return [float(f"{self._sign * each:.10g}") for each in levels]

    def margin(self, false_a_week: float) -> float:
        """The narrowest margin, widened for as long as the earlier rows keep to this rate."""
        times, values = self._earlier
        seconds = np.minimum(np.diff(times, append=times[-1]), self._longest_hold)
        timeline = Timeline(times, seconds, values >= self._at, self._horizon)
        narrowest = self._at - NARROWEST_MARGIN * (self._at - self._usual) + 1e-9
        enough_rows = seconds.sum() >= LEAST_EARLIER_SECONDS
        level, *wider = self.levels(self._sign * values)
        for each in wider:
            cost = timeline.counts((values >= self._sign * each) & ~timeline.exceeded)
            kept = enough_rows and fits(7 * cost.false_a_day, cost.time_under_warning, false_a_week)
            if not kept and self._sign * level <= narrowest:
                break
            level = each
        return level

    def past_record(self, states: LimitStates, level: float) -> Mask:
        """Wherever the reading is at this level or beyond, and past the week's record."""
        within = self._sign * states.values <= self._records.at(states.timeline.times)
        return states.warned_from(level) & ~within
