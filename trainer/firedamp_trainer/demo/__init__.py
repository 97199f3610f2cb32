"""Simulated mines, and the demo that runs on one. Nothing here is measured."""
