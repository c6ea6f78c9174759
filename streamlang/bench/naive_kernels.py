"""Kernels as a newcomer would write them: no hints, no narrow tricks, and all checks on."""

import math

import streamlang as sl


@sl.kernel
def edit_distance(read: sl.Array[sl.u8], ref: sl.Array[sl.u8]) -> sl.i16:
    costs = sl.scratch(sl.i16, len(ref) + 1)
    for j in range(len(ref) + 1):
        costs[j] = j
    for i in range(len(read)):
        corner = costs[0]
        costs[0] = i + 1
        for j in range(1, len(ref) + 1):
            replace = corner + sl.i16(read[i] != ref[j - 1])
            corner = costs[j]
            costs[j] = min(costs[j - 1] + 1, corner + 1, replace)
    return costs[len(ref)]


@sl.kernel
def common_subsequence(a: sl.Array[sl.u8], b: sl.Array[sl.u8]) -> sl.i32:
    table = sl.scratch(sl.i32, len(a) + 1, len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1] + 1
            else:
                table[i, j] = max(table[i - 1, j], table[i, j - 1])
    return table[len(a), len(b)]


@sl.kernel
def time_warp(series: sl.Array[sl.f32], pattern: sl.Array[sl.f32]) -> sl.f32:
    previous = sl.scratch(sl.f32, len(pattern) + 1)
    current = sl.scratch(sl.f32, len(pattern) + 1)
    for j in range(1, len(pattern) + 1):
        previous[j] = math.inf
    for x in series:
        current[0] = math.inf
        for j in range(1, len(pattern) + 1):
            step = min(previous[j - 1], previous[j], current[j - 1])
            current[j] = abs(x - pattern[j - 1]) + step
        previous, current = current, previous
    return previous[len(pattern)]


@sl.kernel
def escape_time(real: sl.f64, imaginary: sl.f64) -> sl.i32:
    x = 0.0
    y = 0.0
    steps = 0
    while steps < 500 and x * x + y * y <= 4.0:
        x, y = x * x - y * y + real, 2.0 * x * y + imaginary
        steps += 1
    return steps


@sl.kernel
def collatz_steps(n: sl.i64) -> sl.i32:
    steps = 0
    while n > 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        steps += 1
    return steps


@sl.kernel
def log_sum_exp(values: sl.Array[sl.f64]) -> sl.f64:
    largest = -math.inf
    for value in values:
        largest = max(largest, value)
    total = 0.0
    for value in values:
        total += math.exp(value - largest)
    return largest + math.log(total)
