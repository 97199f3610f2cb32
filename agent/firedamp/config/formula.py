"""Read a formula into a tree. Python's parser finds its structure, and nothing is executed."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

from firedamp.units import parse_duration

MAX_CHARACTERS, MAX_PARTS = 1000, 100
MAX_SPAN_SECONDS = 366 * 86400
SPANS = ("change", "mean", "lowest", "highest")
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_NUMBER, _QUOTED = r"\d*\.?\d+(?:[eE][-+]?\d+)?(?!\w)", "\"[^\"]*\"|'[^']*'"
_WORD = re.compile(rf"({_NUMBER})|\w+|{_QUOTED}")
_GRAMMAR = (
    "a formula has numbers, names, + - * /, min(a, b), max(a, b), abs(a), and change, mean, "
    "lowest or highest as in mean(a, '7d'); put a name in quotes if it has spaces or signs"
)


class Call(NamedTuple):
    function: str
    arguments: tuple["Node", ...]
    seconds: float = 0.0
    """The length of its span, if it has one."""


Node: TypeAlias = Call | str | float
"""A string is the name of an input."""


@lru_cache(maxsize=1024)
def parse(text: str, own: bool = False) -> Node:
    """Raises a `ValueError` that names the place of the mistake.

    The agent's `own` formulas may call functions that a config's may not.

    >>> parse("return - 'Goaf CO'")
    Call(function='-', arguments=('return', 'Goaf CO'), seconds=0.0)
    >>> parse("change(044A02, '3h')")
    Call(function='change', arguments=('044A02',), seconds=10800.0)
    """
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a formula has at most {MAX_CHARACTERS} characters")
    # A sensor's name need not be one of Python's, so the parser sees each as a row of x.
    masked = _WORD.sub(lambda word: word[1] or "x" * len(word[0]), re.sub(r"\s", " ", text))
    masked = re.sub(r"[^ -~]|#", "?", masked)

    def mistake(place: int, why: str = _GRAMMAR) -> ValueError:
        return ValueError(f"at character {place + 1}, {text[place : place + 20]!r}: {why}")

    def spelled(node: ast.expr) -> str:
        return text[node.col_offset : node.end_col_offset].strip("\"'")

    def convert(node: ast.expr) -> Node:
        match node:
            case ast.Name() if spelled(node):
                return spelled(node)
            case ast.Constant(int() | float()):
                return float(spelled(node))
            case ast.UnaryOp(ast.USub(), operand):
                return Call("-", (0.0, convert(operand)))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Call(_OPERATORS[type(operator)], (convert(left), convert(right)))
            case ast.Call(function, [value, ast.Name() as span], []) if spelled(function) in SPANS:
                return Call(spelled(function), (convert(value),), seconds_in(span))
            case ast.Call(function, arguments, []):
                name, parts = spelled(function), tuple(map(convert, arguments))
                if name in ("min", "max") and len(parts) > 1:
                    return reduce(lambda *pair: Call(name, pair), parts)
                if own or (name, len(parts)) == ("abs", 1):
                    return Call(name, parts)
        raise mistake(node.col_offset)

    def seconds_in(span: ast.expr) -> float:
        try:
            if (seconds := parse_duration(spelled(span))) <= MAX_SPAN_SECONDS:
                return seconds
        except ValueError:
            pass
        raise mistake(span.col_offset, "a span is a duration such as '15m' or '7d', up to a year")

    if len(re.findall(r"[-+*/(,]", masked)) > MAX_PARTS:
        raise ValueError(f"a formula has at most {MAX_PARTS} operators, brackets and commas")
    try:
        return convert(ast.parse(masked, mode="eval").body)
    except SyntaxError as error:
        raise mistake((error.offset or len(text)) - 1) from None


def misread(text: str | None, names: Iterable[str]) -> Iterator[str]:
    """A complaint for each name that stands in the formula as arithmetic, like co-2 or 044E02."""
    bare = re.sub(_QUOTED, "?", text or "")
    for name in names:
        odd = "-" in name or re.fullmatch(_NUMBER, name)
        if odd and re.search(rf"(?i)(?<![\w.]){re.escape(name)}(?![\w.])", bare):
            yield f"put the name {name} in quotes; if it is arithmetic, spell it another way"


def walk(node: Node) -> Iterator[Node]:
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from walk(argument)


def names_in(node: Node) -> list[str]:
    return [each for each in walk(node) if isinstance(each, str)]
