"""Limits, and what a sensor's readings and silences do to them."""
