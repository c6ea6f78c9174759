"""Two more programs in the shapes of StreamIt's benchmarks, beside those of `signals`.

Vocoder is the one with most state, and DES a long pipeline with none. The tables and the keys of
this cipher are made up: it has DES's rounds, but is not DES.
"""

import math
from collections.abc import Iterator

import numpy as np

import streamlang as sl

from ..signals.programs import Complex, Floats, Samples, summed

BINS, FRAME, DAMPING, PITCH = 15, 28, 0.999, 1.5


@sl.kernel
def sliding_bin(frames: sl.Stream[Floats], re: sl.f32, im: sl.f32) -> Iterator[Complex]:
    """One bin of a sliding Fourier transform."""
    a: sl.f32 = 0
    b: sl.f32 = 0
    for frame in frames:
        a += frame[FRAME] - DAMPING**FRAME * frame[0]
        a, b = a * re - b * im, a * im + b * re
        yield Complex(a, b)


@sl.kernel
def polar(z: Complex) -> tuple[sl.f32, sl.f32]:
    return math.sqrt(z.re * z.re + z.im * z.im), math.atan2(z.im, z.re)


@sl.kernel
def shifted(bins: sl.Stream[tuple[sl.f32, sl.f32]]) -> Iterator[tuple[sl.f32, sl.f32]]:
    """Unwraps the phase, and lets it advance faster."""
    last: sl.f32 = 0
    total: sl.f32 = 0
    for size, phase in bins:
        step, last = phase - last, phase
        step -= math.tau if step > math.pi else -math.tau if step < -math.pi else 0
        total += PITCH * step
        total -= math.tau * math.floor(total / math.tau)
        yield size, total


@sl.kernel
def real_part(size: sl.f32, phase: sl.f32) -> sl.f32:
    return size * math.cos(phase)


@sl.program
def vocoder(samples: Samples) -> Samples:
    turns = DAMPING * np.exp(2j * np.pi * np.arange(BINS) / FRAME)
    bins = (samples.window(FRAME + 1).apply(sliding_bin, re=x.real, im=x.imag) for x in turns)
    return summed([x.map(polar).apply(shifted).map(real_part) for x in bins])


Block = tuple[sl.u32, sl.u32]
_rng = np.random.default_rng(0)
BOXES, KEYS = _rng.integers(0, 1 << 32, 8 * 64, np.uint32), _rng.integers(0, 64, (16, 8), np.uint32)


@sl.kernel
def feistel_round(left: sl.u32, right: sl.u32, key: sl.Array[sl.u32]) -> Block:
    bits = right >> 1 | right << 31
    for box in range(8):
        bits = bits << 4 | bits >> 28
        left ^= BOXES[64 * box + sl.i32((bits ^ key[box]) & 63)]
    return right, left


@sl.program
def cipher(blocks: sl.Stream[Block]) -> sl.Stream[Block]:
    for key in KEYS:
        blocks = blocks.map(feistel_round, key=key)
    return blocks
