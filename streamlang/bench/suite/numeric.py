"""Divergent numerics."""

import math

import numpy as np
from numpy.random import Generator

import streamlang as sl

from .cases import Buffer, Case, Floats, Grid, Ints, Numbers
from .peers import each, each_pair, kernel, njit, twin


def black_scholes(rng: Generator) -> Case:
    @kernel
    def normal(x: sl.f64) -> sl.f64:
        k = 1 / (1 + 0.2316419 * abs(x))
        inner = 1.781477937 + k * (-1.821255978 + k * 1.330274429)
        series = k * (0.31938153 + k * (-0.356563782 + k * inner))
        tail = 0.3989422804014327 * math.exp(-0.5 * x * x) * series
        return 1 - tail if x > 0 else tail

    @kernel
    def call(spot: sl.f64, strike: sl.f64, years: sl.f64, rate: sl.f64, vol: sl.f64) -> sl.f64:
        spread = vol * math.sqrt(years)
        d1 = (math.log(spot / strike) + (rate + 0.5 * vol * vol) * years) / spread
        return spot * normal(d1) - strike * math.exp(-rate * years) * normal(d1 - spread)

    @sl.program
    def program(spots: Numbers, strikes: Numbers, years: Numbers) -> Numbers:
        return sl.zip(spots, strikes, years).map(call, rate=0.02, vol=0.3)

    one = twin(call)

    @njit
    def peer(out: Buffer, spots: Buffer, strikes: Buffer, years: Buffer) -> Buffer:
        for r in range(len(out)):
            out[r] = one(spots[r], strikes[r], years[r], 0.02, 0.3)
        return out

    n = 500_000
    options = rng.uniform(50, 150, n), rng.uniform(50, 150, n), rng.uniform(0.25, 5, n)
    return program, options, lambda: peer(np.empty(n), *options)


def binomial_option(rng: Generator) -> Case:
    @kernel
    def put(strike: sl.f64, years: sl.f64, steps: sl.i32) -> sl.f64:
        spot, rate, vol, dt = 100.0, 0.02, 0.3, years / steps
        up, growth = math.exp(vol * math.sqrt(dt)), math.exp(rate * dt)
        p = (growth - 1 / up) / (up - 1 / up)
        value = sl.scratch(sl.f64, steps + 1)
        for j in range(steps + 1):
            value[j] = max(strike - spot * math.pow(up, 2.0 * j - steps), 0.0)
        for level in range(steps, 0, -1):
            for j in range(level):
                value[j] = ((1 - p) * value[j] + p * value[j + 1]) / growth
        return value[0]

    @sl.program
    def program(strikes: Numbers, years: Numbers, steps: sl.i32) -> Numbers:
        return sl.zip(strikes, years).map(put, steps=steps)

    n, peer = 8000, twin(put)
    arguments = rng.uniform(50, 150, n), rng.uniform(0.25, 5, n), 64
    return program, arguments, lambda: each_pair(peer, np.empty(n), *arguments)


def perlin_noise(rng: Generator) -> Case:
    shuffle = np.tile(rng.permutation(256), 2).astype(np.int32)

    @kernel
    def slope(ix: sl.i32, iy: sl.i32, iz: sl.i32, x: sl.f64, y: sl.f64, z: sl.f64) -> sl.f64:
        h = shuffle[shuffle[shuffle[ix] + iy] + iz] & 15
        u = x if h < 8 else y
        v = y if h < 4 else (x if h == 12 or h == 14 else z)
        return (-u if h & 1 else u) + (-v if h & 2 else v)

    @kernel
    def blend(t: sl.f64, a: sl.f64, b: sl.f64) -> sl.f64:
        return a + t * t * t * (t * (t * 6 - 15) + 10) * (b - a)

    @kernel
    def edge(ix: sl.i32, iy: sl.i32, iz: sl.i32, x: sl.f64, y: sl.f64, z: sl.f64) -> sl.f64:
        return blend(x, slope(ix, iy, iz, x, y, z), slope(ix + 1, iy, iz, x - 1, y, z))

    @kernel
    def noise(x: sl.f64, y: sl.f64, z: sl.f64) -> sl.f64:
        fx, fy, fz = math.floor(x), math.floor(y), math.floor(z)
        i, j, k, x, y, z = int(fx) & 255, int(fy) & 255, int(fz) & 255, x - fx, y - fy, z - fz
        near = blend(y, edge(i, j, k, x, y, z), edge(i, j + 1, k, x, y - 1, z))
        far = blend(y, edge(i, j, k + 1, x, y, z - 1), edge(i, j + 1, k + 1, x, y - 1, z - 1))
        return blend(z, near, far)

    @kernel
    def turbulence(x: sl.f64, y: sl.f64, octaves: sl.i32) -> sl.f64:
        total, scale = 0.0, 1.0
        for _ in range(octaves):
            total += abs(noise(scale * x, scale * y, scale * 0.6)) / scale
            scale *= 1.99
        return total

    @sl.program
    def program(xs: Numbers, ys: Numbers, octaves: sl.i32) -> Numbers:
        return sl.zip(xs, ys).map(turbulence, octaves=octaves)

    axis, peer = np.linspace(-10, 10, 256), twin(turbulence)
    xs, ys = (grid.ravel() for grid in np.meshgrid(axis, axis))
    return program, (xs, ys, 6), lambda: each_pair(peer, np.empty(len(xs)), xs, ys, 6)


def ray_spheres(rng: Generator) -> Case:
    @kernel
    def nearest(u: sl.f64, v: sl.f64, spheres: Grid) -> sl.i32:
        norm = math.sqrt(u * u + v * v + 1)
        dx, dy, dz, closest, hit = u / norm, v / norm, 1 / norm, math.inf, -1
        for s in range(len(spheres)):
            x, y, z, radius = spheres[s, 0], spheres[s, 1], spheres[s, 2], spheres[s, 3]
            b = x * dx + y * dy + z * dz
            discriminant = b * b - (x * x + y * y + z * z) + radius * radius
            if discriminant > 0:
                t = b - math.sqrt(discriminant)
                if 0 < t < closest:
                    closest, hit = t, s
        return hit

    @sl.program
    def program(us: Numbers, vs: Numbers, spheres: Grid) -> sl.Stream[sl.i32]:
        return sl.zip(us, vs).map(nearest, spheres=spheres)

    axis, peer = np.linspace(-0.6, 0.6, 400), twin(nearest)
    us, vs = (grid.ravel() for grid in np.meshgrid(axis, axis))
    arguments = us, vs, rng.uniform([-8, -8, 10, 0.5], [8, 8, 20, 1.5], (64, 4))
    return program, arguments, lambda: each_pair(peer, np.empty(len(us), np.int32), *arguments)


def kepler(rng: Generator) -> Case:
    @kernel
    def anomaly(mean: sl.f64, e: sl.f64) -> sl.f64:
        guess = mean if e < 0.8 else math.pi
        for _ in range(50):
            step = (guess - e * math.sin(guess) - mean) / (1 - e * math.cos(guess))
            guess -= step
            if abs(step) < 1e-12:
                break
        return guess

    @sl.program
    def program(means: Numbers, eccentricities: Numbers) -> Numbers:
        return sl.zip(means, eccentricities).map(anomaly)

    n, peer = 200_000, twin(anomaly)
    orbits = rng.uniform(0, 2 * math.pi, n), rng.uniform(0, 0.99, n)
    return program, orbits, lambda: each_pair(peer, np.empty(n), *orbits)


def adaptive_ode(rng: Generator) -> Case:
    @kernel
    def pull(x: sl.f64, v: sl.f64, mu: sl.f64) -> sl.f64:
        return mu * (1 - x * x) * v - x

    @kernel
    def van_der_pol(x: sl.f64, mu: sl.f64) -> sl.f64:
        """Heun's method, with Euler's for the error."""
        t, v, h = 0.0, 0.0, 0.01
        while t < 5:
            h = min(h, 5 - t)
            a1 = pull(x, v, mu)
            a2 = pull(x + h * v, v + h * a1, mu)
            error = 0.5 * h * (abs(h * a1) + abs(a2 - a1))
            if error <= 1e-3:
                t, x, v = t + h, x + h * (v + 0.5 * h * a1), v + 0.5 * h * (a1 + a2)
            h *= min(2.0, max(0.2, 0.9 * math.sqrt(1e-3 / (error + 1e-30))))
        return x

    @sl.program
    def program(starts: Numbers, mus: Numbers) -> Numbers:
        return sl.zip(starts, mus).map(van_der_pol)

    n, peer = 4000, twin(van_der_pol)
    problems = rng.uniform(-2, 2, n), rng.uniform(0.1, 10, n)
    return program, problems, lambda: each_pair(peer, np.empty(n), *problems)


def monte_carlo(rng: Generator) -> Case:
    @kernel
    def ruin(state: sl.u32, limit: sl.f64) -> sl.i32:
        """The steps that a random walk, driven by xorshift32, takes to leave an interval."""
        position, steps = 0.0, 0
        while abs(position) < limit:
            state ^= (state << 13) & 0xFFFFFFFF
            state ^= state >> 17
            state ^= (state << 5) & 0xFFFFFFFF
            position += state / 2**31 - 1
            steps += 1
        return steps

    @sl.program
    def program(seeds: sl.Stream[sl.u32], limit: sl.f64) -> sl.Stream[sl.i32]:
        return seeds.map(ruin, limit=limit)

    n, peer = 30_000, twin(ruin)
    seeds = rng.integers(1, 2**32, n, np.uint32)
    wide = seeds.astype(np.int64)  # Numba works in 64 bits, hence the masks
    return program, (seeds, 10.0), lambda: each(peer, np.empty(n, np.int32), wide, 10.0)


def decision_forest(rng: Generator) -> Case:
    @kernel
    def predict(x: Floats, roots: Ints, feature: Ints, value: Floats, left: Ints) -> sl.f64:
        total = 0.0
        for node in roots:
            while feature[node] >= 0:
                node = left[node] if x[feature[node]] <= value[node] else left[node] + 1
            total += value[node]
        return total / len(roots)

    @sl.program
    def program(
        rows: sl.Stream[Floats], roots: Ints, feature: Ints, value: Floats, left: Ints
    ) -> Numbers:
        return rows.map(predict, roots=roots, feature=feature, value=value, left=left)

    depths, children = [0] * 50, []
    for depth in depths:  # breadth first, and growing as it goes
        splits = depth < 4 or (depth < 10 and rng.random() < 0.7)
        children.append(len(depths) if splits else 0)
        depths += [depth + 1] * 2 * splits
    left = np.array(children, np.int32)
    feature = np.where(left > 0, rng.integers(0, 20, len(left), np.int32), -1)
    forest = np.arange(50, dtype=np.int32), feature, rng.uniform(0.2, 0.8, len(left)), left
    rows, peer = rng.random((10_000, 20)), twin(predict)
    return program, (rows, *forest), lambda: each(peer, np.empty(len(rows)), rows, *forest)


CASES = (
    black_scholes,
    binomial_option,
    perlin_noise,
    ray_spheres,
    kepler,
    adaptive_ode,
    monte_carlo,
    decision_forest,
)
