"""Tables, and their layout for the terminal."""

from collections.abc import Collection, Sequence

from tabulate import tabulate

Table = Sequence[Collection[str]]
"""Rows of cells, each a list or a dict by heading. The first row holds the headings."""


def aligned(rows: Table, text_columns: int = 1) -> str:
    """The first columns hold text and are aligned left. Figures are aligned right.

    >>> print(aligned([["column", "mean"], ["ch4", "0.30"]]))
    column  mean
    ch4     0.30
    """
    left = ["left"] * text_columns
    return str(tabulate(rows, (), "plain", stralign="right", colalign=left, disable_numparse=True))


def headed(rows: list[dict[str, str]]) -> Table:
    """Under the headings of all their cells. A row may lack some.

    >>> print(aligned(headed([{"a": "1"}, {"b": "2"}])))
    a  b
    1
       2
    """
    return [{name: name for row in rows for name in row}, *rows]
