"""Programs of the suite against the same in ISPC, at the quicker of its two widest gangs."""

import ctypes
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import streamlang as sl

from ...report.timing import Measurement, race
from ..kernels import flat
from ..suite import dense, numeric
from ..suite.cases import Buffer, Case

_TARGET, _WARM_UPS = 0.9, 3
_GANGS = {
    "avx512skx": ("avx512skx-i32x8", "avx512skx-i32x16"),
    "avx2": ("avx2-i32x8", "avx2-i32x16"),
}

# Each program, and its arguments as the ISPC function takes them.
_PROGRAMS: dict[Callable[[np.random.Generator], Case], Callable[..., tuple[Any, ...]]] = {
    numeric.black_scholes: lambda *given: given,
    numeric.binomial_option: lambda *given: given,
    numeric.ray_spheres: lambda *x: (x[0], x[1], x[2], len(x[2])),
    numeric.adaptive_ode: lambda *given: given,
    numeric.monte_carlo: lambda *given: given,
    numeric.decision_forest: lambda *x: (x[0], x[0].shape[1], x[1], len(x[1]), *x[2:]),
    dense.n_body: lambda *given: given,
    dense.insertion_sort: lambda *x: (x[0], x[0].shape[1]),
}


def bench() -> Iterator[Measurement]:
    if not (shutil.which("ispc") and shutil.which("cc")):
        raise sl.Error("the ispc benchmark needs the programs ispc and cc on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        libraries = {gang: _library(gang, Path(folder)) for gang in _gangs()}
    rows = []
    for make, arrange in _PROGRAMS.items():
        rows.append(_measure(make, arrange, libraries))
        yield rows[-1]
    ours = geometric_mean(row.seconds for row in rows)
    theirs = geometric_mean(row.peer_seconds or 0 for row in rows)
    yield Measurement(
        name="ispc: geometric mean", seconds=ours, peer="ISPC", peer_seconds=theirs, target=_TARGET
    )


def _gangs() -> tuple[str, ...]:
    """ISPC names the instruction set that it chooses for this machine."""
    said = subprocess.run(
        ["ispc", "-", "-o", "/dev/null"], input="", capture_output=True, text=True
    )
    return next((gangs for name, gangs in _GANGS.items() if name in said.stderr), ("host",))


def _library(gang: str, folder: Path) -> ctypes.CDLL:
    source, code = Path(__file__).with_name("kernels.ispc"), folder / f"{gang}.o"
    options = ["-O3", "--pic", "--woff", f"--target={gang}"]
    subprocess.run(["ispc", *options, source, "-o", code], check=True)
    subprocess.run(["cc", "-shared", code, "-lm", "-o", code.with_suffix(".so")], check=True)
    return ctypes.CDLL(str(code.with_suffix(".so")))


def _measure(
    make: Callable[[np.random.Generator], Case],
    arrange: Callable[..., tuple[Any, ...]],
    libraries: dict[str, ctypes.CDLL],
) -> Measurement:
    name, (program, arguments, _) = make.__name__, make(np.random.default_rng(0))
    ours = partial(sl.compile(program, nodes=1), *arguments)
    expected = flat([ours() for _ in range(_WARM_UPS)][-1])

    def theirs(library: ctypes.CDLL) -> Buffer:
        out = np.empty_like(expected)
        library[name](*map(_for_c, (len(arguments[0]), *arrange(*arguments), out)))
        return out

    peers = {gang: partial(theirs, library) for gang, library in libraries.items()}
    # ISPC fuses multiplies with adds, so its floats differ in their last digits.
    if not all(np.allclose(peer(), expected, rtol=1e-6) for peer in peers.values()):
        raise sl.Error(f"the answers differ from ISPC's in {name}")
    best = race({"ours": ours, **peers})
    gang = min(peers, key=best.__getitem__)
    return Measurement(
        name=f"ispc: {name}",
        seconds=best["ours"],
        peer="ISPC",
        peer_seconds=best[gang],
        target=_TARGET,
        note=gang,
    )


def _for_c(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_double(value) if isinstance(value, float) else value
