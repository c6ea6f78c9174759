"""One variant of one task as PTX: from the disk cache if it is there, else compiled."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from streamlang.ir.task import Task
from streamlang.passes.target import LaneMapping, Lowered, Spread, Target, Tuning
from streamlang.runtime import cache as disk

from ..common.cache_key import cache_key
from ..common.convention import Convention, Signature, Variant
from ..common.listing import lowered_form
from ..common.mapping import WARP
from ..llvm import jit
from ..llvm.cpu import Cpu
from .abi import PAIRED, Layout, Scratch, largest_block, threads_for

if TYPE_CHECKING:
    from .codegen.emit import DeviceProgram

# The driver compiles PTX for the card that it has, so the oldest that CUDA 13 knows serves all.
DEVICE = Cpu("nvptx64-nvidia-cuda", "sm_75", "+ptx70")
PACKING_DEVICE, PACKS_FROM = Cpu(DEVICE.triple, "sm_90", "+ptx80"), (9, 0)
_TARGET = Target(vector_bytes=4 * WARP, vector_registers=32)


def variant_for(mapping: LaneMapping, lanes: int, checked: bool | None) -> Variant:
    tuning = Tuning(lanes=lanes, transpose_scratch=True)
    return Variant(mapping, Convention(tiled=True), tuning, checked)


class Build:
    def __init__(self, task: Task, variant: Variant) -> None:
        self.task, self.variant, self.lanes = task, variant, variant.tuning.lanes or WARP
        self.threads, self.signature = threads_for(self.lanes), Signature(task, variant)
        # Those that a group works on at once.
        self.records_in_hand = self.lanes if variant.mapping.spread is Spread.RECORDS else 1
        self._device = PACKING_DEVICE if self.lanes == PAIRED else DEVICE
        self._texts: dict[tuple[frozenset[int], int], bytes] = {}
        facts = self._kept("facts", lambda: json.dumps(self._program.facts))
        sites, self.gains_by_pairs = json.loads(facts)
        self.sites = [Scratch(*site) for site in sites]
        self.layout = Layout(self.signature.cursor_count, len(self.sites))

    def key(self, what: object) -> str:
        return cache_key(self.task, self.variant, (self._device, what), "cuda")

    def _kept(self, what: object, make: Callable[[], str]) -> bytes:
        if (payload := disk.fetch(key := self.key(what))) is None:
            disk.keep(key, payload := make().encode())
        return payload

    @cached_property
    def _lowered(self) -> Lowered:
        # A run that finds all its code in the cache never imports the passes.
        from ..common.driver import lower

        return lower(self.task, _TARGET, self.variant)

    @cached_property
    def _program(self) -> "DeviceProgram":
        from .codegen.emit import DeviceProgram

        return DeviceProgram(self._lowered, self._device, self.signature)

    def ptx(self, in_shared: frozenset[int], warps: int) -> bytes:
        """With these sites in shared memory, and few enough registers for so many warps at once."""
        if (in_shared, warps) not in self._texts:
            text = self._kept(
                sorted(in_shared), lambda: jit.assembly(self._program.text(in_shared), self._device)
            )
            blocks = max(warps * WARP // largest_block(self.lanes), 1)
            bound = rb"\g<0>\n.minnctapersm %d" % blocks
            self._texts[in_shared, warps] = re.sub(rb"(?m)^\.maxntid .*", bound, text, count=1)
        return self._texts[in_shared, warps]

    def listing(self, kind: str, in_shared: frozenset[int], warps: int) -> str | None:
        if kind in ("ptx", "asm"):
            return self.ptx(in_shared, warps).decode()
        return (
            self._program.text(in_shared) if kind == "llvm" else lowered_form(self._lowered, kind)
        )
