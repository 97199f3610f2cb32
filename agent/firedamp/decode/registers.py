"""A number that a gateway passes on as the 16-bit Modbus registers that hold it."""

from contextlib import suppress
from typing import Any

import numpy as np

from firedamp.config.paths import Steps
from firedamp.config.payload import REGISTER_BITS, PayloadConfig
from firedamp.decode.document import look_up, parse
from firedamp.decode.format import ABSENT, Unreadable
from firedamp.decode.values import code_of

_MAX_TEXT = 2000
"""A Modbus read gives at most 125 registers."""


class Registers:
    """A path that ends in a number names the first register. Any other names the whole block.

    >>> floats = PayloadConfig(topic="t", registers="float32", word_order="low_first")
    >>> Registers(floats, ("data", "1")).read([7, 47186, 16030])
    0.31
    """

    def __init__(self, config: PayloadConfig, path: Steps | None) -> None:
        last = path[-1] if path else ""
        numbered = last.isdecimal() and len(last) < 9
        self.block = path[:-1] if path and numbered else path
        """The path of all the registers. None for the message itself, or its key `value`."""
        first, count = int(last) if numbered else 0, REGISTER_BITS[config.registers or ""] // 16
        self._keys = [str(first + each).zfill(len(last) * numbered) for each in range(count)]
        if config.word_order == "low_first":
            self._keys.reverse()
        self._is_float = config.registers == "float32"

    def read(self, block: Any) -> object:
        """An integer is given unsigned. What holds no such number is given as text, to quote."""
        listed = block if type(block) is dict else as_list(block)
        sent = [look_up(listed, (key,)) for key in self._keys]
        if type(block) is dict and all(each is ABSENT for each in sent):
            return ABSENT
        number = 0
        for word in map(code_of, sent):
            if type(word) is not int or not -(1 << 15) <= word < 1 << 16:
                return str(listed)
            number = number << 16 | word & 0xFFFF
        if self._is_float:
            # Widened as it is, a float's 0.7 is 0.699999988, and would not reach a limit of 0.7.
            return float(str(np.uint32(number).view(np.float32)))
        return number


def as_list(block: Any) -> list[Any]:
    """Some gateways quote the list, as in "[160]", and some send one register bare."""
    if type(block) is str and block.lstrip().startswith("[") and len(block) <= _MAX_TEXT:
        with suppress(Unreadable):
            block = parse(block.encode(errors="replace"))
    return block if type(block) is list else [block]
