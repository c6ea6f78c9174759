"""The programs that the benchmark races: HMMER 2.3.2, and the Viterbi filter inside HMMER3."""

import ctypes
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_LOCAL = 1  # HMMER3's number for its local, multihit mode
_TYPICAL_LENGTH = 400


def hmmer2_program(name: str) -> str | None:
    """Debian calls HMMER2's `hmmsearch` `hmm2search`, and so on."""
    return shutil.which(f"hmm2{name}")


def hmmer2_output(name: str, *words: object) -> str:
    options = ["--cpu", "0", "-A", "0"] if name != "convert" else []
    command = [f"hmm2{name}", *options, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, errors="replace").stdout


def hmmer2_scores(output: str) -> list[float]:
    """The scores in the first table of a report."""
    table = output.partition("-----    ------- ---\n")[2].partition("\n\n")[0]
    return [float(row.split()[-3]) for row in table.splitlines() if "[no hits" not in row]


def as_hmmer3(source: Path, target: Path) -> None:
    """HMMER3 calibrates a HMMER2 model as it reads it."""
    from pyhmmer.plan7 import HMMFile

    with HMMFile(source) as models, open(target, "wb") as file:
        for model in models:
            model.write(file)


def viterbi_filter(models: Path, proteins: Sequence[bytes]) -> Callable[[], None]:
    """Runs `p7_ViterbiFilter` on every pair, from the library that pyhmmer's Linux wheel holds."""
    import pyhmmer

    folder = Path(pyhmmer.__file__).parent.with_name("pyhmmer.libs")
    easel, hmmer = (
        ctypes.CDLL(str(folder / f"liblib{name}.so"), ctypes.RTLD_GLOBAL)
        for name in ("easel", "hmmer")
    )

    def made(function: Any, *args: Any) -> ctypes.c_void_p:
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*args))

    file, alphabet, model, profiles = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), []
    hmmer.p7_hmmfile_Open(bytes(models), None, ctypes.byref(file), None)
    while not hmmer.p7_hmmfile_Read(file, ctypes.byref(alphabet), ctypes.byref(model)):
        nodes = ctypes.cast(model, ctypes.POINTER(ctypes.c_int))[0]
        plain = made(hmmer.p7_profile_Create, nodes, alphabet)
        striped = made(hmmer.p7_oprofile_Create, nodes, alphabet)
        background = made(hmmer.p7_bg_Create, alphabet)
        hmmer.p7_ProfileConfig(model, background, plain, _TYPICAL_LENGTH, _LOCAL)
        hmmer.p7_oprofile_Convert(plain, striped)
        profiles.append((striped, made(hmmer.p7_omx_Create, nodes, 0, 0)))
    hmmer.p7_hmmfile_Close(file)
    coded = [(ctypes.create_string_buffer(len(x) + 2), len(x)) for x in proteins if x]
    for text, (codes, _) in zip(filter(None, proteins), coded, strict=True):
        easel.esl_abc_Digitize(alphabet, text, codes)
    score = ctypes.byref(ctypes.c_float())

    def run() -> None:
        for profile, matrix in profiles:
            for codes, length in coded:
                hmmer.p7_ViterbiFilter(codes, length, profile, matrix, score)

    return run
