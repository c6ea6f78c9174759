"""Batch dynamic programming and strings."""

import math

import numpy as np
from numpy.random import Generator

import streamlang as sl

from .cases import (
    LOWER,
    Buffer,
    Bytes,
    Case,
    Floats,
    Grid,
    Ints,
    Numbers,
    letters,
    markov_model,
    misspelt,
    offsets,
    ragged,
    texts,
)
from .peers import each_ragged, each_ragged_pair, kernel, njit, twin


def needleman_wunsch(rng: Generator) -> Case:
    @kernel
    def align(read: Bytes, ref: Bytes) -> sl.i32:
        table = sl.scratch(sl.i32, len(read) + 1, len(ref) + 1)
        for i in range(len(read) + 1):
            table[i, 0] = -2 * i
        for j in range(len(ref) + 1):
            table[0, j] = -2 * j
        for i in range(1, len(read) + 1):
            for j in range(1, len(ref) + 1):
                score = 1 if read[i - 1] == ref[j - 1] else -1
                gap = max(table[i - 1, j], table[i, j - 1]) - 2
                table[i, j] = max(table[i - 1, j - 1] + score, gap)
        return table[len(read), len(ref)]

    @sl.program
    def program(reads: sl.Stream[Bytes], ref: Bytes) -> sl.Stream[sl.i32]:
        return reads.map(align, ref=ref)

    n, peer = 1000, twin(align)
    reads, ref = texts(rng, b"ACGT", n, 80, 150), letters(rng, b"ACGT", 120)
    arguments = ragged(*reads), ref
    return program, arguments, lambda: each_ragged(peer, np.empty(n, np.int32), *reads, ref)


def viterbi(rng: Generator) -> Case:
    @kernel
    def decode(seen: Ints, start: Floats, moves: Grid, emits: Grid) -> Ints:
        steps, states = len(seen), len(start)
        score, back = sl.scratch(sl.f64, steps, states), sl.scratch(sl.i32, steps, states)
        for s in range(states):
            score[0, s] = start[s] + emits[s, seen[0]]
        for t in range(1, steps):
            for s in range(states):
                best, source = -math.inf, 0
                for p in range(states):
                    candidate = score[t - 1, p] + moves[p, s]
                    if candidate > best:
                        best, source = candidate, p
                score[t, s], back[t, s] = best + emits[s, seen[t]], source
        path, state = sl.scratch(sl.i32, steps), 0
        for s in range(states):
            if score[steps - 1, s] > score[steps - 1, state]:
                state = s
        for t in range(steps - 1, -1, -1):
            path[t] = state
            state = back[t, state]
        return path

    @sl.program
    def program(seen: sl.Stream[Ints], start: Floats, moves: Grid, emits: Grid) -> sl.Stream[Ints]:
        return seen.map(decode, start=start, moves=moves, emits=emits)

    one = twin(decode)

    @njit
    def peer(out: Buffer, seen: Buffer, at: Buffer, *model: Buffer) -> Buffer:
        for r in range(len(at) - 1):
            out[at[r] : at[r + 1]] = one(seen[at[r] : at[r + 1]], *model)
        return out

    at = offsets(rng, 1000, 50, 200)
    seen = rng.integers(0, 20, at[-1], np.int32)
    model = [np.log(p) for p in markov_model(rng, 12, 20)]
    return program, (ragged(seen, at), *model), lambda: peer(np.empty_like(seen), seen, at, *model)


def forward(rng: Generator) -> Case:
    @kernel
    def likelihood(seen: Ints, start: Floats, moves: Grid, emits: Grid) -> sl.f64:
        states, result = len(start), 0.0
        alpha, ahead = start.copy(), sl.scratch(sl.f64, len(start))
        for symbol in seen:
            scale = 0.0
            for s in range(states):
                total = 0.0
                for p in range(states):
                    total += alpha[p] * moves[p, s]
                ahead[s] = total * emits[s, symbol]
                scale += ahead[s]
            for s in range(states):
                alpha[s] = ahead[s] / scale
            result += math.log(scale)
        return result

    @sl.program
    def program(seen: sl.Stream[Ints], start: Floats, moves: Grid, emits: Grid) -> Numbers:
        return seen.map(likelihood, start=start, moves=moves, emits=emits)

    n, peer = 1500, twin(likelihood)
    at = offsets(rng, n, 50, 200)
    seen, model = rng.integers(0, 20, at[-1], np.int32), markov_model(rng, 12, 20)
    arguments = ragged(seen, at), *model
    return program, arguments, lambda: each_ragged(peer, np.empty(n), seen, at, *model)


def knapsack(rng: Generator) -> Case:
    @kernel
    def pack(weights: Ints, values: Ints, capacity: sl.i32) -> sl.i32:
        best = sl.scratch(sl.i32, capacity + 1)
        for i in range(len(weights)):
            weight, value = weights[i], values[i]
            for c in range(capacity, weight - 1, -1):
                best[c] = max(best[c], best[c - weight] + value)
        return best[capacity]

    @sl.program
    def program(ws: sl.Stream[Ints], vs: sl.Stream[Ints], capacity: sl.i32) -> sl.Stream[sl.i32]:
        return sl.zip(ws, vs).map(pack, capacity=capacity)

    n, peer = 1500, twin(pack)
    at = offsets(rng, n, 20, 40)
    ws, vs = rng.integers(1, 60, at[-1], np.int32), rng.integers(1, 100, at[-1], np.int32)
    arguments, out = (ragged(ws, at), ragged(vs, at), 500), np.empty(n, np.int32)
    return program, arguments, lambda: each_ragged_pair(peer, out, ws, at, vs, at, 500)


def jaro_winkler(rng: Generator) -> Case:
    @kernel
    def compare(a: Bytes, b: Bytes, in_a: sl.Array[bool], in_b: sl.Array[bool]) -> sl.f64:
        reach, matches = max(max(len(a), len(b)) // 2 - 1, 0), 0
        for i in range(len(a)):
            for j in range(max(0, i - reach), min(len(b), i + reach + 1)):
                if not in_b[j] and a[i] == b[j]:
                    in_a[i] = in_b[j] = True
                    matches += 1
                    break
        if matches == 0:
            return 0.0
        k, swaps, prefix = 0, 0, 0
        for i in range(len(a)):
            if in_a[i]:
                while not in_b[k]:
                    k += 1
                if a[i] != b[k]:
                    swaps += 1
                k += 1
        while prefix < min(4, len(a), len(b)) and a[prefix] == b[prefix]:
            prefix += 1
        jaro = (matches / len(a) + matches / len(b) + (matches - swaps // 2) / matches) / 3
        return jaro + 0.1 * prefix * (1 - jaro)

    @kernel
    def similarity(a: Bytes, b: Bytes) -> sl.f64:
        return compare(a, b, sl.scratch(bool, len(a)), sl.scratch(bool, len(b)))

    @sl.program
    def program(xs: sl.Stream[Bytes], ys: sl.Stream[Bytes]) -> Numbers:
        return sl.zip(xs, ys).map(similarity)

    one = twin(compare, inline="always")

    @njit
    def peer(out: Buffer, xs: Buffer, x_at: Buffer, ys: Buffer, y_at: Buffer) -> Buffer:
        in_a, in_b = np.empty(20, np.bool_), np.empty(20, np.bool_)
        for r in range(len(out)):
            in_a[:], in_b[:] = False, False
            out[r] = one(xs[x_at[r] : x_at[r + 1]], ys[y_at[r] : y_at[r + 1]], in_a, in_b)
        return out

    n = 100_000
    xs = texts(rng, LOWER, n, 5, 20)
    ys = misspelt(rng, *xs)
    return program, (ragged(*xs), ragged(*ys)), lambda: peer(np.empty(n), *xs, *ys)


def dfa_match(rng: Generator) -> Case:
    @kernel
    def count(line: Bytes, table: sl.Matrix[sl.i32], accepting: sl.i32) -> sl.i32:
        state, found = 0, 0
        for c in line:
            state = table[state, c]
            if state == accepting:
                found += 1
        return found

    @sl.program
    def program(lines: sl.Stream[Bytes], table: sl.Matrix[sl.i32]) -> sl.Stream[sl.i32]:
        return lines.map(count, table=table, accepting=len(pattern))

    pattern = b"GATTAC"
    table = np.zeros((len(pattern) + 1, 256), np.int32)
    for state, c in np.ndindex(table.shape):
        read = pattern[:state] + bytes([c])
        table[state, c] = max(k for k in range(len(table)) if read.endswith(pattern[:k]))
    n, peer = 100_000, twin(count)
    lines, out = texts(rng, b"ACGT", n, 20, 200), np.empty(n, np.int32)
    arguments = ragged(*lines), table
    return program, arguments, lambda: each_ragged(peer, out, *lines, table, len(pattern))


def damerau(rng: Generator) -> Case:
    @kernel
    def distance(a: Bytes, b: Bytes) -> sl.i32:
        d = sl.scratch(sl.i32, len(a) + 1, len(b) + 1)
        for i in range(len(a) + 1):
            d[i, 0] = i
        for j in range(len(b) + 1):
            d[0, j] = j
        for i in range(1, len(a) + 1):
            for j in range(1, len(b) + 1):
                cost = 0 if a[i - 1] == b[j - 1] else 1
                d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + cost)
                if i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]:
                    d[i, j] = min(d[i, j], d[i - 2, j - 2] + 1)
        return d[len(a), len(b)]

    @sl.program
    def program(xs: sl.Stream[Bytes], ys: sl.Stream[Bytes]) -> sl.Stream[sl.i32]:
        return sl.zip(xs, ys).map(distance)

    n, peer = 15_000, twin(distance)
    xs = texts(rng, LOWER, n, 10, 40)
    ys = misspelt(rng, *xs)
    arguments = ragged(*xs), ragged(*ys)
    return program, arguments, lambda: each_ragged_pair(peer, np.empty(n, np.int32), *xs, *ys)


def matrix_chain(rng: Generator) -> Case:
    @kernel
    def cheapest(dims: Ints) -> sl.i32:
        n = len(dims) - 1
        cost = sl.scratch(sl.i32, n, n)
        for span in range(1, n):
            for i in range(n - span):
                j, best = i + span, 2**31 - 1
                for k in range(i, j):
                    product = dims[i] * dims[k + 1] * dims[j + 1]
                    best = min(best, cost[i, k] + cost[k + 1, j] + product)
                cost[i, j] = best
        return cost[0, n - 1]

    @sl.program
    def program(chains: sl.Stream[Ints]) -> sl.Stream[sl.i32]:
        return chains.map(cheapest)

    n, peer = 4000, twin(cheapest)
    at = offsets(rng, n, 10, 40)
    dims = rng.integers(2, 100, at[-1], np.int32)
    return program, (ragged(dims, at),), lambda: each_ragged(peer, np.empty(n, np.int32), dims, at)


CASES = (
    needleman_wunsch,
    viterbi,
    forward,
    knapsack,
    jaro_winkler,
    dfa_match,
    damerau,
    matrix_chain,
)
