"""The trainer's subcommands, which `firedamp.cli` finds through an entry point.

This module must import without the `train` extra, so that they can say how to install it.
"""

COMMANDS = {
    name: (f"firedamp_trainer.commands.{name}", summary)
    for name, summary in {
        "demo": "simulate two longwalls, train, and watch real agents warn",
        "inspect": "describe a history or a model",
        "train": "turn a history into a model file and a report",
        "backtest": "show what the gateway would have published for a history",
        "compare": "say whether a new model is better than the old one",
        "review": "report what a gateway or the mine really published",
        "replay": "publish a history as the configured sensors",
        "sample": "write a simulated table to try a recipe on",
    }.items()
}
