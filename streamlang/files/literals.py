"""Values as users type them, on the command line or in a cell."""

import ast
import math
import os
import re
import warnings
from decimal import Decimal
from typing import Any

from ..errors import InputError
from ..ir.types import BOOL, F32, U8, Array, Scalar, Type

TEXT = Array(U8, 1)

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.000")  # 9.000 is nine thousand in much of the world
_BOOLS = {"true": True, "false": False, "1": True, "0": False}
_WORDS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf, "infinity": math.inf}
_F32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity


def shown(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def parse_scalar(text: str, type: Scalar) -> Any:
    """Raises ValueError unless `type` can hold what is written."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if type.is_float:
        number = float(text)
        if abs(number) >= (_F32_OVERFLOW if type is F32 else math.inf) and "i" not in text.lower():
            raise ValueError(text)
        return number
    if type is BOOL:
        if text.lower() not in _BOOLS:
            raise ValueError(text)
        return _BOOLS[text.lower()]
    # Spreadsheets write whole numbers as 3.0, and NumPy as 3.0e+00.
    try:
        value = int(text, 16) if "x" in text.lower() else Decimal(text)
        is_whole = type.low <= value <= type.high and value == int(value)
    except ArithmeticError:
        is_whole = False
    if not is_whole or _THOUSANDS.fullmatch(text):
        raise ValueError(text)
    return int(value)


def read_literal(text: str, name: str, type: Type) -> Any:
    try:
        value = parse_scalar(text, type) if isinstance(type, Scalar) else _evaluated(text)
    except (ValueError, TypeError, OverflowError, SyntaxError, RecursionError, MemoryError):
        if type == TEXT:
            return os.fsencode(text)
        raise InputError(f"argument '{name}': {shown(text)} is neither a file nor {type}") from None
    if type == TEXT and not isinstance(value, list | tuple | bytes):
        return os.fsencode(text)
    return [value] if isinstance(type, Array) and isinstance(value, int | float) else value


def _evaluated(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text.strip(), mode="eval")
    return ast.literal_eval(_Spellings().visit(tree))


class _Spellings(ast.NodeTransformer):
    """Strings become bytes, unless they name fields. `nan`, `inf` and `true` are constants."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_WORDS[node.id.lower()]) if node.id.lower() in _WORDS else node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(os.fsencode(node.value)) if isinstance(node.value, str) else node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        return ast.Dict(node.keys, list(map(self.visit, node.values)))
