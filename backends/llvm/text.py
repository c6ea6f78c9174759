"""Writes LLVM IR as text, which is quicker than llvmlite's builder and lacks none of LLVM."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from streamlang.ir.statements import Statement
from streamlang.ir.types import BOOL, Buffer, Scalar, ValueType, Vector
from streamlang.passes.target import Tuning

from .cpu import Cpu
from .debug_info import DebugInfo

_ESCAPES = [f"\\{byte:02x}" for byte in range(256)]
_FIRST_LOOP_TAG = 1 << 24  # beyond the numbers of alias tags


class Reg(NamedTuple):
    """An LLVM value. `lanes` is 0 for a scalar."""

    element: str
    lanes: int
    text: str

    @property
    def type(self) -> str:
        return type_text(self.element, self.lanes)

    @property
    def bits(self) -> int:
        return {"float": 32, "double": 64, "ptr": 64}.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """The type as the name of an intrinsic spells it."""
        element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def like(self, value: float) -> "Reg":
        return constant(self.element, self.lanes, value)


def type_text(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def shape_of(type: ValueType) -> tuple[str, int]:
    if isinstance(type, Vector):
        return shape_of(type.element)[0], type.lanes
    if isinstance(type, Buffer):
        return "ptr", 0
    return ("i1" if type is BOOL else stored_as(type)), 0


def stored_as(scalar: Scalar) -> str:
    return {32: "float", 64: "double"}[scalar.bits] if scalar.is_float else f"i{scalar.bits}"


def constant(element: str, lanes: int, value: float | None) -> Reg:
    if value is None:
        return Reg(element, lanes, "zeroinitializer")
    if element in ("float", "double"):
        text = "0x" + struct.pack(">d", math.nan if math.isnan(value) else value).hex()
    else:
        text = str(int(value))
    return Reg(element, lanes, f"splat ({element} {text})" if lanes else text)


def i64(value: int) -> Reg:
    return constant("i64", 0, value)


def sequence(element: str, values: Sequence[int]) -> Reg:
    return Reg(element, len(values), f"<{', '.join(f'{element} {x}' for x in values)}>")


class Module:
    def __init__(
        self, cpu: Cpu, tuning: Tuning | None = None, debug: DebugInfo | None = None
    ) -> None:
        self.cpu, self.tuning, self.debug = cpu, tuning or Tuning(), debug
        self.items: dict[str, str] = {}
        self.spaces: set[int] = set()

    def table(self, name: str, data: bytes) -> Reg:
        text = "".join(map(_ESCAPES.__getitem__, data))
        self.items[name] = (
            f'@{name} = private unnamed_addr constant [{len(data)} x i8] c"{text}", align 64'
        )
        return Reg("ptr", 0, f"@{name}")

    def alias_tag(self, space: int | None) -> str:
        """Metadata that tells LLVM that accesses in different spaces never overlap."""
        if space is None:
            return ""
        self.spaces.add(space)
        return f", !tbaa !{2 * space + 3}"

    def loop_tag(self, shuffles: bool = False, unrolled: int = 1) -> str:
        """Starts a loop on a cache line. Across two, a short one can be 70% slower.

        One that `shuffles` is left to LLVM's vectoriser, which knows each processor's permutes.
        """
        hints = ['!{!"llvm.loop.align", i32 64}'] * self.cpu.triple.startswith("x86")
        if shuffles and self.cpu.target.lookup_entries:
            hints.append('!{!"llvm.loop.vectorize.enable", i1 true}')
        elif unrolled > 1 and hints:
            hints.append(f'!{{!"llvm.loop.unroll.count", i32 {unrolled}}}')
        if not hints:
            return ""
        name = f"!{_FIRST_LOOP_TAG + len(self.items)}"
        self.items[name] = f"{name} = distinct !{{{name}, {', '.join(hints)}}}"
        return f", !llvm.loop {name}"

    def __str__(self) -> str:
        lines = [*self.items.values(), '!0 = !{!"spaces"}']
        lines.append('!1 = !{!"branch_weights", i32 1, i32 2000}')
        for space in sorted(self.spaces):
            kind = 2 * space + 2
            lines.append(f'!{kind} = !{{!"space {space}", !0, i64 0}}')
            lines.append(f"!{kind + 1} = !{{!{kind}, !{kind}, i64 0}}")
        if self.debug:
            lines += self.debug.metadata()
        return "\n".join(lines) + "\n"


class Body:
    """The text of one function. Values that cross branches go through variables on the stack."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.cpu = module.cpu
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._numbers = count()
        self.source: Statement | None = None
        self._sources: dict[int, Statement | None] = {}  # by the first of their lines

    def define(self, name: str, header: str) -> None:
        lines = self._lines
        if debug := self.module.debug:
            header, lines = debug.locate(name, header, lines, self._sources)
        self.module.items[name] = "\n".join([f"{header} {{", *self._entry, *lines, "}\n"])

    def write_for(self, source: Statement | None) -> None:
        """The instructions from here on are those of `source`."""
        self.source = self._sources[len(self._lines)] = source

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def new(self, element: str, lanes: int, instruction: str) -> Reg:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"  {name} = {instruction}")
        return Reg(element, lanes, name)

    def binary(self, opcode: str, a: Reg, b: Reg | float) -> Reg:
        other = b if isinstance(b, Reg) else a.like(b)
        return self.new(a.element, a.lanes, f"{opcode} {a}, {other.text}")

    def compare(self, predicate: str, a: Reg, b: Reg | float) -> Reg:
        other = b if isinstance(b, Reg) else a.like(b)
        kind = "fcmp" if a.element in ("float", "double") else "icmp"
        return self.new("i1", a.lanes, f"{kind} {predicate} {a}, {other.text}")

    def select(self, condition: Reg, a: Reg, b: Reg) -> Reg:
        # Otherwise LLVM turns scalar selects in loops back into branches.
        return self.new(a.element, a.lanes, f"select {condition}, {a}, {b}, !unpredictable !{{}}")

    def cast(self, opcode: str, a: Reg, element: str, lanes: int | None = None) -> Reg:
        lanes = a.lanes if lanes is None else lanes
        if (element, lanes) == (a.element, a.lanes):
            return a
        return self.new(element, lanes, f"{opcode} {a} to {type_text(element, lanes)}")

    def resize(self, a: Reg, bits: int, signed: bool) -> Reg:
        return self.cast("trunc" if bits < a.bits else "sext" if signed else "zext", a, f"i{bits}")

    def call(self, name: str, element: str, lanes: int, *args: Reg, flags: str = "") -> Reg:
        result = type_text(element, lanes)
        declaration = f"declare {result} @{name}({', '.join(arg.type for arg in args)})"
        self.module.items.setdefault(name, declaration)
        text = f"call {flags}{result} @{name}({', '.join(map(str, args))})"
        if element != "void":
            return self.new(element, lanes, text)
        self.do(text)
        return Reg("void", 0, "")

    def intrinsic(self, name: str, first: Reg, *others: Reg, flags: str = "") -> Reg:
        """An LLVM intrinsic whose result has the type of its first argument."""
        name = f"llvm.{name}.{first.suffix}"
        return self.call(name, first.element, first.lanes, first, *others, flags=flags)

    def opaque(self, vector: Reg) -> Reg:
        """The same value, hidden from LLVM's rewrites. It costs no instruction."""
        words = vector.lanes * vector.bits // 32
        if not words:
            return vector
        hidden = self.intrinsic("arithmetic.fence", self.cast("bitcast", vector, "float", words))
        return self.cast("bitcast", hidden, vector.element, vector.lanes)

    def opaque_integer(self, x: Reg) -> Reg:
        """As `opaque`, in a general register."""
        return self.new(x.element, 0, f'call {x.type} asm "", "=r,0"({x}) nounwind memory(none)')

    def shuffle(self, a: Reg, b: Reg, picks: Iterable[int]) -> Reg:
        order = sequence("i32", list(picks))
        return self.new(a.element, order.lanes, f"shufflevector {a}, {b}, {order}")

    def splat(self, scalar: Reg, lanes: int) -> Reg:
        first = self.insert(Reg(scalar.element, lanes, "poison"), scalar, 0)
        return self.shuffle(first, first, [0] * lanes)

    def concatenate(self, parts: Sequence[Reg]) -> Reg:
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.shuffle(a, b, range(2 * a.lanes)) for a, b in pairs]
        return parts[0]

    def extract(self, vector: Reg, lane: int) -> Reg:
        return self.new(vector.element, 0, f"extractelement {vector}, i32 {lane}")

    def insert(self, vector: Reg, scalar: Reg, lane: int) -> Reg:
        instruction = f"insertelement {vector}, {scalar}, i32 {lane}"
        return self.new(vector.element, vector.lanes, instruction)

    def offset(self, element: str, address: Reg, index: Reg, flags: str = "") -> Reg:
        lanes = address.lanes or index.lanes
        return self.new("ptr", lanes, f"getelementptr {flags}{element}, {address}, {index}")

    def load(self, element: str, lanes: int, address: Reg, tag: str = "") -> Reg:
        return self.new(
            element, lanes, f"load {type_text(element, lanes)}, {address}, align 1{tag}"
        )

    def store(self, value: Reg, address: Reg, tag: str = "") -> None:
        self.do(f"store {value}, {address}, align 1{tag}")

    def stack(self, type: str, alignment: int = 64) -> Reg:
        name = f"%v{next(self._numbers)}"
        self._entry.append(f"  {name} = alloca {type}, align {alignment}")
        return Reg("ptr", 0, name)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str, tag: str = "") -> None:
        self.do(f"br label %{label}{tag}")

    def jump_if(self, condition: Reg, label: str, rare: bool = False) -> None:
        onward = self.label()
        self.do(f"br {condition}, label %{label}, label %{onward}{', !prof !1' if rare else ''}")
        self.start(onward)

    def branch(
        self, condition: Reg, then: Callable[[], object], otherwise: Callable[[], object] = tuple
    ) -> None:
        taken, done = self.label(), self.label()
        self.jump_if(condition, taken)
        otherwise()
        self.jump(done)
        self.start(taken)
        then()
        self.jump(done)
        self.start(done)

    def repeat(self, start: Reg, stop: Reg, step: int, body: Callable[[Reg], None]) -> Reg:
        """A loop. Gives the counter's last value, the first that is not below `stop`."""
        counter, again, end = self.stack(start.element), self.label(), self.label()
        self.store(start, counter)
        self.jump(again)
        self.start(again)
        done = self.load(start.element, 0, counter)
        self.jump_if(self.compare("sge", done, stop), end)
        body(done)
        self.store(self.binary("add", done, step), counter)
        self.jump(again)
        self.start(end)
        return done

    def either(self, condition: Reg, model: Reg, *arms: Callable[[], Reg]) -> Reg:
        """The first arm's value if `condition`, else the second's. Both have `model`'s type."""
        place = self.stack(model.type)
        then, otherwise = arms
        self.branch(
            condition, lambda: self.store(then(), place), lambda: self.store(otherwise(), place)
        )
        return self.load(model.element, model.lanes, place)
