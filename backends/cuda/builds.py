"""One variant of one task as PTX: from the disk cache if it is there, else compiled."""

import json

from streamlang.ir.task import Task
from streamlang.passes.target import LaneMapping, Lowered, Target, Tuning
from streamlang.runtime import cache as disk

from ..common.cache_key import cache_key
from ..common.convention import Convention, Signature, Variant
from ..common.listing import lowered_form
from ..common.mapping import WARP
from ..llvm import jit
from ..llvm.cpu import Cpu
from .abi import Layout, Scratch

# The driver compiles PTX for the card that it has, so the oldest that CUDA 13 knows serves all.
DEVICE = Cpu("nvptx64-nvidia-cuda", "sm_75", "+ptx70")
_TARGET = Target(vector_bytes=4 * WARP, vector_registers=32)


def variant_for(mapping: LaneMapping, threads: int, checked: bool | None) -> Variant:
    tuning = Tuning(lanes=threads, transpose_scratch=True)
    return Variant(mapping, Convention(tiled=True), tuning, checked)


class Build:
    def __init__(self, task: Task, variant: Variant) -> None:
        key = cache_key(task, variant, DEVICE, "cuda")
        payload = disk.fetch(key)
        if payload is None:
            _, text, sites = _lower_to_llvm(task, variant)
            payload = f"{json.dumps(sites)}\n{jit.assembly(text, DEVICE)}".encode()
            disk.keep(key, payload)
        header, self.ptx = payload.split(b"\n", 1)
        self.task, self.variant, self.threads = task, variant, variant.tuning.lanes or WARP
        self.signature = Signature(task, variant)
        self.sites = [Scratch(*site) for site in json.loads(header)]
        self.layout = Layout(self.signature.cursor_count, len(self.sites))


def _lower_to_llvm(task: Task, variant: Variant) -> tuple[Lowered, str, list[Scratch]]:
    # A run that finds all its code in the cache never imports the passes.
    from ..common.driver import lower
    from .codegen.emit import emit

    lowered = lower(task, _TARGET, variant)
    return lowered, *emit(lowered, DEVICE, Signature(task, variant))


def listing(task: Task, variant: Variant, kind: str) -> str | None:
    if kind in ("ptx", "asm"):
        return Build(task, variant).ptx.decode()
    lowered, text, _ = _lower_to_llvm(task, variant)
    return text if kind == "llvm" else lowered_form(lowered, kind)
