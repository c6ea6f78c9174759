"""Programs of other kinds, written after the compiler had been tuned on the four groups."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

import streamlang as sl

from .cases import LOWER, Buffer, Bytes, Case, Floats, Grid, Ints, Numbers, offsets, ragged, texts
from .peers import each, each_pair, each_ragged, each_ragged_pair, kernel, njit, twin


def rgba_to_grey(rng: Generator) -> Case:
    @kernel
    def grey(row: Bytes) -> Bytes:
        out = sl.scratch(sl.u8, len(row) // 4)
        for x in range(len(out)):
            r, g, b = sl.i32(row[4 * x]), sl.i32(row[4 * x + 1]), sl.i32(row[4 * x + 2])
            out[x] = sl.u8((77 * r + 150 * g + 29 * b) >> 8)
        return out

    @sl.program
    def program(rows: sl.Stream[Bytes]) -> sl.Stream[Bytes]:
        return rows.map(grey)

    @njit
    def peer(out: Buffer, rows: Buffer) -> Buffer:
        for y in range(len(rows)):
            for x in range(out.shape[1]):
                r, g, b = rows[y, 4 * x], rows[y, 4 * x + 1], rows[y, 4 * x + 2]
                out[y, x] = (77 * np.int32(r) + 150 * np.int32(g) + 29 * np.int32(b)) >> 8
        return out

    rows = rng.integers(0, 256, (2000, 4 * 3000), np.uint8)
    return program, (rows,), lambda: peer(np.empty((2000, 3000), np.uint8), rows)


def clamped_blur(rng: Generator) -> Case:
    @kernel
    def blur(image: Grid) -> Grid:
        height, width = image.shape
        out = sl.scratch(sl.f64, height, width)
        for y in range(height):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                across = image[y, max(x - 1, 0)] + image[y, min(x + 1, width - 1)]
                out[y, x] = 0.5 * image[y, x] + 0.125 * (across + image[up, x] + image[down, x])
        return out

    @sl.program
    def program(images: sl.Stream[Grid]) -> sl.Stream[Grid]:
        return images.map(blur)

    images, peer = rng.random((40, 240, 320)), twin(blur)
    return program, (images,), lambda: each(peer, np.empty_like(images), images)


def life(rng: Generator) -> Case:
    Board = sl.Matrix[sl.i32]

    @kernel
    def evolve(start: Board, generations: sl.i32) -> Board:
        now, later, n = start.copy(), start.copy(), len(start)
        for _ in range(generations):
            for y in range(n):
                for x in range(n):
                    around = -now[y, x]
                    for dy in range(-1, 2):
                        for dx in range(-1, 2):
                            around += now[(y + dy) % n, (x + dx) % n]
                    later[y, x] = 1 if around == 3 or (around == 2 and now[y, x] == 1) else 0
            now, later = later, now
        return now

    @sl.program
    def program(boards: sl.Stream[Board], generations: sl.i32) -> sl.Stream[Board]:
        return boards.map(evolve, generations=generations)

    board, peer = rng.integers(0, 2, (200, 200), np.int32), twin(evolve)
    return program, (board[None], 20), lambda: peer(board, 20)


def softmax(rng: Generator) -> Case:
    @kernel
    def weights(row: Floats) -> Floats:
        out, top, total = sl.scratch(sl.f64, len(row)), -math.inf, 0.0
        for x in row:
            top = max(top, x)
        for i in range(len(row)):
            out[i] = math.exp(row[i] - top)
            total += out[i]
        for i in range(len(row)):
            out[i] /= total
        return out

    @sl.program
    def program(rows: sl.Stream[Floats]) -> sl.Stream[Floats]:
        return rows.map(weights)

    rows, peer = rng.normal(size=(2000, 1000)), twin(weights)
    return program, (rows,), lambda: each(peer, np.empty_like(rows), rows)


def peak_to_peak(rng: Generator) -> Case:
    @kernel
    def span(trace: Floats) -> sl.f64:
        low, high = trace[0], trace[0]
        for x in trace:
            if x < low:
                low = x
            if x > high:
                high = x
        return high - low

    @sl.program
    def program(traces: sl.Stream[Floats]) -> Numbers:
        return traces.map(span)

    traces, peer = rng.normal(size=(200, 20_000)), twin(span)
    return program, (traces,), lambda: each(peer, np.empty(len(traces)), traces)


def nearest_centre(rng: Generator) -> Case:
    @kernel
    def assign(point: Floats, centres: Grid) -> sl.i32:
        best, least = 0, math.inf
        for c in range(len(centres)):
            distance = 0.0
            for k in range(len(point)):
                distance += (point[k] - centres[c, k]) ** 2
            if distance < least:
                best, least = c, distance
        return best

    @sl.program
    def program(points: sl.Stream[Floats], centres: Grid) -> sl.Stream[sl.i32]:
        return points.map(assign, centres=centres)

    points, centres, peer = rng.random((200_000, 3)), rng.random((32, 3)), twin(assign)
    out = np.empty(len(points), np.int32)
    return program, (points, centres), lambda: each(peer, out, points, centres)


def binary_search(rng: Generator) -> Case:
    @kernel
    def place(key: sl.f64, table: Floats) -> sl.i32:
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < key:
                low = middle + 1
            else:
                high = middle
        return low

    @sl.program
    def program(keys: Numbers, table: Floats) -> sl.Stream[sl.i32]:
        return keys.map(place, table=table)

    keys, table, peer = rng.random(200_000), np.sort(rng.random(1_000_000)), twin(place)
    return program, (keys, table), lambda: each(peer, np.empty(len(keys), np.int32), keys, table)


def table_join(rng: Generator) -> Case:
    @kernel
    def price(item: sl.i32, prices: Floats) -> sl.f64:
        return 1.2 * prices[item]

    @sl.program
    def program(items: sl.Stream[sl.i32], prices: Floats) -> Numbers:
        return items.map(price, prices=prices)

    prices, peer = rng.random(16_000_000), twin(price)
    items = rng.integers(0, len(prices), 2_000_000, np.int32)
    return program, (items, prices), lambda: each(peer, np.empty(len(items)), items, prices)


def euclid(rng: Generator) -> Case:
    @kernel
    def gcd(a: sl.i64, b: sl.i64) -> sl.i64:
        while b != 0:
            a, b = b, a % b
        return a

    @sl.program
    def program(xs: sl.Stream[sl.i64], ys: sl.Stream[sl.i64]) -> sl.Stream[sl.i64]:
        return sl.zip(xs, ys).map(gcd)

    (xs, ys), peer = rng.integers(1, 2**60, (2, 100_000)), twin(gcd)
    return program, (xs, ys), lambda: each_pair(peer, np.empty_like(xs), xs, ys)


def pose_products(rng: Generator) -> Case:
    @kernel
    def times(a: Grid, b: Grid) -> Grid:
        out = sl.scratch(sl.f64, 3, 3)
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    out[i, j] += a[i, k] * b[k, j]
        return out

    @sl.program
    def program(xs: sl.Stream[Grid], ys: sl.Stream[Grid]) -> sl.Stream[Grid]:
        return sl.zip(xs, ys).map(times)

    @njit
    def peer(out: Buffer, a: Buffer, b: Buffer) -> Buffer:
        for r in range(len(a)):
            for i in range(3):
                for j in range(3):
                    for k in range(3):
                        out[r, i, j] += a[r, i, k] * b[r, k, j]
        return out

    xs, ys = rng.random((2, 300_000, 3, 3))
    return program, (xs, ys), lambda: peer(np.zeros(xs.shape), xs, ys)


def time_warping(rng: Generator) -> Case:
    @kernel
    def warp(a: Floats, b: Floats) -> sl.f64:
        row = sl.scratch(sl.f64, len(b) + 1)
        for j in range(1, len(b) + 1):
            row[j] = math.inf
        for x in a:
            corner, row[0] = row[0], math.inf
            for j in range(len(b)):
                corner, row[j + 1] = row[j + 1], abs(x - b[j]) + min(corner, row[j], row[j + 1])
        return row[len(b)]

    @sl.program
    def program(xs: sl.Stream[Floats], ys: sl.Stream[Floats]) -> Numbers:
        return sl.zip(xs, ys).map(warp)

    n, peer = 3000, twin(warp)
    xs, ys = ((rng.random(at[-1]), at) for at in (offsets(rng, n, 30, 90) for _ in "xy"))
    return (
        program,
        (ragged(*xs), ragged(*ys)),
        lambda: each_ragged_pair(peer, np.empty(n), *xs, *ys),
    )


def components(rng: Generator) -> Case:
    @kernel
    def count(ends: Ints, nodes: sl.i32) -> sl.i32:
        parent, found = sl.scratch(sl.i32, nodes), nodes
        for v in range(nodes):
            parent[v] = v
        for e in range(0, len(ends), 2):
            a, b = ends[e], ends[e + 1]
            while parent[a] != a:
                parent[a] = parent[parent[a]]
                a = parent[a]
            while parent[b] != b:
                parent[b] = parent[parent[b]]
                b = parent[b]
            if a != b:
                parent[a] = b
                found -= 1
        return found

    @sl.program
    def program(graphs: sl.Stream[Ints], nodes: sl.i32) -> sl.Stream[sl.i32]:
        return graphs.map(count, nodes=nodes)

    graphs, peer = rng.integers(0, 20_000, (30, 50_000), np.int32), twin(count)
    return program, (graphs, 20_000), lambda: each(peer, np.empty(30, np.int32), graphs, 20_000)


def sieve(rng: Generator) -> Case:
    @kernel
    def primes_below(limit: sl.i32) -> sl.i32:
        is_composite, found = sl.scratch(sl.i32, limit), 0
        for n in range(2, limit):
            if is_composite[n] == 0:
                found += 1
                for multiple in range(2 * n, limit, n):
                    is_composite[multiple] = 1
        return found

    @sl.program
    def program(limits: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
        return limits.map(primes_below)

    limits, peer = rng.integers(10_000, 100_000, 64, np.int32), twin(primes_below)
    return program, (limits,), lambda: each(peer, np.empty_like(limits), limits)


def run_lengths(rng: Generator) -> Case:
    @kernel
    def runs(line: Bytes) -> Iterator[sl.i32]:
        start = 0
        for i in range(1, len(line)):
            if line[i] != line[start]:
                yield i - start
                start = i
        yield len(line) - start

    @sl.program
    def program(lines: sl.Stream[Bytes]) -> sl.Stream[sl.i32]:
        return lines.map(runs)

    @njit
    def peer(out: Buffer, values: Buffer, at: Buffer) -> Buffer:
        n = 0
        for r in range(len(at) - 1):
            line, start = values[at[r] : at[r + 1]], 0
            for i in range(1, len(line)):
                if line[i] != line[start]:
                    out[n], n, start = i - start, n + 1, i
            out[n], n = len(line) - start, n + 1
        return out[:n]

    values, at = texts(rng, b"aaaaaaab", 20_000, 100, 300)
    return program, (ragged(values, at),), lambda: peer(np.empty(len(values), np.int32), values, at)


def substring_search(rng: Generator) -> Case:
    @kernel
    def occurrences(text: Bytes, word: Bytes) -> sl.i32:
        found = 0
        for i in range(len(text) - len(word) + 1):
            k = 0
            while k < len(word) and text[i + k] == word[k]:
                k += 1
            found += 1 if k == len(word) else 0
        return found

    @sl.program
    def program(pages: sl.Stream[Bytes], word: Bytes) -> sl.Stream[sl.i32]:
        return pages.map(occurrences, word=word)

    pages, word, peer = (
        texts(rng, LOWER, 3000, 1000, 3000),
        np.frombuffer(b"the", np.uint8),
        twin(occurrences),
    )
    out = np.empty(3000, np.int32)
    return program, (ragged(*pages), word), lambda: each_ragged(peer, out, *pages, word)


CASES = (
    rgba_to_grey,
    clamped_blur,
    life,
    softmax,
    peak_to_peak,
    nearest_centre,
    binary_search,
    table_join,
    euclid,
    pose_products,
    time_warping,
    components,
    sieve,
    run_lengths,
    substring_search,
)
