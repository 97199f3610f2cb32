"""Sparkplug B, as SCADA systems speak it. Imported, with protobuf, only when a sensor uses it."""

from firedamp.decode.sparkplug.format import SparkplugFormat

__all__ = ["SparkplugFormat"]
