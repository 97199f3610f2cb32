"""A monitoring system's exports, read as they are into one table."""

from firedamp.times import parse_time
from firedamp_trainer.history.load import read_history
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.table import ExcludedPeriod, History, Note, Notes

__all__ = [
    "ExcludedPeriod",
    "History",
    "Note",
    "Notes",
    "ReadOptions",
    "parse_time",
    "read_history",
]
