"""The same chains in NumPy and SciPy, as stages over arrays with a row for each signal.

Which routine filters quickest depends on the taps, the length and the machine, so a stage has
several ways, and `quickest` races them. `lfilter` is no contender, as it takes the same time as
`np.convolve`. Downsampling is part of the filter before it, so dropped samples need not be made.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...report.timing import race
from ..suite.cases import Buffer
from . import programs

Way = Callable[[Buffer], Any]
NEED_SCIPY = "upfirdn", "oaconvolve", "fftconvolve"

_BLOCK = 32  # outputs for each row of a banded product


class Stage(NamedTuple):
    """Each way gives what comes of every whole window of `span` columns, `step` apart."""

    ways: Mapping[str, Way]
    span: int = 1
    step: int = 1


def _plain(way: Way, span: int = 1) -> Stage:
    return Stage({"": way}, span)


def _scipy() -> Any:
    import scipy.signal

    return scipy.signal


def _fir(taps: Buffer, step: int = 1) -> Stage:
    """A filter for each row of taps, over as many signals or all over the same one."""
    taps = np.atleast_2d(taps)
    count, span = taps.shape
    impulses, late = taps[:, ::-1].copy(), -(span - 1) % step
    delayed = np.pad(impulses, [(0, 0), (late, 0)])  # so that upfirdn keeps the right phase
    band = np.zeros((count, (_BLOCK - 1) * step + span, _BLOCK), taps.dtype)
    for k in range(_BLOCK):
        band[:, k * step : k * step + span, k] = taps

    def rows(xs: Buffer) -> Iterable[Buffer]:
        return xs if len(xs) == count else [xs[0]] * count

    def convolve(xs: Buffer) -> Buffer:
        pairs = zip(rows(xs), impulses, strict=True)
        return np.array([np.convolve(x, h, "valid")[::step] for x, h in pairs])

    def upfirdn(xs: Buffer) -> Buffer:
        first, length = (span - 1 + late) // step, (xs.shape[1] - span) // step + 1
        pairs = zip(rows(xs), delayed, strict=True)
        return np.array([_scipy().upfirdn(h, x, 1, step)[first : first + length] for x, h in pairs])

    def by_transform(name: str, xs: Buffer) -> Any:
        return getattr(_scipy(), name)(xs, impulses, "valid", axes=1)[:, ::step]

    def matmul(xs: Buffer) -> Any:
        windows = sliding_window_view(xs, span, axis=1)[:, ::step]
        return taps @ windows[0].T if len(xs) == 1 else (windows @ taps[..., None])[..., 0]

    def banded_matmul(xs: Buffer) -> Any:
        length = (xs.shape[1] - span) // step + 1
        padded = np.concatenate([xs, np.zeros((len(xs), (_BLOCK - 1) * step), xs.dtype)], axis=1)
        blocks = sliding_window_view(padded, band.shape[1], axis=1)[:, :: _BLOCK * step]
        return (np.ascontiguousarray(blocks) @ band).reshape(count, -1)[:, :length]

    ways: dict[str, Way] = {
        "convolve": convolve,
        "upfirdn": upfirdn,
        "oaconvolve": partial(by_transform, "oaconvolve"),
        "fftconvolve": partial(by_transform, "fftconvolve"),
        "matmul": matmul,
        "banded matmul": banded_matmul,
    }
    return Stage(ways, span, step)


def fm_radio(merged: bool) -> list[Stage]:
    """Merged, the whole equaliser is one filter."""
    bands = programs.BAND_GAINS[:, None] * np.diff(programs.BAND_EDGES, axis=0)
    equaliser = [_fir(bands.sum(0))] if merged else [_fir(bands), _plain(lambda xs: xs.sum(0))]
    demodulate = _plain(lambda xs: programs.VOLUME * np.arctan(xs[:, :-1] * xs[:, 1:]), 2)
    return [_fir(programs.TUNER, programs.TUNER_STEP), demodulate, *equaliser]


def filter_bank(merged: bool) -> list[Stage]:
    """Synthesis is polyphase. Merged, the whole bank is one filter for each phase of the output."""
    bands, taps = programs.SYNTHESIS.shape
    span = taps // bands + 1
    padded = np.pad(programs.SYNTHESIS, [(0, 0), (bands, bands)])
    # What a band's sample, so far into a window, adds to each phase: (offset, band, phase).
    phases = np.array([padded[:, k * bands + bands : k * bands : -1] for k in range(span)])

    def synthesise(xs: Buffer) -> Any:
        length = xs.shape[1] - span + 1
        windows = np.concatenate([xs[:, k : k + length] for k in range(span)])
        return windows.T @ phases.reshape(-1, bands)

    if not merged:
        return [_fir(programs.ANALYSIS, bands), _plain(synthesise, span)]
    whole = np.zeros((bands, (span - 1) * bands + taps), np.float32)
    for k in range(span):
        whole[:, k * bands : k * bands + taps] += phases[k].T @ programs.ANALYSIS
    return [_fir(whole, bands), _plain(np.transpose)]


def beamformer(merged: bool) -> list[Stage]:
    """Merged, a channel's two filters are one."""
    coarse, fine, step = programs.COARSE, programs.FINE, programs.FINE_STEP
    both = np.array([np.convolve(*pair) for pair in zip(coarse, fine, strict=True)])
    channels = [_fir(both, step)] if merged else [_fir(coarse), _fir(fine, step)]
    steer = _plain(lambda xs: programs.STEERING @ np.ascontiguousarray(xs))
    return [*channels, steer, _fir(programs.MATCHED), _plain(lambda xs: np.abs(xs).T)]


def quickest(stages: Sequence[Stage], samples: Buffer) -> list[Stage]:
    """The stages, each with only the way that is quickest when this is the input."""
    chosen, xs = [], _signals(samples)
    for stage in stages:
        rounds = 3 if samples.size > 100_000 else 15
        best = race({name: partial(way, xs) for name, way in stage.ways.items()}, rounds)
        name = min(best, key=best.__getitem__)
        chosen.append(stage._replace(ways={name: stage.ways[name]}))
        xs = stage.ways[name](xs)
    return chosen


def stream(stages: Sequence[Stage], chunks: Iterable[Buffer]) -> Iterator[Buffer]:
    """Runs each stage's first way. A stage keeps what its next window needs of earlier chunks."""
    ways = [next(iter(stage.ways.values())) for stage in stages]
    held: dict[int, Buffer] = {}
    for chunk in chunks:
        xs = _signals(chunk)
        for k, (_, span, step) in enumerate(stages):
            if span > 1:
                xs = np.concatenate([held[k], xs], axis=1) if k in held else xs
                windows = max((xs.shape[1] - span) // step + 1, 0)
                held[k] = xs[:, windows * step :]
                if not windows:
                    break
            xs = ways[k](xs)
        else:
            yield xs.ravel()


def _signals(samples: Buffer) -> Buffer:
    return np.atleast_2d(samples.T)
