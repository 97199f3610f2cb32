"""The workstation's part of firedamp: histories in; models and reports out. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firedamp.errors import UserError
    from firedamp_trainer.api.backtests import Backtest, backtest
    from firedamp_trainer.api.histories import read
    from firedamp_trainer.api.models import Model, load
    from firedamp_trainer.api.trainings import train
    from firedamp_trainer.history import History

__all__ = ["Backtest", "History", "Model", "UserError", "backtest", "load", "read", "train"]


def __getattr__(name: str) -> Any:
    """The command line imports this package even where the `train` extra is not installed."""
    for module in ("histories", "models", "trainings", "backtests") if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.api.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
