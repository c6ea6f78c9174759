"""Light streaming, and graphs of operators."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

import streamlang as sl

from .cases import LOWER, Buffer, Bytes, Case, Floats, Ints, Numbers, ragged, texts
from .peers import each, each_ragged, kernel, njit, twin


def fir(rng: Generator) -> Case:
    @kernel
    def dot(window: sl.Array[sl.f32], taps: sl.Array[sl.f32]) -> sl.f32:
        return sum(x * tap for x, tap in zip(window, taps))  # noqa: B905

    @sl.program
    def program(xs: sl.Stream[sl.f32], taps: sl.Array[sl.f32]) -> sl.Stream[sl.f32]:
        return xs.window(32).map(dot, taps=taps)

    @njit
    def peer(out: Buffer, xs: Buffer, taps: Buffer) -> Buffer:
        for i in range(len(out)):
            total = np.float32(0)
            for k in range(len(taps)):
                total += xs[i + k] * taps[k]
            out[i] = total
        return out

    xs, taps = rng.random(1_000_000, np.float32), rng.random(32, np.float32)
    return program, (xs, taps), lambda: peer(np.empty(len(xs) - 31, np.float32), xs, taps)


def biquad(rng: Generator) -> Case:
    State = tuple[sl.f64, sl.f64, sl.f64]

    @kernel
    def step(state: State, x: sl.f64) -> State:
        _, z1, z2 = state
        y = 0.0675 * x + z1
        return y, 0.135 * x + 1.143 * y + z2, 0.0675 * x - 0.4128 * y

    @kernel
    def output(state: State) -> sl.f64:
        return state[0]

    @sl.program
    def program(xs: Numbers) -> Numbers:
        return xs.scan(step, (0.0, 0.0, 0.0)).map(output)

    one = twin(step)

    @njit
    def peer(out: Buffer, xs: Buffer) -> Buffer:
        state = 0.0, 0.0, 0.0
        for i in range(len(xs)):
            state = one(state, xs[i])
            out[i] = state[0]
        return out

    xs = rng.normal(size=4_000_000)
    return program, (xs,), lambda: peer(np.empty_like(xs), xs)


def map_filter_reduce(rng: Generator) -> Case:
    @kernel
    def revenue(price: sl.f64, quantity: sl.i32) -> sl.f64:
        return price * quantity

    @kernel
    def is_large(amount: sl.f64) -> bool:
        return amount > 500

    @kernel
    def add(total: sl.f64, amount: sl.f64) -> sl.f64:
        return total + amount

    @sl.program
    def program(prices: Numbers, quantities: sl.Stream[sl.i32]) -> sl.f64:
        return sl.zip(prices, quantities).map(revenue).filter(is_large).reduce(add, 0.0)

    @njit
    def peer(prices: Buffer, quantities: Buffer) -> float:
        total = 0.0
        for i in range(len(prices)):
            amount = prices[i] * quantities[i]
            if amount > 500:
                total += amount
        return total

    sales = rng.uniform(1, 100, 8_000_000), rng.integers(1, 20, 8_000_000, np.int32)
    return program, sales, lambda: peer(*sales)


def row_sums(rng: Generator) -> Case:
    @kernel
    def total(row: Floats) -> sl.f64:
        return sum(row)

    @sl.program
    def program(rows: sl.Stream[Floats]) -> Numbers:
        return rows.map(total)

    rows, peer = rng.random((300_000, 50)), twin(total)
    return program, (rows,), lambda: each(peer, np.empty(len(rows)), rows)


def fnv_hash(rng: Generator) -> Case:
    @kernel
    def fnv1a(word: Bytes) -> sl.u32:
        h: sl.u32 = 2166136261
        for c in word:
            h = (h ^ c) * 16777619
        return h

    @sl.program
    def program(words: sl.Stream[Bytes]) -> sl.Stream[sl.u32]:
        return words.map(fnv1a)

    n, peer = 1_000_000, twin(fnv1a)
    words = texts(rng, LOWER, n, 3, 20)
    return program, (ragged(*words),), lambda: each_ragged(peer, np.empty(n, np.uint32), *words)


def histogram(rng: Generator) -> Case:
    @kernel
    def tally(counts: Ints, x: sl.f64) -> Ints:
        updated = counts.copy()
        updated[int(x * 64)] += 1
        return updated

    @sl.program
    def program(xs: Numbers) -> Ints:
        return xs.reduce(tally, np.zeros(64, np.int32))

    @njit
    def peer(xs: Buffer) -> Buffer:
        counts = np.zeros(64, np.int32)
        for x in xs:
            counts[int(x * 64)] += 1
        return counts

    xs = rng.random(10_000_000)
    return program, (xs,), lambda: peer(xs)


def tokeniser(rng: Generator) -> Case:
    @kernel
    def word_lengths(line: Bytes) -> Iterator[sl.i32]:
        length = 0
        for c in line:
            if 97 <= c <= 122:
                length += 1
            elif length > 0:
                yield length
                length = 0
        if length > 0:
            yield length

    @sl.program
    def program(lines: sl.Stream[Bytes]) -> sl.Stream[sl.i32]:
        return lines.map(word_lengths)

    @njit
    def peer(out: Buffer, values: Buffer, at: Buffer) -> Buffer:
        n = 0
        for r in range(len(at) - 1):
            length = 0
            for c in values[at[r] : at[r + 1]]:
                if 97 <= c <= 122:
                    length += 1
                elif length > 0:
                    out[n], n, length = length, n + 1, 0
            if length > 0:
                out[n], n = length, n + 1
        return out[:n]

    values, at = texts(rng, LOWER + b"    ,.", 100_000, 20, 120)
    return program, (ragged(values, at),), lambda: peer(np.empty(len(values), np.int32), values, at)


def split_join(rng: Generator) -> Case:
    """Four interleaved channels, each with a filter of its own."""
    bank = rng.normal(size=(4, 8))

    @kernel
    def dot(window: Floats, taps: Floats) -> sl.f64:
        return sum(x * tap for x, tap in zip(window, taps))  # noqa: B905

    @sl.program
    def program(xs: Numbers) -> Numbers:
        channels = zip(xs.split(1, 1, 1, 1), bank, strict=True)
        return sl.join(*(channel.window(8).map(dot, taps=taps) for channel, taps in channels))

    @njit
    def peer(out: Buffer, xs: Buffer, bank: Buffer) -> Buffer:
        for i in range(len(out)):
            total = 0.0
            for k in range(bank.shape[1]):
                total += xs[i + 4 * k] * bank[i % 4, k]
            out[i] = total
        return out

    xs = rng.normal(size=3_000_000)
    return program, (xs,), lambda: peer(np.empty(len(xs) - 28), xs, bank)


CASES = (fir, biquad, map_filter_reduce, row_sums, fnv_hash, histogram, tokeniser, split_join)
