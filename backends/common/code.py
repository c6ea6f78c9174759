"""Machine code for this host, loaded and ready to call."""

import ctypes

from streamlang.ir.task import Task

from ..llvm import jit
from ..llvm.abi import ENTRY, HELP, Site
from .convention import Signature, Variant

# A call through this type releases the GIL.
Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3)


class Code:
    """`sites` are the places where it can stop."""

    def __init__(self, task: Task, variant: Variant, code: bytes, sites: list[Site]) -> None:
        self.mapping, self.signature, self.sites = variant.mapping, Signature(task, variant), sites
        self._library = jit.Library(code, [ENTRY, HELP] if self.mapping.shared else [ENTRY])
        self.entry, self.help = (Entry(self._library.addresses[k]) for k in (0, -1))
