"""Text for people, in logs, messages and the terminal."""

import unicodedata


def printable(text: str) -> str:
    r"""Escape every character that could end a line or control a terminal, as TOML would.

    >>> print(printable("CH₄\n\x1b[2J"))
    CH₄\n\u001b[2J
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1].replace(r"\x", r"\u00") for c in text)


def fold(name: str) -> str:
    """A name without what people vary when they type it: case, spaces and subscripts.

    >>> fold(" CH₄ Return") == fold("ch4 return")
    True
    """
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "row"), counted(9357, "row")
    ('1 row', '9,357 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
