"""What to write in place of the Python that kernels do not have."""

import ast
import functools
import math
from typing import Any

import numpy as np

from ..errors import suggestion
from ..ir.types import Type, scalar_of_dtype
from . import intrinsics

EXPRESSIONS: dict[type[ast.expr], tuple[str, str]] = {
    ast.List: ("lists", "use sl.scratch(T, n), or a tuple"),
    ast.ListComp: ("comprehensions", "fill sl.scratch(T, n) in a loop"),
    ast.GeneratorExp: (
        "generator objects",
        "pass it to sum, min, max, any or all",
    ),
    ast.SetComp: ("comprehensions", "write a loop"),
    ast.DictComp: ("comprehensions", "write a loop"),
    ast.Dict: ("dictionaries", "use an array as the table"),
    ast.Set: ("sets", "use a tuple"),
    ast.Lambda: ("lambdas", "define another kernel"),
    ast.JoinedStr: ("strings", "return numbers, and format them in Python"),
    ast.Starred: ("starred expressions", "name each value"),
    ast.Yield: ("yields inside expressions", "make the yield a statement of its own"),
}
STATEMENTS: dict[type[ast.stmt], tuple[str, str]] = {
    ast.FunctionDef: ("nested functions", "make it a kernel of its own"),
    ast.ClassDef: ("class statements", "define the record outside the kernel"),
    ast.Try: ("try statements", "test for the condition with if"),
    ast.Raise: ("raise statements", 'use `assert ok, "message"`, or return a value that marks it'),
    ast.With: ("with statements", "do that work in Python"),
    ast.Import: ("imports", "import it at the top of the file"),
    ast.ImportFrom: ("imports", "import it at the top of the file"),
    ast.Global: ("global variables", "take the value as a parameter, and return the new one"),
    ast.Nonlocal: ("nonlocal variables", "take the value as a parameter, and return the new one"),
    ast.Delete: ("del statements", "remove it"),
}

_LETTERS = 'text is bytes: compare them, as in ord("0") <= c <= ord("9")'
_BY_NAME = {
    **dict.fromkeys(("chr", "str", "bytes"), _LETTERS),
    **dict.fromkeys(("list", "bytearray"), "use sl.scratch(T, n)"),
    **dict.fromkeys(("zeros", "zeros_like", "empty", "empty_like"), "use sl.scratch(T, *shape)"),
    **dict.fromkeys(("sorted", "map", "filter"), "write it as a loop"),
    **dict.fromkeys(("sum", "min", "max", "any", "all", "abs"), "use Python's own {}()"),
    "minimum": "use min(a, b)",
    "maximum": "use max(a, b)",
    "clip": "use min(max(x, low), high)",
    "where": "use `a if condition else b`",
    "argmin": "use min(range(len(a)), key=lambda i: a[i])",
    "argmax": "use max(range(len(a)), key=lambda i: a[i])",
    "dot": "use sum(x * y for x, y in zip(a, b))",
    "mean": "use sum(a) / len(a)",
    "complex": "use a tuple or a record of two floats",
    "from_bytes": "widen and shift each byte, as in sl.u32(a[0]) << 8 | a[1]",
    "print": "return the value, and call the kernel from Python to see it",
}
_ARRAY_METHODS = {
    **{name: _BY_NAME[name] for name in ("argmin", "argmax", "dot", "mean")},
    **dict.fromkeys(("sum", "min", "max", "any", "all"), "use {}(a)"),
    "append": "yield each item, or fill sl.scratch(T, n) and return a slice of it",
    "count": "use sum(x == value for x in a)",
    "fill": "use a[:] = value",
    "split": "find each separator in a loop, and yield the slices between them",
    "startswith": 'compare a slice, as in a[:3] == b"GET"',
    "endswith": 'compare a slice, as in len(a) >= 3 and a[len(a) - 3 :] == b".gz"',
}


def for_attribute_of_array(name: str) -> str:
    return _ARRAY_METHODS.get(name, "use len(a), a.shape, or a loop").format(name)


def for_attribute_of_stream(name: str, members: list[str], record: Type) -> str:
    if name in getattr(record, "names", ()):
        return "map a kernel that returns that field of each record"
    if name in ("zip", "cross", "join"):
        return f"write sl.{name}(xs, ys)"
    if name in ("sum", "min", "max", "mean", "count"):
        return "use reduce, with a kernel for one step"
    known = [member for member in members if not member.startswith("_")]
    return f"{suggestion(name, known)}its operators are {', '.join(known)}"


def for_operand(given: object) -> str:
    """For what a stream's operator was given in place of a kernel."""
    if isinstance(given, functools.partial):
        return "pass the kernel itself, and its fixed values by keyword"
    if hasattr(given, "trace") and callable(given):
        return "call a program on the stream instead"
    if not callable(given):
        return "pass the kernel itself, without calling it"
    return "define it with def, under @sl.kernel"


def for_function(function: Any, known: list[str]) -> str:
    """`known` names the functions of `math` that kernels have."""
    name = getattr(function, "__name__", "")
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None) or type(owner).__module__
    if any(function is x for x in (range, enumerate, zip, reversed, intrinsics.parallel)):
        return "use it directly in a for statement"
    if module.endswith("random") or module.startswith("numpy.random"):
        return "pass a seed in, and step it: seed = seed * 6364136223846793005 + 1, in sl.u64"
    if module != "numpy" and hasattr(function, "__code__"):
        return "decorate it with @sl.kernel"
    if isinstance(function, type) and function in np.sctypeDict.values():
        if scalar := scalar_of_dtype(np.dtype(function)):
            return f"use sl.{scalar}(x)".replace("sl.bool", "bool")
    if name in _BY_NAME:
        return _BY_NAME[name].format(name)
    if (in_math := name.replace("arc", "a").replace("power", "pow")) in known:
        return f"use math.{in_math}"
    if owner is math:
        return f"{suggestion(name, known)}of math, kernels have {', '.join(known)}"
    if module == "numpy" or isinstance(function, np.ufunc):
        return "use sl.scratch for a new array, the math module for numbers, and loops for the rest"
    return "do that in Python, and pass the result in"
