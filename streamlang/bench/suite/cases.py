"""What a case is, and the made-up inputs that the cases share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import streamlang as sl

Bytes = sl.Array[sl.u8]
Ints = sl.Array[sl.i32]
Floats = sl.Array[sl.f64]
Grid = sl.Matrix[sl.f64]
Numbers = sl.Stream[sl.f64]
Buffer = NDArray[Any]

# A program, its arguments, and a call of its peer on the same.
Case = tuple[Callable[..., Any], tuple[Any, ...], Callable[[], Any]]

LOWER = b"abcdefghijklmnopqrstuvwxyz"


def offsets(rng: Generator, count: int, shortest: int, longest: int) -> Buffer:
    return np.concatenate([[0], np.cumsum(rng.integers(shortest, longest + 1, count))])


def ragged(values: Buffer, at: Buffer) -> sl.Ragged:
    return sl.Ragged(values, np.diff(at))


def letters(rng: Generator, alphabet: bytes, count: int) -> Buffer:
    return np.frombuffer(alphabet, np.uint8).take(rng.integers(0, len(alphabet), count, np.uint8))


def texts(
    rng: Generator, alphabet: bytes, count: int, shortest: int, longest: int
) -> tuple[Buffer, Buffer]:
    """Values and offsets."""
    at = offsets(rng, count, shortest, longest)
    return letters(rng, alphabet, at[-1]), at


def misspelt(rng: Generator, values: Buffer, at: Buffer) -> tuple[Buffer, Buffer]:
    """The same texts, with a tenth of the letters changed and a twentieth dropped."""
    changed = np.where(rng.random(len(values)) < 0.1, rng.permutation(values), values)
    kept = rng.random(len(values)) > 0.05
    return changed[kept], np.concatenate([[0], np.cumsum(kept)])[at]


def markov_model(rng: Generator, states: int, symbols: int) -> tuple[Buffer, Buffer, Buffer]:
    """The probabilities of starts, moves and emissions."""
    moves, emits = (rng.dirichlet(np.ones(n), states) for n in (states, symbols))
    return rng.dirichlet(np.ones(states)), moves, emits
