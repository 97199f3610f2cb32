"""Paths into a JSON payload, such as `values.ch4`, `channels[0]` or `values["T.1"]`."""

import json
import re
from contextlib import suppress
from typing import TypeAlias

Steps: TypeAlias = tuple[str, ...]

_STEP = re.compile(
    r"""(?:^|\.)(?P<key>[^.\[\]]+)
      | \.?\[\s*(?:(?P<index>[0-9]+)|(?P<quoted>"(?:[^"\\]|\\.)*"))\s*\]""",
    re.VERBOSE,
)
_PLAIN_KEY = re.compile(r"\w([\w /%()-]*[\w%)])?")


def split_path(path: str) -> Steps:
    """The keys that a path goes through. A key of digits also picks an item from a list.

    >>> split_path('values["T.1"].raw[0]'), split_path("$")
    (('values', 'T.1', 'raw', '0'), ())
    """
    rest = re.sub(r"^\$(?=$|[.\[])", "", path)  # JSONPath's name for the whole payload
    steps = list(_STEP.finditer(rest))
    if path and "".join(step[0] for step in steps) == rest:
        with suppress(ValueError):
            return tuple(
                step["key"] or step["index"] or json.loads(step["quoted"]) for step in steps
            )
    raise ValueError(f'{path!r} is not a path such as values.ch4, list[0] or values["T.1"]')


def join_path(steps: Steps) -> str:
    """The spelling that `split_path` reads back.

    >>> print(join_path(("values", "T.1", "瓦斯")))
    values["T.1"].瓦斯
    """
    parts = [
        f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{json.dumps(key, ensure_ascii=False)}]"
        for key in steps
    ]
    return "".join(parts).removeprefix(".") or "$"
