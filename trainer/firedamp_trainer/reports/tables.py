"""Tables for the terminal."""

from collections.abc import Mapping, Sequence

from tabulate import tabulate


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first columns hold text and are aligned left. Figures are aligned right.

    >>> print(aligned([["column", "mean"], ["ch4", "0.30"]]))
    column  mean
    ch4     0.30
    """
    sides = ["left" if i < text_columns else "right" for i in range(len(rows[0]))]
    return str(tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True))


def headed(rows: Sequence[Mapping[str, str]]) -> list[list[str]]:
    """Cells by their headings, as rows under those headings. A row may lack some.

    >>> headed([{"a": "1"}, {"b": "2"}])
    [['a', 'b'], ['1', ''], ['', '2']]
    """
    headings = list(dict.fromkeys(name for row in rows for name in row))
    return [headings, *([row.get(name, "") for name in headings] for row in rows)]
