"""Refuse an output that cannot be written, or that would destroy a file in use."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from firedamp.errors import UserError


def check_outputs(
    outputs: Mapping[str, str | os.PathLike[str] | None], inputs: Iterable[object]
) -> None:
    """Refuse, before the work starts, any output that cannot be written or would replace a file
    that the command reads or writes. `outputs` is keyed by option.
    """
    taken = {Path(path).resolve() for path in inputs if isinstance(path, str | os.PathLike)}
    for option, name in outputs.items():
        if not name:
            continue
        if (path := Path(name)).is_dir():
            raise UserError(f"{option} {path}: that is a folder; name a file")
        if not path.parent.is_dir():
            raise UserError(f"{option} {path}: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UserError(f"{option} {path}: no permission to write there")
        if path.resolve() in taken:
            raise UserError(
                f"{option} {path}: this command reads or writes that file already, "
                "and would overwrite it"
            )
        taken.add(path.resolve())
