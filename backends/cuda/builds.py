"""One variant of one task as PTX: from the disk cache if it is there, else compiled."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from streamlang.ir.task import Task
from streamlang.passes.driver import cursors_of
from streamlang.passes.target import Spread, Target, Variant
from streamlang.runtime import cache as disk

from ..common.listing import lowered_form
from ..common.mapping import WARP
from ..llvm import jit
from ..llvm.cpu import Cpu
from ..native.builds import cache_key
from .abi import Layout, Scratch

if TYPE_CHECKING:
    from streamlang.passes.pipeline import Lowered

# The driver compiles PTX for the card that it has, so the oldest that CUDA 13 knows serves all.
DEVICE = Cpu("nvptx64-nvidia-cuda", "sm_75", "+ptx70")
_TARGET = Target(vector_bytes=4 * WARP, vector_registers=32)


def variant_for(spread: Spread, threads: int, checked: bool | None, side: int = -1) -> Variant:
    return Variant(spread, side, lanes=threads, checked=checked, tiled=True, transposing=True)


class Build:
    def __init__(self, task: Task, variant: Variant) -> None:
        key = hashlib.sha256(cache_key(task, variant, DEVICE).encode() + _source()).hexdigest()
        payload = disk.fetch(key)
        if payload is None:
            _, text, sites = _lower_to_llvm(task, variant)
            payload = f"{json.dumps(sites)}\n{jit.assembly(text, DEVICE)}".encode()
            disk.keep(key, payload)
        header, self.ptx = payload.split(b"\n", 1)
        self.task, self.variant, self.threads = task, variant, variant.lanes or WARP
        self.sites = [Scratch(*site) for site in json.loads(header)]
        self.layout = Layout(_cursors(task), len(self.sites))


@cache
def _source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))


def _cursors(task: Task) -> int:
    return max(cursors_of(task.output), default=0) + 1


def _lower_to_llvm(task: Task, variant: Variant) -> tuple["Lowered", str, list[Scratch]]:
    # A run that finds all its code in the cache never imports the passes.
    from streamlang.passes.pipeline import lower

    from .codegen.emit import emit

    lowered = lower(task, _TARGET, variant)
    return lowered, *emit(lowered, DEVICE, _cursors(task))


def listing(task: Task, variant: Variant, kind: str) -> str | None:
    if kind in ("ptx", "asm"):
        return Build(task, variant).ptx.decode()
    lowered, text, _ = _lower_to_llvm(task, variant)
    return text if kind == "llvm" else lowered_form(lowered, kind)
