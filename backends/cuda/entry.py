"""The kernel that is launched: each block runs tiles until none is left, or one fails."""

from streamlang.ir.nodes import Function

from ..llvm.abi import Status
from ..llvm.emit import CONTEXT
from ..llvm.text import Module, Reg, i64, shape_of
from .abi import ENTRY, Layout, Word
from .collectives import Collectives
from .device_body import DeviceBody


class Entry(DeviceBody):
    def __init__(self, module: Module, threads: int, layout: Layout) -> None:
        super().__init__(module)
        self.block, self.layout = Collectives(self, threads), layout

    def write(self, driver: Function, name: str, counts: list[int], side: int) -> None:
        """`counts` has the place of each batch's count among the driver's parameters."""
        words = [self.given(self.layout.arguments + k) for k in range(len(driver.body.params))]
        arguments = [
            self.global_address(word)
            if shape_of(x.type)[0] == "ptr"
            else self.resize(word, 32, True)
            for x, word in zip(driver.body.params[: -2 * len(counts)], words, strict=False)
        ]
        count = words[counts[side]]
        others = words[counts[1 - side]] if len(counts) == 2 else i64(1)
        tile, again, end = self.stack("i64"), self.label(), self.label()
        self.store(self.resize(self.block.special("ctaid"), 64, False), tile)
        self.jump(again)

        self.start(again)
        number, records = self.load("i64", 0, tile), self.given(Word.TILE_RECORDS)
        first = self.binary("mul", self.binary("udiv", number, others), records)
        self.jump_if(self.compare("uge", first, count), end)
        ranges = [(first, self.intrinsic("umin", records, self.binary("sub", count, first)))]
        if len(counts) == 2:
            ranges.insert(1 - side, (self.binary("urem", number, others), i64(1)))
        bounds = [self.resize(x, 32, False) for pair in ranges for x in pair]
        passed = [CONTEXT, Reg("ptr", 0, "null"), i64(0), *arguments, *bounds]
        status = self.new("i32", 0, f"call i32 @{name}({', '.join(map(str, passed))})")
        self._leave_unless_done(status, end)
        self.store(self.block.once(lambda: self.update("add", Word.NEXT_TILE, i64(1))), tile)
        self.jump(again)

        self.start(end)
        self.do("ret void")
        attributes = f'convergent nounwind "nvvm.maxntid"="{self.block.threads}"'
        self.define(ENTRY, f"define ptx_kernel void @{ENTRY}({CONTEXT}) {attributes}")

    def _leave_unless_done(self, status: Reg, end: str) -> None:
        has_failed = self.compare("ne", status, Status.DONE)
        self.branch(
            has_failed, lambda: self.set_if_zero(Word.STATUS, self.resize(status, 64, False))
        )
        is_over = self.compare("ne", self.latest(Word.STATUS), Status.DONE)
        self.jump_if(self.block.any(is_over), end)
