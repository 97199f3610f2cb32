"""Paths into a JSON payload, such as `values.ch4`, `channels[0]` or `values["T.1"]`."""

import json
import re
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
    steps: list[str] = []
    position = 0
    while position < len(rest) and (step := _STEP.match(rest, position)):
        try:
            steps.append(
                json.loads(step["quoted"]) if step["quoted"] else step["key"] or step["index"]
            )
        except ValueError:
            break
        position = step.end()
    if not path or position < len(rest):
        raise ValueError(f'{path!r} is not a path such as values.ch4, list[0] or values["T.1"]')
    return tuple(steps)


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
