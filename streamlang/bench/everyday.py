"""Light programs against loops that are fused by hand and compiled by Numba."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streamlang as sl

from ..report.timing import Measurement, race
from . import light_kernels as light


def cases(size: int = 4_000_000) -> Iterator[tuple[Any, Any, list[Any]]]:
    """A program, its loop, and arguments of about `size` elements."""
    rng = np.random.default_rng(2)

    def texts(letters: bytes, mean: int) -> sl.Ragged:
        lengths = rng.integers(mean // 3, 5 * mean // 3, size // mean)
        return sl.Ragged(rng.choice(np.frombuffer(letters, np.uint8), lengths.sum()), lengths)

    def singles(*shape: int) -> Any:
        return rng.random(shape, np.float32)

    yield light.checksums, light.checksums_loop, [texts(bytes(range(256)), 600)]
    yield light.parser, light.parser_loop, [texts(b"0123456789,,,", 60)]
    yield light.clusters, light.clusters_loop, [singles(size // 16, 8), singles(16, 8)]
    yield light.evens, light.evens_loop, [rng.integers(0, 100, size, np.int32)]
    yield light.stencil, light.stencil_loop, [singles(size // 64**2, 64, 64)]
    yield light.echo, light.echo_loop, [singles(size)]


def for_a_loop(arguments: list[Any]) -> list[Any]:
    if not isinstance(first := arguments[0], sl.Ragged):
        return arguments
    return [np.concatenate(first), np.concatenate([[0], np.cumsum(first.lengths)])]


def bench() -> Iterator[Measurement]:
    import numba

    for program, loop, arguments in cases():
        ours = partial(sl.compile(program, nodes=1), *arguments)
        theirs = partial(numba.njit(loop), *for_a_loop(arguments))
        if not np.array_equal(ours(), theirs()):
            raise sl.Error(f"{program.__name__} does not agree with its loop")
        best = race({"ours": ours, "Numba": theirs}, rounds=15)
        name = f"everyday: {program.__name__}"
        yield Measurement(name=name, seconds=best["ours"], peer="Numba", peer_seconds=best["Numba"])
