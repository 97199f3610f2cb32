"""The gateway's part of firedamp: readings in; forecasts, alarms and metrics out."""

__version__ = "0.3.0"
