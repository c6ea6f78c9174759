"""Five programs unlike the apps, as a user would write them. `make lint` checks their types."""

import math
from collections.abc import Iterator

import numpy as np

import streamlang as sl

# Checksums


def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0xEDB88320 if value & 1 else 0)
    return value


CRC_TABLE = np.array([_crc_of_byte(value) for value in range(256)], np.uint32)


@sl.kernel
def crc32(data: sl.Array[sl.u8]) -> sl.u32:
    crc: sl.u32 = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return ~crc


@sl.kernel
def adler32(data: sl.Array[sl.u8]) -> sl.u32:
    low, high = 1, 0
    for byte in data:
        low = (low + byte) % 65521
        high = (high + low) % 65521
    return sl.u32(high << 16 | low)


@sl.program
def checksums(blocks: sl.Stream[sl.Array[sl.u8]]) -> sl.Stream[tuple[sl.u32, sl.u32]]:
    return sl.zip(blocks.map(crc32), blocks.map(adler32))


# A parser with variable output


@sl.record
class Number:
    column: sl.i32
    value: sl.f64


@sl.kernel
def numbers_in(line: sl.Array[sl.u8]) -> Iterator[Number]:
    i = 0
    while i < len(line):
        start, digits, decimals = i, sl.i64(0), -1
        while i < len(line) and (c := line[i]) in b".0123456789":
            if c == ord("."):
                decimals = 0
            else:
                digits = 10 * digits + (c - ord("0"))
                decimals += int(decimals >= 0)
            i += 1
        if i > start:
            sign = -1 if start and line[start - 1] == ord("-") else 1
            yield Number(start, sign * digits / 10 ** max(decimals, 0))
        i += 1


@sl.kernel
def is_data(line: sl.Array[sl.u8]) -> bool:
    return line[:1] != b"#"


@sl.program
def parse(lines: sl.Stream[sl.Array[sl.u8]]) -> sl.Stream[Number]:
    return lines.filter(is_data).map(numbers_in)


# One round of k-means


@sl.kernel
def nearest(point: sl.Array[sl.f64], centres: sl.Matrix[sl.f64]) -> sl.i32:
    return min(
        range(len(centres)),
        key=lambda k: sum((a - b) ** 2 for a, b in zip(point, centres[k], strict=True)),
    )


@sl.kernel
def totals_of(block: sl.Matrix[sl.f64], centres: sl.Matrix[sl.f64]) -> sl.Matrix[sl.f64]:
    """For each centre, the sum of the points that are nearest to it, and then their number."""
    count, axes = centres.shape
    totals = sl.scratch(sl.f64, count, axes + 1)
    for point in block:
        row = totals[nearest(point, centres)]
        for axis, x in enumerate(point):
            row[axis] += x
        row[axes] += 1
    return totals


@sl.kernel
def added(a: sl.Matrix[sl.f64], b: sl.Matrix[sl.f64]) -> sl.Matrix[sl.f64]:
    total = b.copy()
    for i, row in enumerate(a):
        for j, x in enumerate(row):
            total[i, j] += x
    return total


@sl.program
def cluster_totals(
    blocks: sl.Stream[sl.Matrix[sl.f64]], centres: sl.Matrix[sl.f64]
) -> sl.Matrix[sl.f64]:
    return blocks.map(totals_of, centres=centres).reduce(added, np.zeros((0, 0)))


# An audio chain: an oscillator, a low-pass filter, and an echo that clips softly as it goes round

RATE, DELAY = 8000, 25


@sl.record
class Biquad:
    out: sl.f64 = 0.0
    first: sl.f64 = 0.0
    second: sl.f64 = 0.0


@sl.kernel
def tone(tick: sl.i32, note: sl.f64) -> sl.f64:
    hertz: sl.f64 = 440 * 2 ** ((note - 69) / 12)
    return math.sin(math.tau * hertz * tick / RATE)


@sl.kernel
def low_pass(state: Biquad, x: sl.f64) -> Biquad:
    y = 0.2 * x + state.first
    return Biquad(y, 0.4 * x + 0.3 * y + state.second, 0.2 * x - 0.1 * y)


@sl.kernel
def mix(dry: Biquad, echo: sl.f64) -> sl.f64:
    return math.tanh(dry.out + 0.6 * echo)


@sl.program
def synthesise(ticks: sl.Stream[sl.i32], note: sl.f64) -> sl.Stream[sl.f64]:
    dry = ticks.map(tone, note=note).scan(low_pass, Biquad())
    echo = sl.feedback(sl.f64, [0.0] * DELAY)
    out = sl.zip(dry, echo).map(mix)
    echo.close(out)
    return out


# A stencil: Life, with a dead border


@sl.kernel
def life(start: sl.Matrix[sl.u8], steps: sl.i32) -> sl.Matrix[sl.u8]:
    height, width = start.shape
    old, new = start.copy(), start.copy()
    for _ in range(steps):
        for y in range(1, height - 1):
            for x in sl.parallel(1, width - 1):
                around = sum(old[y + dy, x + dx] for dy in range(-1, 2) for dx in range(-1, 2))
                match around:
                    case 3:
                        new[y, x] = 1
                    case 4:
                        new[y, x] = old[y, x]
                    case _:
                        new[y, x] = 0
        old, new = new, old
    return old


@sl.program
def evolve(boards: sl.Stream[sl.Matrix[sl.u8]], steps: sl.i32) -> sl.Stream[sl.Matrix[sl.u8]]:
    return boards.map(life, steps=steps)
