"""Sizes in a graph, which are constants or come from a program's arguments.

Python's `len` must give a number, so a graph whose sizes come from arguments is made for one
value of each. `Parameter.size` says which, and an executable makes another graph for another.
"""

import numpy as np

from ...ir import graph
from ...ir.graph import Operator
from ...ir.types import I64, MAX_LENGTH, Scalar
from ..definitions.source import caller, refuse
from .symbols import Argument, Symbol


def whole_number(value: object, what: str, least: int = 1, most: int = MAX_LENGTH) -> int:
    """Of what cannot follow a program's arguments."""
    if isinstance(value, Symbol):
        refuse(f"{what} must be known when the graph is built", "use a Python constant")
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        refuse(f"{what} cannot be {value!r}", f"use a whole number from {least} to {most:,}")
    return int(value)


def size_of(value: object, what: str) -> int:
    return whole_number(_integer(value, what)._size() if isinstance(value, Symbol) else value, what)


def count_of(value: object, what: str) -> Operator:
    """A number of records. It does not shape the graph, and so stays a fixed value."""
    if not isinstance(value, Symbol):
        return graph.Constant(I64, caller(), name="n", value=whole_number(value, what, 0, I64.high))
    op = _integer(value, what)._operator
    op.is_count = True
    return op


def _integer(symbol: Symbol, what: str) -> Argument:
    type = symbol._operator.type
    if not (isinstance(symbol, Argument) and isinstance(type, Scalar) and type.is_integer):
        fix = "use a Python constant, an integer parameter of the program, or len() of an array one"
        refuse(f"{what} must be a whole number that is known when a run starts", fix)
    return symbol
