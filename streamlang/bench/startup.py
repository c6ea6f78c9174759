"""How long a user waits: importing, a first compile, and a small run from the cache."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from ..report.timing import Measurement

_IMPORT = "import numpy", "import streamlang as sl; sl.kernel, sl.program, sl.Array, sl.i32"
_COMPILE = (
    "import streamlang as sl; from streamlang.bench.edit_distance import distances",
    "sl.compile(distances)([b'GATTACA', b'CAT'], b'GCATGCT')",
)
_ROUNDS = 5


def seconds_afresh(setup: str, timed: str, cache: str) -> float:
    """How long `timed` takes in a new process."""
    script = f"{setup}\nfrom time import perf_counter as now\nt = now()\n{timed}\nprint(now() - t)"
    environment = os.environ | {"STREAMLANG_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def bench() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = min(seconds_afresh(*_IMPORT, folder) for _ in range(_ROUNDS))
        yield Measurement(name="startup: import, after NumPy", seconds=seconds, target=0.05)
        seconds = min(seconds_afresh(*_COMPILE, f"{folder}/{k}") for k in range(_ROUNDS))
        yield Measurement(name="startup: first compile and call", seconds=seconds, target=2)
        process = f"subprocess.run([sys.executable, '-c', {'; '.join(_COMPILE)!r}], check=True)"
        seconds = min(
            seconds_afresh("import subprocess, sys", process, f"{folder}/0") for _ in range(_ROUNDS)
        )
        yield Measurement(name="startup: cached run, whole process", seconds=seconds, target=0.5)
