"""Errors, split by whose fault they are.

A user's mistake is a `UserError`: one line, exit status 2. A sensor's bad payload is no
exception but a counted `events.Rejection`. Anything else is our bug, and gets a traceback.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its `args` are the user's mistakes. Each names its cause and, where it can, the fix."""

    def __str__(self) -> str:
        return "; ".join(self.args)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The tail of a message about a mistyped name, or nothing if no name is near.

    >>> "unknown key" + did_you_mean("Limit", ["limits", "topic"])
    "unknown key (did you mean 'limits'?)"
    """
    folded = {each.casefold(): each for each in known}
    near = [repr(folded[match]) for match in get_close_matches(name.casefold(), folded)]
    return f" (did you mean {' or '.join(near)}?)" if near else ""
