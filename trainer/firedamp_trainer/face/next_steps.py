"""What to type once a face has been trained."""

import shlex
from collections.abc import Iterator, Sequence
from os.path import relpath
from pathlib import Path

from firedamp.commission.proposal import toml, toml_key
from firedamp_trainer.face.heads import Head


def next_steps(
    trained: Sequence[tuple[Head, Path | None]],
    config: Path,
    data: Sequence[Path],
    exclude: Sequence[Path],
) -> Iterator[str]:
    """Each head comes with the file of the model that it is to replace, if there is one."""
    serve, compare = [], []
    for head, previous in trained:
        if not (head.config and head.config.model and head.config.model.name == head.out.name):
            path = toml(Path(relpath(head.out, config.parent)).as_posix())
            serve.append(f"  model = {path}  # under [forecasts.{toml_key(head.name)}]")
        if previous:
            words = [previous, head.out, *data, "--config", config]
            words += [word for path in exclude for word in ("--exclude", path)]
            compare.append(
                f"  firedamp compare {shlex.join([*map(str, words), f'--forecast={head.name}'])}"
            )
    if serve:
        yield from (f"To serve them, give each forecast in {config} its model:", *serve, "")
    if compare:
        yield "To compare the old models with the new, on rows that neither learned from:"
        yield from (*compare, "")
