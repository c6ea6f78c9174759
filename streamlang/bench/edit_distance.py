"""The program that several benchmarks share: edit distance, as a newcomer would write it."""

import streamlang as sl

Bytes = sl.Array[sl.u8]


@sl.kernel
def edit_distance(read: Bytes, ref: Bytes) -> sl.i16:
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


@sl.program
def distances(reads: sl.Stream[Bytes], ref: Bytes) -> sl.Stream[sl.i16]:
    return reads.map(edit_distance, ref=ref)
