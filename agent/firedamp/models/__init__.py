"""The model file, and the LiteRT interpreter that runs its graph."""

from firedamp.models.file import FORMAT_VERSION, load_models, open_model, read_model, write_model
from firedamp.models.runner import Runner

__all__ = ["FORMAT_VERSION", "Runner", "load_models", "open_model", "read_model", "write_model"]
