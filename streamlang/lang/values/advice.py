"""What to write in place of the Python that kernels do not have."""

import ast
import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import suggestion
from ...ir.types import U64, Scalar, Type, scalar_of_dtype
from ..definitions import intrinsics

if TYPE_CHECKING:
    from .terms import Term

EXPRESSIONS: dict[type[ast.expr], tuple[str, str]] = {
    ast.List: ("lists", "use sl.scratch(T, n), or a tuple"),
    ast.ListComp: ("comprehensions", "fill sl.scratch(T, n) in a loop"),
    ast.GeneratorExp: ("generator objects", "pass it to sum, min, max, any or all"),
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
    **dict.fromkeys(("abs", "absolute"), "use Python's own abs()"),
    "power": "use x ** y",
    "minimum": "use min(a, b)",
    "maximum": "use max(a, b)",
    "clip": "use min(max(x, low), high)",
    "where": "use `a if condition else b`",
    "complex": "use a tuple or a record of two floats",
    "from_bytes": "widen and shift each byte, the most significant first: sl.u64(high) << 8 | low",
    "print": "return the value, and call the kernel from Python to see it",
}
_ARRAY_METHODS = {
    "append": "yield each item, or fill sl.scratch(T, n) and return a slice of it",
    "count": "use sum(x == value for x in a)",
    "fill": "use a[:] = value",
    "split": "find each separator in a loop, and yield the slices between them",
    "startswith": 'compare a slice, as in a[:3] == b"GET"',
    "endswith": 'compare a slice, as in len(a) >= 3 and a[len(a) - 3 :] == b".gz"',
}
REDUCTIONS = "sum", "mean", "dot", "min", "max", "argmin", "argmax", "any", "all"
# Steele, Lea and Flood's SplitMix64. Every bit is good, and neighbouring seeds are independent.
_RANDOM = (
    "pass in a `seed: sl.u64`, and for 64 random bits write `seed += 0x9E3779B97F4A7C15; "
    "z = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9; z = (z ^ z >> 27) * 0x94D049BB133111EB; "
    "z ^= z >> 31`. Then `(z >> 11) / 2.0**53` is a float from 0 up to 1"
)


def for_attribute_of_array(name: str) -> str:
    return _ARRAY_METHODS.get(name, "use len(a), a.shape, or a loop")


def for_reduction(name: str, args: Sequence["Term"], keywords: Mapping[str, "Term"]) -> str:
    """NumPy widens a total of integers and adds floats in pairs, so the advice adds in 64 bits."""
    from .terms import as_array

    arrays = [array for array in map(as_array, args) if array]
    options = [*args[len(arrays) :], *(keywords[key] for key in keywords if key == "axis")]
    axis = getattr(options[0], "value", "unknown") if options else None
    ranks = [len(array.shape) for array in arrays]
    is_plain = len(options) <= 1 and keywords.keys() <= {"axis"}
    elements = [x.element for x in arrays if isinstance(x.element, Scalar)]
    if not (is_plain and elements and len(elements) == len(arrays)):
        return "write it as loops, with any total in sl.f64 or sl.i64"
    is_float = name == "mean" or any(x.is_float for x in elements)
    wide = "float" if is_float else "sl.u64" if U64 in elements else "sl.i64"
    if name == "dot":
        products = f"use `sum({wide}(x) * y for x, y in zip(a, b, strict=True))`"
        return products if ranks == [1, 1] else f"for each row a and column b, {products}"
    if ranks == [1] or (ranks == [2] and axis in (1, -1)):
        a = "a" if ranks == [1] else "a[i]"
        each, item, loop, count = "for each row i, " * (a != "a"), "x", f"x in {a}", f"len({a})"
        at = f"{a}[k]"
    elif ranks == [2] and axis in (0, -2):
        each, item, loop, count, at = "for each column j, ", "r[j]", "r in a", "len(a)", "a[k, j]"
    elif ranks == [2] and axis is None and not name.startswith("arg"):
        each, item, loop, at = "", "x", "r in a for x in r", ""
        count = "a.shape[0] / a.shape[1]"
    else:
        return "write it as loops, with any total in sl.f64 or sl.i64"
    code = {
        "sum": f"sum({wide}({item}) for {loop})",
        "mean": f"sum(float({item}) for {loop}) / {count}",
        "argmin": f"min(range({count}), key=lambda k: {at})",
        "argmax": f"max(range({count}), key=lambda k: {at})",
    }.get(name, f"{name}({item} for {loop})")
    misses_nan = is_float and name.endswith(("min", "max"))
    return f"{each}use `{code}`{', which may pass over a NaN' * misses_nan}"


def for_attribute_of_stream(name: str, members: list[str], record: Type) -> str:
    if name in getattr(record, "names", ()):
        return "map a kernel that returns that field of each record"
    if name in ("zip", "cross", "join"):
        return f"write sl.{name}(xs, ys)"
    if name in ("sum", "min", "max", "mean", "count"):
        return "use reduce, with a kernel for one step, and keep a total in sl.f64 or sl.i64"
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
        return _RANDOM
    if module != "numpy" and hasattr(function, "__code__"):
        return "decorate it with @sl.kernel"
    if isinstance(function, type) and function in np.sctypeDict.values():
        if scalar := scalar_of_dtype(np.dtype(function)):
            return f"use sl.{scalar}(x)".replace("sl.bool", "bool")
    if name in _BY_NAME:
        return _BY_NAME[name]
    if (in_math := name.replace("arc", "a")) in known:
        return f"use math.{in_math}"
    if owner is math:
        return f"{suggestion(name, known)}of math, kernels have {', '.join(known)}"
    if module == "numpy" or isinstance(function, np.ufunc):
        return "use sl.scratch for a new array, the math module for numbers, and loops for the rest"
    return "do that in Python, and pass the result in"
