"""Seeded random graphs that reach what regions do: long streams, wide joins, state and faults.

The interpreter, which runs each operator by itself, says what they should give.
"""

import random
from collections.abc import Iterator

import numpy as np
from random_graphs import MODULUS, add, affine, combine, keeps, repeats, weigh
from random_stream_kernels import as_kernel, random_source
from small_kernels import twice

import streamlang as sl

Counts = sl.Array[sl.i64]


@sl.record
class Sample:
    level: sl.f32
    flag: bool
    code: sl.u8


@sl.kernel
def encode(x: sl.i64) -> Sample:
    return Sample(sl.f32(x) / 3, x % 3 == 0, sl.u8(x))


@sl.kernel
def decode(sample: Sample) -> sl.i64:
    return sl.i64(sample.level * 2) + sl.i64(sample.flag) + sample.code


@sl.kernel
def ends(window: sl.Array[Sample]) -> sl.i64:
    total = sl.f32(0)
    for sample in window[1:]:
        total += sample.level
    return decode(window[0]) + sl.i64(total) % MODULUS


@sl.kernel
def doubled(x: sl.i64) -> Iterator[sl.i64]:
    yield x
    if x % 5:
        yield x + 1


@sl.kernel
def burst(x: sl.i64) -> Iterator[sl.i64]:
    for k in range(700 if x % 499 == 1 else sl.i32(x % 2)):
        yield sl.i64(k)


@sl.kernel
def tally(counts: Counts, x: sl.i64) -> Counts:
    if x % 7 == 0:
        return counts
    updated = counts.copy()
    updated[x % 3] += x
    return updated


@sl.kernel
def shift(line: Counts, x: sl.i64) -> Counts:
    moved = line.copy()
    for k in range(1, len(line)):
        moved[k] = line[k - 1]
    moved[0] = x
    return moved


@sl.kernel
def with_window(x: sl.i64, window: Counts) -> sl.i64:
    return (x + weigh(window)) % MODULUS


@sl.kernel
def rejects(x: sl.i64, bad: sl.i64) -> sl.i64:
    assert x % MODULUS != bad
    return x


@sl.kernel
def guarded_sum(total: sl.i64, x: sl.i64, bad: sl.i64) -> sl.i64:
    return rejects(add(total, x), bad)


@sl.kernel
def slot(x: sl.i64, size: sl.i64) -> sl.i64:
    return x % size


@sl.kernel
def smoothed(xs: sl.Stream[sl.i64]) -> Iterator[sl.i64]:
    level = sl.i64(0)
    for x in xs:
        level = combine(level, x)
        yield level


class Writer:
    """Streams with the same entry in `lengths` may be zipped."""

    def __init__(self, rng, streams, has_faults, has_state):
        self.rng, self.has_faults, self.has_state = rng, has_faults, has_state
        self.pool, self.lengths, self.results = (
            list(streams),
            dict.fromkeys(map(id, streams), 0),
            [],
        )

    def like(self, old, new):
        self.lengths[id(new)] = self.lengths.setdefault(id(old), id(old))
        self.kept = [*getattr(self, "kept", ()), old, new]  # so that no id is used again
        return new

    def partner(self, xs):
        own = self.lengths.get(id(xs))
        return self.rng.choice([x for x in self.pool if self.lengths.get(id(x), -1) == own] or [xs])

    def map(self, xs):
        return self.like(xs, xs.map(affine, a=self.rng.randrange(1, 9)))

    def zip(self, xs):
        return self.like(xs, sl.zip(xs, self.partner(xs)).map(combine))

    def scan(self, xs):
        return self.like(xs, xs.scan(combine, self.rng.randrange(9)))

    def filter(self, xs):
        return xs.filter(keeps, every=self.rng.choice([2, 3, 50]))

    def expand(self, xs):
        return xs.map(self.rng.choice([repeats, doubled, burst]))

    def window(self, xs):
        size, step = self.rng.choice([1, 2, 5, 11]), self.rng.choice([1, 1, 2, 3, 12, 20])
        if self.rng.random() < 0.3:
            return xs.map(encode).window(size, step).map(ends)
        return xs.window(size, step).map(weigh)

    def skew(self, xs):
        """Two paths that meet again, one of them far behind."""
        size = self.rng.choice([2, 300, 2500])
        late = xs.window(size).map(first)
        return sl.join(self.map(xs), late)

    def chain(self, xs):
        moves = self.rng.sample([self.map, self.scan, self.pair_sum, self.rare_filter], 2)
        for _ in range(self.rng.choice([5, 20])):
            xs = self.rng.choice(moves)(xs)
        return xs

    def pair_sum(self, xs):
        return xs.window(2).map(weigh)

    def rare_filter(self, xs):
        return xs.filter(keeps, every=97)

    def split(self, xs):
        width = self.rng.choice([2, 2, 3, 4, 30])
        weights = [self.rng.choice(self.rng.choice([[1], [1, 2, 3], [9, 40, 700]]))] * width
        weights[-1] = self.rng.choice([weights[0], weights[0], 2])
        choices = [self.map, self.scan, self.pair_sum, self.filter, lambda x: x]
        moves = self.rng.sample(choices, self.rng.choice([1, 1, 2]))
        branches = [self.rng.choice(moves)(branch) for branch in xs.split(*weights)]
        return sl.join(*branches, weights=weights)

    def regroup(self, xs):
        """Turns far longer than a strip, dealt one way and joined another."""
        first, second = self.rng.sample([[1, 1], [1400, 1400], [3, 3]], 2)
        joined = sl.join(*self.map(xs).split(*first), weights=second)
        self.results += [joined] * (self.rng.random() < 0.5)
        return self.map(joined)

    def bank(self, xs):
        """Filters that are decimated, the same twice, and summed a round at a time."""
        bands = [self.pair_sum(xs).split(1, 2)[0] for _ in range(2)]
        bands.append(self.map(self.rng.choice([bands[0], xs.window(2, 3).map(first)])))
        bands = [band.map(twice) for band in bands] if self.rng.random() < 0.5 else bands
        return sl.join(*map(self.fault, bands)).window(3, 3).map(weigh)

    def records(self, xs):
        left, right = xs.map(encode).split(1, 2)
        return self.like(xs, sl.join(left, right, weights=[1, 2]).map(decode))

    def top(self, xs):
        return xs.map(encode).top(self.rng.choice([1, 5, 200]), key=decode).map(decode)

    def array_state(self, xs):
        kernel, first = self.rng.choice([tally, shift]), np.arange(3)
        if self.rng.random() < 0.3:
            self.results.append(xs.reduce(kernel, first))
        states = xs.scan(kernel, first)
        self.results += [states] * (self.rng.random() < 0.2)
        return self.like(xs, states.map(weigh))

    def totals(self, xs):
        self.results += [xs.reduce(add, 1), xs.reduce(combine, 2)]
        size = 9 + (self.has_faults and self.rng.random() < 0.1)
        self.results.append(xs.scatter(xs.map(slot, size=size), np.zeros(9, np.int64)))
        return self.like(xs, xs.map(affine, a=self.results[-3]))

    def echo(self, xs):
        delay = self.rng.choice([1, 2, 5, 40])
        back = sl.feedback(sl.i64, list(range(delay)))
        if delay > 1 and self.rng.random() < 0.5:
            out = sl.zip(xs, back.window(2)).map(with_window)
        else:
            out = sl.zip(xs, back).map(combine)
        moves = [self.smooth, self.number] if self.has_state else [self.map, self.scan]
        back.close(self.rng.choice([*moves, self.fault, lambda x: x])(out))
        self.pool.append(self.like(xs, back))
        return self.like(xs, out)

    def loop(self, xs):
        """Through a join and a split."""
        back = sl.feedback(sl.i64, list(range(self.rng.choice([30, 70]))))
        out, again = self.rng.choice([self.map, self.scan])(sl.join(xs, back)).split(1, 1)
        back.close(self.fault(again))
        return out

    def fault(self, xs):
        if not self.has_faults:
            return xs
        bad = self.rng.randrange(MODULUS)
        is_scan = self.rng.random() < 0.3
        return self.like(
            xs, xs.scan(guarded_sum, 0, bad=bad) if is_scan else xs.map(rejects, bad=bad)
        )

    def stream_kernel(self, xs):
        kind = self.rng.choice(["numbers", "numbers", "numbered", "pairs", "arrays"])
        source, yields = random_source(self.rng, kind, self.has_faults and self.rng.random() < 0.5)
        keys = self.partner(xs)
        if kind == "arrays":
            xs = self.rng.choice([xs.window(3), xs.blocks(7)])
            keys = xs.map(first)
        records = sl.zip(xs, self.partner(xs)) if kind == "pairs" else xs
        fixed = {"n": self.rng.choice([1, 3, 70]), "weights": np.arange(4)}
        if self.rng.random() < 0.5:
            groups = records.group_by(keys.map(slot, size=self.rng.choice([2, 50, MODULUS])))
            made = groups.apply(as_kernel(source), **fixed)
            return made if yields else made.map(combine)
        made = records.apply(as_kernel(source), **fixed)
        self.results += [made] * (not yields)
        return made if yields else self.map(self.pool[0])

    def smooth(self, xs):
        """It keeps pace, and so shares its neighbours' loop."""
        if self.rng.random() < 0.5:
            return self.like(xs, xs.apply(smoothed))
        return self.like(xs, xs.group_by(self.partner(xs).map(slot, size=5)).apply(smoothed))

    def trim(self, xs):
        count = self.rng.choice([0, 1, 5, 1100, 10**6])
        return self.rng.choice([xs.take, xs.skip])(count)

    def pad(self, xs):
        values = list(range(self.rng.choice([0, 1, 4, 1500])))
        if values and self.rng.random() < 0.5:
            return self.like(xs, xs.prepend(values).window(len(values) + 1).map(first))
        return xs.prepend(values)

    def number(self, xs):
        return self.like(xs, xs.enumerate().map(combine))

    def blocks(self, xs):
        size = self.rng.choice([1, 2, 5, 64, 2000])
        if self.rng.random() < 0.3:
            return self.like(xs, xs.blocks(size).flatten())
        if self.rng.random() < 0.3:
            return sl.zip(xs.blocks(size).map(first), self.partner(xs).blocks(size)).map(
                with_window
            )
        return xs.blocks(size).map(weigh)

    def grow(self):
        moves = [self.map, self.zip, self.scan, self.filter, self.expand, self.window, self.window]
        moves += [self.skew, self.chain, self.split, self.split, self.records, self.top]
        moves += [self.array_state, self.totals, self.echo, self.loop, self.regroup, self.bank]
        if self.has_state and self.rng.random() < 0.65:
            moves = [self.stream_kernel] * 3 + [self.smooth, self.trim, self.pad, self.number]
            moves += [self.blocks, self.echo]
        made = self.rng.choice(moves)(self.rng.choice(self.pool[-3:]))
        self.pool.append(self.fault(made) if self.rng.random() < 0.6 else made)


@sl.kernel
def first(window: Counts) -> sl.i64:
    return window[0]


def random_region(seed, has_faults=False, has_state=False):
    """A program of two streams, and its arguments. If it `has_state`, it has stream kernels."""
    rng = np.random.default_rng(seed)
    arguments = rng.integers(0, MODULUS, (2, rng.choice([0, 70, 1500, 3000])))

    @sl.program
    def program(xs: sl.Stream[sl.i64], ys: sl.Stream[sl.i64]):
        writer = Writer(random.Random(seed), [xs, ys], has_faults, has_state)
        for _ in range(writer.rng.randint(1, 4)):
            writer.grow()
        others = writer.rng.sample(writer.pool[2:], writer.rng.randrange(2))
        return writer.pool[-1], *(x for x in others if x is not writer.pool[-1]), *writer.results

    return program, tuple(arguments)
