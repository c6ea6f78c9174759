"""The text form of the IR. It is deterministic and complete, so it also keys the cache."""

import hashlib
from collections.abc import Iterable, Mapping
from enum import Enum
from weakref import WeakKeyDictionary

from .statements import Block, Call, Compute, Const, Function, Hints, Operand, Statement, Value
from .walk import functions_of, walk

_digests: WeakKeyDictionary[Function, str] = WeakKeyDictionary()


def format_function(root: Function) -> str:
    """`root`, after the functions that it calls."""
    names = function_names(root)
    return "\n".join(_Printer(names).function(function) for function in names)


def function_names(root: Function) -> dict[Function, str]:
    """A distinct name for `root` and each function that it calls."""
    names: dict[Function, str] = {}
    for function in functions_of(root):
        taken = function.name in names.values()
        names[function] = f"{function.name}.{len(names)}" if taken else function.name
    return names


def digest(function: Function) -> str:
    """A hash of all that a backend is given, with the positions that its errors will quote."""
    if function not in _digests:
        statements = list(walk(function.body.body))
        callees = {x.callee: digest(x.callee) for x in statements if isinstance(x, Call)}
        text = _Printer(callees | {function: function.name}).function(function)
        where = [tuple(statement.position) for statement in statements]
        whole = repr((text, function.params, function.returns, function.yields, where))
        _digests[function] = hashlib.sha256(whole.encode()).hexdigest()
    return _digests[function]


def adopt_digests(known: Mapping[Function, str]) -> None:
    """Those that `digest` gave for the same functions in another process."""
    _digests.update(known)


class _Printer:
    def __init__(self, functions: dict[Function, str]) -> None:
        self.functions = functions
        self.names: dict[Value, str] = {}
        self.lines: list[str] = []

    def function(self, function: Function) -> str:
        header = f"kernel {self.functions[function]}({self.declare(function.body.params)})"
        if function.yields is not None:
            header += f" yields {function.yields}"
        if function.hints != Hints():
            header += f" {function.hints}"
        self.lines.append(header + ":")
        self.body(function.body, "  ", "return")
        return "\n".join(self.lines) + "\n"

    def declare(self, values: Iterable[Value]) -> str:
        declared = []
        for value in values:
            number = len(self.names)
            self.names[value] = f"%{value.name}.{number}" if value.name else f"%{number}"
            declared.append(f"{self.names[value]}: {value.type}")
        return ", ".join(declared)

    def use(self, operands: Iterable[Operand]) -> str:
        return ", ".join(
            f"{x!r}:{x.type}" if isinstance(x, Const) else self.names.get(x, f"%{x.name}?")
            for x in operands
        )

    def attribute(self, value: object) -> str:
        if isinstance(value, Function):
            return self.functions[value]
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, tuple):
            return f"({', '.join(map(self.attribute, value))})"
        return value.name.lower() if isinstance(value, Enum) else str(value)

    def body(self, block: Block, indent: str, ending: str) -> None:
        for statement in block.body:
            self.statement(statement, indent)
        if block.results:
            self.lines.append(f"{indent}{ending} {self.use(block.results)}")

    def statement(self, statement: Statement, indent: str) -> None:
        attributes = dict(statement.attributes)
        name = type(statement).__name__
        name = attributes.pop("op", name) if isinstance(statement, Compute) else name
        words = [name.lower(), self.use(statement.args)]
        words += [
            f"{key}={self.attribute(value)}"
            for key, value in sorted(attributes.items())
            if value != getattr(type(statement), key, None)
        ]
        if statement.results:
            words.insert(0, f"{self.declare(statement.results)} =")
        line = indent + " ".join(word for word in words if word)
        self.lines.append(f"{line:<71} # {statement.position.line}")
        for number, region in enumerate(statement.regions):
            label = ("then", "else")[number] if len(statement.regions) == 2 else "do"
            params = f"({self.declare(region.params)})" if region.params else ""
            self.lines.append(f"{indent}{label}{params}:")
            self.body(region, indent + "  ", "give")
