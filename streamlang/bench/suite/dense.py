"""Dense work, and single large records."""

import math

import numpy as np
from numpy.random import Generator

import streamlang as sl

from .cases import Buffer, Case, Floats, Grid, Ints, Numbers, offsets, ragged
from .peers import each, each_ragged_pair, kernel, njit, twin


def gemm(rng: Generator) -> Case:
    @kernel
    def times(row: Floats, b: Grid) -> Floats:
        out = sl.scratch(sl.f64, b.shape[1])
        for k in range(len(row)):
            factor = row[k]
            for j in range(len(out)):
                out[j] += factor * b[k, j]
        return out

    @sl.program
    def program(a: sl.Stream[Floats], b: Grid) -> sl.Stream[Floats]:
        return a.map(times, b=b)

    a, b, peer = rng.random((500, 500)), rng.random((500, 500)), twin(times)
    return program, (a, b), lambda: each(peer, np.empty_like(a), a, b)


def cholesky_4x4(rng: Generator) -> Case:
    @kernel
    def factor(a: Grid) -> Grid:
        low = sl.scratch(sl.f64, len(a), len(a))
        for i in range(len(a)):
            for j in range(i + 1):
                rest = a[i, j]
                for k in range(j):
                    rest -= low[i, k] * low[j, k]
                low[i, j] = math.sqrt(rest) if i == j else rest / low[j, j]
        return low

    @sl.program
    def program(matrices: sl.Stream[Grid]) -> sl.Stream[Grid]:
        return matrices.map(factor)

    @njit
    def peer(low: Buffer, a: Buffer) -> Buffer:
        for r in range(len(a)):
            for i in range(a.shape[1]):
                for j in range(i + 1):
                    rest = a[r, i, j]
                    for k in range(j):
                        rest -= low[r, i, k] * low[r, j, k]
                    low[r, i, j] = math.sqrt(rest) if i == j else rest / low[r, j, j]
        return low

    roots = rng.normal(size=(300_000, 4, 4))
    matrices = roots @ roots.transpose(0, 2, 1) + np.eye(4)
    return program, (matrices,), lambda: peer(np.zeros(matrices.shape), matrices)


def jacobi_2d(rng: Generator) -> Case:
    @kernel
    def relax(grid: Grid, sweeps: sl.i32) -> Grid:
        a, b = grid.copy(), grid.copy()
        for _ in range(sweeps):
            for i in range(1, a.shape[0] - 1):
                for j in range(1, a.shape[1] - 1):
                    around = a[i, j - 1] + a[i, j + 1] + a[i - 1, j] + a[i + 1, j]
                    b[i, j] = 0.2 * (a[i, j] + around)
            a, b = b, a
        return a

    @sl.program
    def program(grids: sl.Stream[Grid], sweeps: sl.i32) -> sl.Stream[Grid]:
        return grids.map(relax, sweeps=sweeps)

    grid, peer = rng.random((400, 400)), twin(relax)
    return program, (grid[None], 150), lambda: peer(grid, 150)


def floyd_warshall(rng: Generator) -> Case:
    @kernel
    def shortest(weights: sl.Matrix[sl.i32]) -> sl.Matrix[sl.i32]:
        d, n = weights.copy(), len(weights)
        for k in range(n):
            for i in range(n):
                for j in range(n):
                    d[i, j] = min(d[i, j], d[i, k] + d[k, j])
        return d

    @sl.program
    def program(graphs: sl.Stream[sl.Matrix[sl.i32]]) -> sl.Stream[sl.Matrix[sl.i32]]:
        return graphs.map(shortest)

    weights, peer = rng.integers(1, 1000, (300, 300), np.int32), twin(shortest)
    return program, (weights[None],), lambda: peer(weights)


def n_body(rng: Generator) -> Case:
    Vector = tuple[sl.f64, sl.f64, sl.f64]

    @kernel
    def acceleration(body: Floats, bodies: Grid) -> Vector:
        ax, ay, az = 0.0, 0.0, 0.0
        for j in range(len(bodies)):
            dx, dy, dz = bodies[j, 0] - body[0], bodies[j, 1] - body[1], bodies[j, 2] - body[2]
            square = dx * dx + dy * dy + dz * dz + 1e-3
            pull = bodies[j, 3] / (square * math.sqrt(square))
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        return ax, ay, az

    @sl.program
    def program(moving: sl.Stream[Floats], bodies: Grid) -> sl.Stream[Vector]:
        return moving.map(acceleration, bodies=bodies)

    bodies, peer = rng.random((2500, 4)), twin(acceleration)
    return program, (bodies, bodies), lambda: each(peer, np.empty((2500, 3)), bodies, bodies)


def fft_256(rng: Generator) -> Case:
    turns = np.exp(-2j * np.pi * np.arange(128) / 256)
    cos, sin = turns.real.copy(), turns.imag.copy()
    order = np.array([int(f"{i:08b}"[::-1], 2) for i in range(256)], np.int32)

    @kernel
    def power(frame: Floats) -> Floats:
        re, im, half = sl.scratch(sl.f64, 256), sl.scratch(sl.f64, 256), 1
        for i in range(256):
            re[i] = frame[order[i]]
        while half < 256:
            stride = 128 // half
            for start in range(0, 256, 2 * half):
                for k in range(half):
                    a, b, c, s = start + k, start + k + half, cos[k * stride], sin[k * stride]
                    x, y = re[b] * c - im[b] * s, re[b] * s + im[b] * c
                    re[a], im[a], re[b], im[b] = re[a] + x, im[a] + y, re[a] - x, im[a] - y
            half *= 2
        for i in range(256):
            re[i] = re[i] * re[i] + im[i] * im[i]
        return re

    @sl.program
    def program(frames: sl.Stream[Floats]) -> sl.Stream[Floats]:
        return frames.map(power)

    frames, peer = rng.normal(size=(6000, 256)), twin(power)
    return program, (frames,), lambda: each(peer, np.empty_like(frames), frames)


def insertion_sort(rng: Generator) -> Case:
    @kernel
    def sort_in_place(a: Ints) -> None:
        for i in range(1, len(a)):
            key, j = a[i], i
            while j > 0 and a[j - 1] > key:
                a[j] = a[j - 1]
                j -= 1
            a[j] = key

    @kernel
    def in_order(keys: Ints) -> Ints:
        a = keys.copy()
        sort_in_place(a)
        return a

    @sl.program
    def program(rows: sl.Stream[Ints]) -> sl.Stream[Ints]:
        return rows.map(in_order)

    one = twin(sort_in_place)

    @njit
    def peer(rows: Buffer) -> Buffer:
        for row in rows:
            one(row)
        return rows

    rows = rng.integers(0, 10**6, (50_000, 24), np.int32)
    return program, (rows,), lambda: peer(rows.copy())


def sparse_mat_vec(rng: Generator) -> Case:
    @kernel
    def dot(columns: Ints, entries: Floats, x: Floats) -> sl.f64:
        total = 0.0
        for k in range(len(columns)):
            total += entries[k] * x[columns[k]]
        return total

    @sl.program
    def program(columns: sl.Stream[Ints], entries: sl.Stream[Floats], x: Floats) -> Numbers:
        return sl.zip(columns, entries).map(dot, x=x)

    n, peer = 300_000, twin(dot)
    at = offsets(rng, n, 5, 35)
    columns, entries = rng.integers(0, n, at[-1], np.int32), rng.random(at[-1])
    x, out = rng.random(n), np.empty(n)
    arguments = ragged(columns, at), ragged(entries, at), x
    return program, arguments, lambda: each_ragged_pair(peer, out, columns, at, entries, at, x)


CASES = (
    gemm,
    cholesky_4x4,
    jacobi_2d,
    floyd_warshall,
    n_body,
    fft_256,
    insertion_sort,
    sparse_mat_vec,
)
