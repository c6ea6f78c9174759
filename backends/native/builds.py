"""One variant of one task as machine code: from the disk cache if it is there, else compiled."""

import ctypes
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import streamlang
from streamlang.ir.printer import digest
from streamlang.ir.statements import For
from streamlang.ir.task import Task
from streamlang.ir.walk import reaches
from streamlang.passes.target import Spread, Variant
from streamlang.runtime import cache as disk

from ..common.listing import lowered_form
from ..llvm import jit
from ..llvm.abi import ENTRY, HELP, Site
from ..llvm.cpu import Cpu

if TYPE_CHECKING:
    from streamlang.passes.pipeline import Lowered

# A call through this type releases the GIL.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3)


class Code:
    """Loaded machine code, with the places where it can stop."""

    def __init__(self, variant: Variant, code: bytes, sites: list[Site]) -> None:
        self.variant, self.sites = variant, sites
        self._library = jit.Library(code, [ENTRY, HELP] if variant.shared else [ENTRY])
        self.entry, self.help = (_Entry(self._library.addresses[k]) for k in (0, -1))


class Build(Code):
    def __init__(self, task: Task, variant: Variant) -> None:
        key = cache_key(task, variant, jit.host())
        payload = disk.fetch(key)
        if payload is None:
            payload = _compile(task, variant)
            disk.keep(key, payload)
        header, code = payload.split(b"\n", 1)
        facts = json.loads(header)
        self.size = len(code)
        self.lanes: int = facts["lanes"]
        self.slowdown: float = facts["slowdown"]
        self.parallel_depth: int = facts["parallel_depth"]
        super().__init__(variant, code, [Site(*site) for site in facts["sites"]])


def cache_key(task: Task, variant: Variant, cpu: Cpu) -> str:
    given = digest(task.function), task.records, task.fixed, task.serial, variant, cpu
    return hashlib.sha256(repr((*given, jit.VERSION, _compiler_digest())).encode()).hexdigest()


@cache
def _compiler_digest() -> str:
    """The compiler's own source, which can change while its version number does not."""
    core, here = Path(streamlang.__file__).parent, Path(__file__).parent
    folders = [*(core / x for x in ("ir", "analysis", "passes")), here]
    folders += [here.parent / "llvm", here.parent / "common"]
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return streamlang.__version__ + hashlib.sha256(b"".join(sources)).hexdigest()


def lower_to_llvm(task: Task, variant: Variant, cpu: Cpu) -> tuple["Lowered", str, list[Site]]:
    # A run that finds all its code in the cache never imports the passes.
    from streamlang.passes.pipeline import lower

    from ..llvm.emit import emit

    lowered = lower(task, cpu.target, variant)
    return lowered, *emit(lowered, cpu)


def _compile(task: Task, variant: Variant) -> bytes:
    from streamlang.passes.simd.remarks import slowdown

    lowered, text, sites = lower_to_llvm(task, variant, jit.host())
    facts = {
        "lanes": lowered.lanes,
        "slowdown": slowdown(lowered, jit.host().target),
        "parallel_depth": _parallel_depth(task, variant),
        "sites": sites,
    }
    return json.dumps(facts).encode() + b"\n" + jit.object_code(text, jit.host())


def _parallel_depth(task: Task, variant: Variant) -> int:
    """How deep the kernel's loops nest if all of them could go over the lanes, or else 0."""
    from streamlang.passes.loops.auto_parallelise import find_parallel_loops, parallel_depth
    from streamlang.passes.scalar.inline import inline
    from streamlang.passes.scalar.simplify import simplify

    # The other builds are made only once the mapping has been chosen.
    decides = variant.spread is Spread.RECORDS and not (variant.regular or variant.sliding)
    if not (variant.finding and decides and reaches(task.function, For)):
        return 0
    return parallel_depth(find_parallel_loops(simplify(inline(task.function))))


def listing(task: Task, variant: Variant, cpu: Cpu, kind: str) -> str | None:
    lowered, text, _ = lower_to_llvm(task, variant, cpu)
    if kind == "asm":
        return jit.assembly(text, cpu)
    return text if kind == "llvm" else lowered_form(lowered, kind)
