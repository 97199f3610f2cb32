"""Derived quantities. Each is a formula: its own, or the one that its `kind` stands for."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from firedamp.config.formula import Node, names_in, parse
from firedamp.config.section import Name, must
from firedamp.config.sensors import QuantityConfig
from firedamp.errors import UserError

Kind = Literal["ratio", "graham", "young", "jones_trickett", "explosibility"]
FORMULAS: dict[Kind | None, str] = {
    "ratio": "{numerator} / {denominator}",
    "graham": "100 * {co} / deficit({o2}, {n2})",
    "young": "{co2} / deficit({o2}, {n2})",
    "jones_trickett": "({co2} + 0.75 * {co} - 0.25 * {h2}) / deficit({o2}, {n2})",
    "explosibility": "explosibility({ch4}, {o2}, {co}, {h2})",
}
ROLES: dict[Any, tuple[tuple[str, ...], tuple[str, ...]]] = {
    # The inputs that each kind needs, and those that it takes if they are there.
    "ratio": (("numerator", "denominator"), ()),
    "graham": (("co", "o2", "n2"), ()),
    "young": (("co2", "o2", "n2"), ()),
    "jones_trickett": (("co2", "co", "o2", "n2"), ("h2",)),
    "explosibility": (("ch4", "o2"), ("co", "h2")),
}
_GASES = ("o2", "ch4", "co2", "co", "h2")
"""All that is not nitrogen."""
_NAMES_A_SENSOR = must(lambda text: names_in(parse(text)), "it names no sensor")


class DerivedConfig(QuantityConfig):
    TABLE = "derived"

    kind: Kind | None = None
    formula: Annotated[str, _NAMES_A_SENSOR] | None = Field(None, exclude_if=not_)
    """Left out of a model file that has none, which release 0.2.0 can then still read."""
    inputs: dict[str, Name] = {}
    """Role, or name in the formula -> sensor. A name that is not given is its sensor's own."""
    ppm: tuple[str, ...] | None = None
    """The roles of an index that come in ppm, not %. Default: those whose sensor's unit says so."""

    @model_validator(mode="after")
    def _roles(self) -> Self:
        if bool(self.formula) == bool(self.kind):
            raise ValueError('give either a formula, such as "co / co2", or a kind')
        if self.formula:
            names = names_in(self.tree)
            self.inputs.update({name: name for name in names} | self.inputs)
            if self.ppm or self.inputs.keys() - names:
                raise ValueError("a formula takes no ppm, and only its own names as inputs")
            return self
        needed, optional = ROLES[self.kind]
        roles = ", ".join([*needed, *(f"optionally {role}" for role in optional)])
        if "n2" in needed and "n2" not in self.inputs:
            roles += "; or, for nitrogen by difference, ch4 and co2 in place of n2"
            needed, optional = (*needed[:-1], "ch4", "co2"), _GASES
        if not set(needed) <= self.inputs.keys() <= {*needed, *optional}:
            raise ValueError(f"the inputs of a {self.kind} are {roles}")
        if not set(self.ppm or ()) <= self.inputs.keys():
            raise ValueError(f"ppm lists roles, out of {', '.join(self.inputs)}")
        return self

    @property
    def tree(self) -> Node:
        if self.formula:
            return parse(self.formula)
        in_ppm = () if self.kind == "ratio" else self.ppm or ()
        terms = dict.fromkeys(_GASES, "0")
        terms |= {role: f"({role} / 1e4)" if role in in_ppm else role for role in self.inputs}
        terms.setdefault("n2", " - ".join(["100", *map(terms.__getitem__, _GASES)]))
        return parse(FORMULAS[self.kind].format_map(terms), own=True)


def in_order(derived: Mapping[str, DerivedConfig]) -> list[str]:
    """Their names and their inputs', each after all that it is computed from."""
    graph = {name: each.inputs.values() for name, each in derived.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise UserError(f"derived: {' -> '.join(error.args[1])} is a circle") from None
