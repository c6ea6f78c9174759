"""Three signal chains, written plainly and with no hints.

The graphs, tap counts and rates are those of FMRadio, FilterBank and BeamFormer among the
benchmarks of MIT's StreamIt, and so is single precision. The coefficients are made up. Taps are in
the order of a window: the oldest sample's comes first.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

import streamlang as sl

from ..suite.cases import Buffer


@sl.record
class Complex:
    re: sl.f32
    im: sl.f32


Samples = sl.Stream[sl.f32]
Floats = sl.Array[sl.f32]


def complex_noise(rng: np.random.Generator, *shape: int) -> Buffer:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def _low_pass(cutoff: float, count: int) -> Buffer:
    """A windowed sinc. The cutoff is in cycles per sample."""
    times = np.arange(count) - (count - 1) / 2
    taps: Buffer = 2 * cutoff * np.sinc(2 * cutoff * times) * np.hamming(count)
    return taps.astype(np.float32)


TUNER, TUNER_STEP, VOLUME = _low_pass(0.1, 64), 5, 0.8
BAND_EDGES = np.array([_low_pass(cutoff, 64) for cutoff in np.geomspace(0.01, 0.32, 11)])
BAND_GAINS = 1 + np.hanning(10).astype(np.float32)

BANDS = 8
_rng = np.random.default_rng(0)
ANALYSIS, SYNTHESIS = _rng.standard_normal((2, BANDS, 32), np.float32) / 8

CHANNELS, BEAMS, FINE_STEP = 12, 4, 2
COARSE, FINE = complex_noise(_rng, 2, CHANNELS, 64) / 8
STEERING, MATCHED = complex_noise(_rng, BEAMS, CHANNELS) / 4, complex_noise(_rng, BEAMS, 128) / 16


@sl.kernel
def dot(window: Floats, taps: Floats) -> sl.f32:
    return sum(x * tap for x, tap in zip(window, taps))  # noqa: B905


@sl.kernel
def total(window: Floats) -> sl.f32:
    return sum(window)


def fir(xs: Samples, taps: Buffer, step: int = 1) -> Samples:
    return xs.window(len(taps), step=step).map(dot, taps=taps)


def summed(bands: Sequence[Samples]) -> Samples:
    return sl.join(*bands).window(len(bands), step=len(bands)).map(total)


@sl.kernel
def demodulate(pair: Floats) -> sl.f32:
    return VOLUME * math.atan(pair[0] * pair[1])


@sl.kernel
def band_pass(below: sl.f32, above: sl.f32, gain: sl.f32) -> sl.f32:
    return gain * (above - below)


@sl.program
def fm_radio(samples: Samples) -> Samples:
    """Each of the equaliser's ten bands is the difference of two low-pass filters."""
    audio = fir(samples, TUNER, TUNER_STEP).window(2).map(demodulate)
    bands = [
        sl.zip(fir(audio, low), fir(audio, high)).map(band_pass, gain=gain)
        for (low, high), gain in zip(pairwise(BAND_EDGES), BAND_GAINS, strict=True)
    ]
    return summed(bands)


@sl.kernel
def upsample(x: sl.f32) -> Iterator[sl.f32]:
    yield x
    for _ in range(BANDS - 1):
        yield 0.0


@sl.program
def filter_bank(samples: Samples) -> Samples:
    bands = []
    for analysis, synthesis in zip(ANALYSIS, SYNTHESIS, strict=True):
        kept, _ = fir(samples, analysis).split(1, BANDS - 1)
        bands.append(fir(kept.map(upsample), synthesis))
    return summed(bands)


@sl.kernel
def complex_dot(window: sl.Array[Complex], taps: sl.Array[Complex]) -> Complex:
    re: sl.f32 = 0
    im: sl.f32 = 0
    for x, tap in zip(window, taps):  # noqa: B905
        re += x.re * tap.re - x.im * tap.im
        im += x.re * tap.im + x.im * tap.re
    return Complex(re, im)


@sl.kernel
def magnitude(z: Complex) -> sl.f32:
    return math.sqrt(z.re * z.re + z.im * z.im)


def as_records(samples: Buffer) -> Any:
    """Complex samples as `Complex` records, in one row. Real ones stay as they are."""
    fields = [("re", np.float32), ("im", np.float32)]
    return samples.ravel().view(fields) if np.iscomplexobj(samples) else samples


def complex_fir(xs: sl.Stream[Complex], taps: Buffer, step: int = 1) -> sl.Stream[Complex]:
    return xs.window(len(taps), step=step).map(complex_dot, taps=as_records(taps))


@sl.program
def beamformer(samples: sl.Stream[Complex]) -> Samples:
    """The channels come interleaved, and so do the beams."""
    channels = [
        complex_fir(complex_fir(channel, coarse), fine, FINE_STEP)
        for channel, coarse, fine in zip(samples.split(*[1] * CHANNELS), COARSE, FINE, strict=True)
    ]
    snapshots = sl.join(*channels)
    beams = [
        complex_fir(complex_fir(snapshots, weights, CHANNELS), matched).map(magnitude)
        for weights, matched in zip(STEERING, MATCHED, strict=True)
    ]
    return sl.join(*beams)
