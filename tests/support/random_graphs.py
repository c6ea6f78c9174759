"""Seeded random stream graphs. Each is built twice: as a program, and on plain Python lists."""

import random
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate, product

import numpy as np
from random_stream_kernels import applied, applied_by_key, as_kernel, as_python, random_source

import streamlang as sl

MODULUS = 1009


@sl.kernel
def affine(x: sl.i64, a: sl.i64) -> sl.i64:
    return (x * a + 7) % MODULUS


@sl.kernel
def combine(x: sl.i64, y: sl.i64) -> sl.i64:
    return (3 * x + y) % MODULUS


@sl.kernel
def add(x: sl.i64, y: sl.i64) -> sl.i64:
    return (x + y) % MODULUS


@sl.kernel
def keeps(x: sl.i64, every: sl.i64) -> bool:
    return x % every != 0


@sl.kernel
def repeats(x: sl.i64) -> Iterator[sl.i64]:
    for k in range(x % 3):
        yield x + k


@sl.kernel
def weigh(window: sl.Array[sl.i64]) -> sl.i64:
    total: sl.i64 = 0
    for i in sl.parallel(len(window)):
        total += window[i] * (i + 1)
    return total % MODULUS


@sl.kernel
def digits(x: sl.i64) -> sl.Array[sl.i64]:
    found = sl.scratch(sl.i64, x % 4)
    for i in range(len(found)):
        found[i] = x >> i
    return found


@sl.kernel
def is_long(record: sl.Array[sl.i64]) -> bool:
    return len(record) > 1


@sl.kernel
def visit(state: sl.i64, x: sl.i64, entry: sl.i64) -> sl.i64:
    return (state * 2 + (x ^ entry)) % MODULUS


def weighed(window):
    return sum(value * k for k, value in enumerate(window, 1)) % MODULUS


def dealt(values, weights):
    turns = [k for k, weight in enumerate(weights) for _ in range(weight)]
    return [
        [x for n, x in enumerate(values) if turns[n % len(turns)] == k] for k in range(len(weights))
    ]


def joined(lists, weights):
    keyed = [(n // weights[k], k, n, x) for k, own in enumerate(lists) for n, x in enumerate(own)]
    return [x for *_, x in sorted(keyed)]


class Pair:
    """A stream, and the list that it should hold. Equal `length` tags mean that they can zip."""

    def __init__(self, stream, values, length=None):
        self.stream, self.values, self.length = stream, list(values), length or object()

    def then(self, stream, values):
        return Pair(stream, values, self.length)


class GraphWriter:
    def __init__(self, rng, pool, table, entries):
        self.rng, self.pool, self.table, self.entries = rng, pool, table, entries

    def partner(self, p):
        return self.rng.choice([other for other in self.pool if other.length is p.length])

    def map(self, p):
        a = self.rng.randrange(1, 9)
        return p.then(p.stream.map(affine, a=a), ((x * a + 7) % MODULUS for x in p.values))

    def zip(self, p):
        q = self.partner(p)
        values = ((3 * x + y) % MODULUS for x, y in zip(p.values, q.values, strict=True))
        return p.then(sl.zip(p.stream, q.stream).map(combine), values)

    def filter(self, p):
        every = self.rng.choice([1, 2, 3, 50])
        return Pair(p.stream.filter(keeps, every=every), (x for x in p.values if x % every))

    def expand(self, p):
        return Pair(p.stream.map(repeats), (x + k for x in p.values for k in range(x % 3)))

    def ragged(self, p):
        records = [[x >> i for i in range(x % 4)] for x in p.values]
        stream = p.stream.map(digits).filter(is_long).map(weigh)
        return Pair(stream, (weighed(record) for record in records if len(record) > 1))

    def window(self, p):
        size, step = self.rng.choice([1, 2, 5, 70]), self.rng.choice([1, 1, 2, 7])
        starts = range(0, len(p.values) - size + 1, step)
        return Pair(
            p.stream.window(size, step).map(weigh),
            (weighed(p.values[k : k + size]) for k in starts),
        )

    def scan(self, p):
        associative = self.rng.random() < 0.5
        kernel, factor = (add, 1) if associative else (combine, 3)
        states = accumulate(p.values, lambda s, x: (factor * s + x) % MODULUS, initial=5)
        return p.then(p.stream.scan(kernel, 5, associative=associative), list(states)[1:])

    def reduce(self, p):
        q = self.rng.choice(self.pool)
        total = q.stream.reduce(add, 2, associative=self.rng.random() < 0.5)
        a = (2 + sum(q.values)) % MODULUS
        return p.then(p.stream.map(affine, a=total), ((x * a + 7) % MODULUS for x in p.values))

    def fold(self, p):
        values = (
            reduce(lambda s, e: (s * 2 + (x ^ e)) % MODULUS, self.entries, 1) for x in p.values
        )
        return p.then(p.stream.fold(visit, self.table, 1), values)

    def split(self, p):
        weights = [self.rng.randint(1, 4) for _ in range(self.rng.randint(1, 3))]
        parts = map(Pair, p.stream.split(*weights), dealt(p.values, weights))
        parts = [self.rng.choice([self.map, self.scan, self.filter, self.fold])(x) for x in parts]
        stream = sl.join(*(x.stream for x in parts), weights=weights)
        return Pair(stream, joined([x.values for x in parts], weights))

    def cross(self, p):
        q = self.top(self.rng.choice(self.pool))
        values = ((3 * x + y) % MODULUS for x, y in product(p.values, q.values))
        return Pair(sl.cross(p.stream, q.stream).map(combine), values)

    def top(self, p):
        count = self.rng.randint(1, 3)
        best = sorted(p.values, key=lambda x: -((x * 2 + 7) % MODULUS))[:count]
        return Pair(p.stream.top(count, key=affine, a=2), best)

    def feedback(self, p):
        line = [self.rng.randrange(9) for _ in range(self.rng.choice([1, 3, 40]))]
        back = sl.feedback(sl.i64, list(line))
        out = sl.zip(p.stream, back).map(combine)
        # A window in the loop keeps it from becoming one kernel.
        back.close(out.window(1).map(weigh) if len(line) > 3 else out)
        delay = len(line)
        for n, x in enumerate(p.values):
            line.append((3 * x + line[n]) % MODULUS)
        self.pool.append(p.then(back, line[: len(p.values)]))
        return p.then(out, line[delay:])

    def gather(self, p):
        squares = np.arange(2 * MODULUS) ** 2 % MODULUS
        return p.then(p.stream.gather(squares), squares[p.values].tolist())

    def apply(self, p):
        source, yields = random_source(self.rng, "numbers")
        fixed, q = {"n": self.rng.choice([1, 3]), "weights": np.arange(4)}, self.partner(p)
        kernel, function = as_kernel(source), as_python(source)
        if self.rng.random() < 0.5:
            made = p.stream.group_by(q.stream).apply(kernel, **fixed)
            values = applied_by_key(function, yields, q.values, p.values, **fixed)
            if yields:
                return Pair(made, values)
            return Pair(made.map(combine), ((3 * key + x) % MODULUS for key, x in values))
        made, found = p.stream.apply(kernel, **fixed), applied(function, yields, p.values, **fixed)
        if yields:
            return Pair(made, found)
        return p.then(p.stream.map(affine, a=made), ((x * found + 7) % MODULUS for x in p.values))

    def trim(self, p):
        first, count = self.rng.choice([0, 1, 20]), self.rng.choice([0, 3, 100, 1000])
        return Pair(p.stream.skip(first).take(count), p.values[first:][:count])

    def number(self, p):
        padding = [5] * self.rng.randrange(4)
        values = ((3 * k + x) % MODULUS for k, x in enumerate(padding + p.values))
        return Pair(p.stream.prepend(padding).enumerate().map(combine), values)

    def blocks(self, p):
        size = self.rng.choice([1, 4, 64])
        if self.rng.random() < 0.5:
            values = (x >> i for x in p.values[size:] for i in range(x % 4))
            return Pair(p.stream.map(digits).skip(size).flatten(), values)
        starts = range(0, len(p.values), size)
        values = (weighed(p.values[k : k + size]) for k in starts)
        return Pair(p.stream.blocks(size).map(weigh), values)

    def grow(self):
        moves = [self.map, self.map, self.zip, self.zip, self.filter, self.expand, self.ragged]
        moves += [self.window, self.scan, self.reduce, self.fold, self.split, self.cross]
        moves += [self.feedback, self.gather, self.apply, self.trim, self.number, self.blocks]
        self.pool.append(self.rng.choice(moves)(self.rng.choice(self.pool[-3:])))


def random_graph(seed):
    """A program of two streams and a table, its arguments, and its outputs."""
    rng = np.random.default_rng(seed)
    count = rng.choice([0, 1, 9, 150, 400])
    arguments = *rng.integers(0, MODULUS, (2, count)), rng.integers(0, 99, rng.choice([0, 2, 11]))
    expected = []

    @sl.program
    def program(xs: sl.Stream[sl.i64], ys: sl.Stream[sl.i64], table: sl.Array[sl.i64]):
        first = Pair(xs, arguments[0].tolist())
        pool = [first, first.then(ys, arguments[1].tolist())]
        writer = GraphWriter(random.Random(seed), pool, table, arguments[2].tolist())
        for _ in range(writer.rng.randint(2, 8)):
            writer.grow()
        outputs = [pool[-1], *writer.rng.sample(pool, writer.rng.randrange(3))]
        expected[:] = [output.values for output in outputs]
        return tuple(output.stream for output in outputs)

    program.trace({})
    return program, arguments, expected
