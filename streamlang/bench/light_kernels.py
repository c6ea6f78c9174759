"""Everyday programs that do little for each element, each beside the loop that one would write.

A loop takes the same arguments, with a ragged stream as its values and their bounds. It is for
Numba, and writes straight into its result.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import streamlang as sl

Bytes = sl.Array[sl.u8]
Singles = sl.Array[sl.f32]
Grid = sl.Matrix[sl.f32]

ECHO_DELAY = 1000
CRC_TABLE = np.arange(256, dtype=np.uint32)
for _ in range(8):
    CRC_TABLE = CRC_TABLE >> 1 ^ (CRC_TABLE & 1) * np.uint32(0xEDB88320)


@sl.kernel
def crc32(data: Bytes) -> sl.u32:
    crc: sl.u32 = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return ~crc


@sl.program
def checksums(packets: sl.Stream[Bytes]) -> sl.Stream[sl.u32]:
    return packets.map(crc32)


def checksums_loop(data: Any, bounds: Any) -> Any:
    out = np.empty(len(bounds) - 1, np.uint32)
    for k in range(len(out)):
        crc = np.uint32(0xFFFFFFFF)
        for byte in data[bounds[k] : bounds[k + 1]]:
            crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
        out[k] = ~crc
    return out


@sl.kernel
def numbers_in(line: Bytes) -> Iterator[sl.i32]:
    value, inside = 0, False
    for letter in line:
        if 48 <= letter <= 57:
            value, inside = 10 * value + (letter - 48), True
        elif inside:
            yield value
            value, inside = 0, False


@sl.program
def parser(lines: sl.Stream[Bytes]) -> sl.Stream[sl.i32]:
    return lines.map(numbers_in)


def parser_loop(text: Any, bounds: Any) -> Any:
    out, count = np.empty(len(text) // 2, np.int32), 0
    for k in range(len(bounds) - 1):
        value, inside = 0, False
        for letter in text[bounds[k] : bounds[k + 1]]:
            if 48 <= letter <= 57:
                value, inside = 10 * value + (letter - 48), True
            elif inside:
                out[count] = value
                count, value, inside = count + 1, 0, False
    return out[:count]


@sl.kernel
def nearest(point: Singles, centres: Grid) -> sl.i32:
    best, least = 0, sl.f32(math.inf)
    for c in range(len(centres)):
        distance = sl.f32(0)
        for axis in range(len(point)):
            distance += (point[axis] - centres[c, axis]) ** 2
        if distance < least:
            best, least = c, distance
    return best


@sl.program
def clusters(points: sl.Stream[Singles], centres: Grid) -> sl.Stream[sl.i32]:
    return points.map(nearest, centres=centres)


def clusters_loop(points: Any, centres: Any) -> Any:
    out = np.empty(len(points), np.int32)
    for k in range(len(points)):
        least = np.float32(np.inf)
        for c in range(len(centres)):
            distance = np.float32(0)
            for axis in range(points.shape[1]):
                distance += (points[k, axis] - centres[c, axis]) ** 2
            if distance < least:
                out[k], least = c, distance
    return out


@sl.kernel
def is_even(x: sl.i32) -> bool:
    return x % 2 == 0


@sl.program
def evens(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.filter(is_even)


def evens_loop(xs: Any) -> Any:
    out, count = np.empty_like(xs), 0
    for x in xs:
        out[count] = x
        count += x % 2 == 0
    return out[:count]


@sl.kernel
def diffuse(grid: Grid) -> Grid:
    height, width = grid.shape
    out = sl.scratch(sl.f32, height, width)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            out[y, x] = (grid[y - 1, x] + grid[y + 1, x] + grid[y, x - 1] + grid[y, x + 1]) / 4
    return out


@sl.program
def stencil(grids: sl.Stream[Grid]) -> sl.Stream[Grid]:
    return grids.map(diffuse)


def stencil_loop(grids: Any) -> Any:
    out = np.zeros_like(grids)
    for k, grid in enumerate(grids):
        for y in range(1, grid.shape[0] - 1):
            for x in range(1, grid.shape[1] - 1):
                total = grid[y - 1, x] + grid[y + 1, x] + grid[y, x - 1] + grid[y, x + 1]
                out[k, y, x] = total / np.float32(4)
    return out


@sl.kernel
def mix(x: sl.f32, earlier: sl.f32) -> sl.f32:
    return x + earlier / 2


@sl.program
def echo(xs: sl.Stream[sl.f32]) -> sl.Stream[sl.f32]:
    earlier = sl.feedback(sl.f32, [0.0] * ECHO_DELAY)
    out = sl.zip(xs, earlier).map(mix)
    earlier.close(out)
    return out


def echo_loop(xs: Any) -> Any:
    out = np.empty_like(xs)
    for k in range(len(xs)):
        out[k] = xs[k] + out[k - ECHO_DELAY] / np.float32(2) if k >= ECHO_DELAY else xs[k]
    return out
