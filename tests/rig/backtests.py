"""Backtests of made-up histories under a config, with no file and no trained model."""

import tomllib

import numpy as np

from firedamp.config.settings import Settings
from firedamp_trainer.backtesting.forecasts import backtest
from firedamp_trainer.backtesting.setups import setup_from_config
from firedamp_trainer.history import History

T0 = 1_772_352_000.0


def wander(rows, level=0.3, spread=0.03, resolution=0.01, seed=0):
    """TimeSeries that keep returning to their level."""
    shocks = np.random.default_rng(seed).normal(0, spread * 0.44, rows)
    values = level + np.convolve(shocks, 0.9 ** np.arange(60))[:rows]
    return np.round(np.round(values / resolution) * resolution, 9)


def history_of(**columns):
    """One row a minute."""
    rows = len(next(iter(columns.values())))
    return History(T0 + 60.0 * np.arange(rows), columns, 60.0)


def config_of(ch4="limits = { alarm = 1.0 }", more="", forecast='sensor = "ch4"'):
    """The horizon is ten minutes."""
    shape = "" if "model" in forecast else 'step = "1m"\nhorizon = "10m"'
    return f'[sensors.ch4]\ntopic = "ch4"\n{ch4}\n{more}\n[forecasts.gas]\n{forecast}\n{shape}\n'


def record_of(history, config=None, model=None, **options):
    settings = Settings(**tomllib.loads(config or config_of()))
    return backtest(setup_from_config(settings, model, None, history, "gas"), history, **options)
