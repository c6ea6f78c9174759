"""Each pass fires on a plain case, and not on a near miss that just one of its guards stops.

A `Nest` is a kernel with gaps. Its `plain` fillings make the pass fire, and each other entry
changes some of them. To check a new guard, take it out and see that its entry fails.

Guards that no such kernel can single out are in `test_guards_on_ir.py`, those of `simplify` in
`test_scalar_guards.py`, and those of the lanes in `test_lane_guards.py`.
"""

# ruff: noqa: E501 (a case reads best on one line)

import textwrap
from typing import NamedTuple

import numpy as np
import pytest
from mapping import program_of
from pass_traces import passes_that_fire

KERNEL = """
@sl.kernel(inline=False)
def poke(to: sl.Array[sl.i32]) -> None:
    to[2] += 1

def same(a: sl.Array[sl.i32]) -> sl.Array[sl.i32]:
    return a

def rows(m: sl.Matrix[sl.i32]) -> sl.Matrix[sl.i32]:
    return m

def k(x: sl.i32, b: sl.Array[sl.u8], grid: sl.Matrix[sl.i32], n: sl.i32) -> sl.i64:
    row, other, total = sl.scratch(sl.i32, 20), sl.scratch(sl.i32, 20), x
{body}
    mix = sl.i64(total)
    for at in range(20):
        mix = mix * 31 + row[at] * 7 + other[at]
    return mix
"""
ARGUMENTS = [[1, 6], bytes([0, 3, 1, 2] * 3), np.arange(16, dtype=np.int32).reshape(4, 4) ** 2, 5]


class Nest(NamedTuple):
    text: str
    plain: dict
    misses: dict
    hits: dict | None = None  # changes that it must cope with
    alone: bool = False
    tuning: dict | None = None


NESTS = {
    "predictive_commoning": Nest(
        """
        {before}
        for j in range({bounds}):
            {first}
            {store} = {load} * 3 + x
            {last}
        """,
        {"bounds": "1, 20", "store": "row[j]", "load": "row[j - 1]"},
        {
            "an exit": {"last": "if row[j] > 90: break"},
            "a conditional store": {"store": "if (x + j) % 3: row[j]", "first": "v = row[j - 1]", "load": "v"},
            "a second store": {"last": "row[3] = j"},
            "a store by an alias": {"before": "same = row if n else other", "last": "same[3] = j"},
            "a store by a callee": {"last": "poke(row)"},
            "a moving buffer": {"first": "w = row[j & 1 :]", "bounds": "1, 9", "store": "w[j]", "load": "w[j - 1]"},
            "a moving extent": {"store": "same(row[: j + 1])[j]"},
            "a stride that wraps to 0": {"store": "row[j << 16 << 16]", "load": "row[j - 1 << 16 << 16]"},
            "another moving term": {"first": "d = j & 1; assert d < 2", "bounds": "1, 9", "store": "row[j + d]", "load": "row[j + d - 1]"},
            "a row that may not exist": {"before": "m = sl.scratch(sl.i32, 2, 20)", "bounds": "1, n", "store": "m[n - 4, j]", "load": "m[n - 4, j - 1]"},
            "a first load out of bounds": {"bounds": "20", "load": "(row[j - 1] if j else 0)"},
            "another array": {"load": "other[j - 1]"},
            "another distance": {"bounds": "2, 20", "load": "row[j - 2]"},
            "an extent that moves a little": {"first": "w = same(row[: 10 + (j & 1)])", "bounds": "1, 9", "store": "w[j]", "load": "w[j - 1]"},
            "an index by way of memory": {"first": "d = other[j]", "load": "row[(j + d) - (d + 1)]"},
            "an index that is not affine": {"load": "row[j * j & 15]"},
            "a narrow index": {"store": "row[sl.u8(j * 128)]", "load": "row[sl.u8(j * 128 - 128)]", "bounds": "1, 2 + (n & 0)"},
        },
    ),
    "unroll_and_jam": Nest(
        """
        {before}
        for i in range({outer}):
            last = {start}
            {prologue}
            for j in range({inner}):
                {first}
                last = min({load} + 1, last + j)
                {store} = last + x
                {last}
            {epilogue}
        {after}
        """,
        {"outer": "n", "inner": "1, 9", "start": "x + i", "prologue": "row[0] = i", "load": "row[j]", "store": "row[j]", "last": "total += last"},
        {
            "an outer step": {"outer": "0, n, 2"},
            "an outer exit": {"prologue": "if i == n - 2: break"},
            "an inner exit": {"last": "if j == n: break"},
            "a call": {"prologue": "poke(other)"},
            "a deeper loop": {"last": "for _ in range(n - j): total += total >> 1"},
            "a carried buffer": {"before": "w = row", "prologue": "w = w[1:]; total += len(w) and w[0]", "load": "j", "store": "v", "last": "total += v"},
            "moving inner bounds": {"inner": "1, min(i, 9)"},
            "a start from the last pass": {"start": "total", "last": "", "epilogue": "total = last"},
            "a total that is read": {"last": "total += last; last ^= total"},
            "a total that does not regroup": {"last": "total = last - total"},
            "a float total": {"before": "f = 0.1", "last": "f += last", "epilogue": "total = sl.i32(f)"},
            "a float total that is read only after": {"before": "f = 0.1", "last": "f += last", "after": "total = sl.i32(f)"},
            "a total that is read before a pass": {"before": "keep = 0", "prologue": "old = total", "epilogue": "keep = keep * 3 + old", "after": "total += keep"},
            "a total that is kept after a pass": {"before": "keep = 0", "epilogue": "keep = keep * 3 + total", "after": "total += keep"},
            "a total that is scaled": {"last": "total = total * 3 + last"},
            "a total from memory": {"last": "total = other[total & 15]"},
            "an index with an offset": {"prologue": "row[12] = i", "load": "row[j + (n & 7)]", "store": "row[j + (n & 7)]"},
            "a loop after the inner one": {"epilogue": "while last > 9: last >>= 1\n    total += last"},
            "a loop in the inner one": {"last": "for _ in range(j): last += last >> 1\n        total += last"},
            "an inner loop with no count": {"prologue": "j = 0\n    while j < n: j += last & 1 | 1; last += j; total += last\n    continue"},
            "buffers that swap": {"before": "w, z = row, other", "prologue": "w, z = z, w", "load": "w[j]", "store": "v", "last": "total += v"},
            "a total read between passes": {"epilogue": "total *= 3"},
            "a store in the epilogue": {"epilogue": "row[4] = i"},
            "a load in the epilogue": {"last": "", "epilogue": "total = total * 3 + row[4] + last"},
            "two places": {"load": "row[j + 1]"},
            "an index that is not the counter": {"load": "row[j >> 1]", "store": "row[j >> 1]", "prologue": ""},
            "a moving row": {"prologue": "w = row[i & 1 :]", "load": "w[j]", "store": "w[j]"},
            "a prologue in the way": {"prologue": "row[3] = i"},
            "a prologue by an alias": {"before": "w = row[3:]", "prologue": "w[0] = i"},
            "an offset that wraps": {"prologue": "row[3] = i", "first": "k = sl.i32(sl.i64(j) + 2**32)", "load": "row[k]", "store": "row[k]"},
            "a narrow index": {"prologue": "", "inner": "300", "first": "k = sl.u8(j)", "before": "w = sl.scratch(sl.i32, 256)", "load": "w[k]", "store": "w[k]"},
        },
        hits={
            "a row's extreme": {"start": "x + i; top = 0", "last": "top = max(top, last)", "epilogue": "total = max(total, top)"},
            "a row's extreme, summed": {"start": "x + i; top = 0", "last": "top = max(top, last)", "epilogue": "total += top"},
            "the least of rows' greatest": {"before": "total = 999", "start": "x + i; top = 0", "last": "top = max(top, last)", "epilogue": "total = min(total, top)"},
            "a running extreme that is read": {"before": "peak = 0", "start": "x + i; top = 0", "last": "top = max(top, last)", "epilogue": "peak = max(peak, top); total = total * 3 + peak"},
            "a row's sum": {"start": "x + i; top = 1", "last": "top += last", "epilogue": "total += top"},
            "an epilogue that needs the pass": {"last": "", "epilogue": "total = total * 3 + last * b[1]"},
            "a load in the epilogue": {"last": "", "epilogue": "total = total * 3 + other[last & 15]"},
        },
    ),
    "unroll_and_jam, for a tile": Nest(
        """
        {before}
        for i in range({outer}):
            last = {start}
            for j in range(n):
                last = last * 3 + {term}
                {inside}
            {store} = last
            {epilogue}
        """,
        {"outer": "1, 10", "start": "row[i] + x", "term": "other[j & 15] + i", "store": "row[i]"},
        {
            "the last total": {"start": "row[i - 1] + x"},
            "an inner loop that reads the totals": {"term": "row[j & 15]"},
            "an inner loop that writes the total": {"inside": "if j == x: row[i] = 5", "epilogue": "total += 1"},
            "one place for two totals": {"start": "row[i >> 1] + x", "store": "row[i >> 1]"},
            "one place for all": {"start": "row[3] + x", "store": "row[3]"},
            "an alias": {"before": "w = row[1:]", "store": "w[i]"},
        },
        hits={
            "a scaled total": {"start": "x", "epilogue": "other[i] += last", "term": "b[j & 7] * 1 + i", "before": "assert len(b) > 8"},
            "one place, which only epilogues use": {"start": "x", "store": "row[i >> 1]", "epilogue": "row[0] = row[0] * 5 + row[2]"},
            "a moving row of totals": {"start": "x", "store": "row[i & 3 :][2]"},
        },
        tuning={"tiles": True},
    ),
    "interchange_sweeps": Nest(
        """
        {before}
        for i in range({outer}):
            factor = {factor}
            {prologue}
            for j in range({inner}):
                {first}
                {store} = {load} * 3 + factor * j
                {last}
            {epilogue}
        """,
        {"outer": "n", "inner": "1, 9", "factor": "x + i", "load": "row[j]", "store": "row[j]"},
        {
            "a neighbour": {"load": "row[j - 1]"},
            "one place for two iterations": {"load": "row[j >> 1]", "store": "row[j >> 1]"},
            "a place that moves": {"first": "d = i & 1", "load": "row[j + d]", "store": "row[j + d]"},
            "a moving row": {"prologue": "w = row[i & 1 :]", "load": "w[j]", "store": "w[j]"},
            "a factor from the row": {"factor": "row[3]"},
            "a store in the prologue": {"prologue": "other[2] = i"},
            "an epilogue": {"epilogue": "other[i & 15] = row[3]"},
            "moving inner bounds": {"inner": "1, min(i, 9)"},
            "a carried value": {"last": "total = total * 3 + j"},
            "an exit": {"last": "if row[j] > 90: break"},
            "a check": {"last": "assert row[j] != 77777"},
            "a call": {"last": "poke(row)"},
            "an alias": {"before": "w = row[1:]", "load": "w[j]"},
        },
        hits={
            "two rows": {"last": "other[j] += row[j]"},
            "no sweep at all": {"outer": "n, 3"},
            "both backwards": {"outer": "n, 0, -2", "inner": "9, 0, -1"},
            "a row that is only written": {"load": "i"},
        },
        tuning={"tiles": True},
    ),
    "promote_elements": Nest(
        """
        {before}
        for j in range(1, 9):
            {prologue}
            for i in range({inner}):
                {store} = {load} * 3 + i * x
                {last}
            other[j] += row[j - 1]
        """,
        {"inner": "n", "load": "row[j]", "store": "row[j]"},
        {
            "a neighbour": {"load": "row[j - 1]"},
            "a place that moves": {"load": "row[i & 7]", "store": "row[i & 7]"},
            "a moving row": {"load": "row[i & 1 :][j]", "store": "row[i & 1 :][j]"},
            "an alias": {"before": "w = row[1:]", "load": "w[j]"},
            "moving inner bounds": {"inner": "j"},
            "a total of the inner loop": {"prologue": "s = 0", "last": "s = s * 3 + i; other[0] = s"},
            "a total of the outer loop": {"prologue": "total = total * 3 + j"},
            "an exit": {"last": "if row[j] > 90: break"},
            "a check": {"last": "assert row[j] != 77777"},
            "a call": {"last": "poke(row)"},
            "no store": {"store": "unused"},
        },
        hits={
            "two elements": {"last": "other[3] += row[j]"},
            "a store before": {"prologue": "row[j] *= x"},
            "no iteration at all": {"inner": "n, 3", "prologue": "row[j] += 1"},
            "backwards": {"inner": "n, 0, -2"},
        },
        tuning={"tiles": True},
    ),
    "hoist_invariants": Nest(
        """
        {before}
        for j in range({bounds}):
            {first}
            total = total * 3 + {term}
            {last}
        """,
        {"bounds": "n", "term": "b[j + 1]"},
        {
            "a step": {"bounds": "0, n, 2"},
            "an exit": {"last": "if j == 3: break"},
            "an index from memory": {"term": "b[other[j & 15]]"},
            "an index that turns": {"term": "b[j * (n - j)]"},
            "a narrow index": {"term": "b[sl.u8(j + n)]"},
            "an index with a moving term": {"term": "b[j + (j * 7 & 3)]"},
            "a moving extent": {"term": "b[: 12 - (j & 2)][j + n]", "bounds": "3"},
            "a count that may wrap": {"bounds": "n - 5, n", "term": "b[j + n]"},
            "a test for a hole": {"term": "99 // (j - n)"},
            "either of two tests": {"first": "assert (j < 9) | (j > n)", "term": "j"},
            "exactly one of two tests": {"first": "assert (n > 9) ^ (j < 9)", "term": "j"},
            "a test for one value": {"first": "assert j != 7", "term": "j"},
            "a comparison that may wrap": {"first": "assert j + x < 99", "term": "j"},
            "a narrow sum": {"bounds": "min(n, 200)", "term": "b[sl.u8(j) + sl.u8(n)]"},
            "a test by way of memory": {"first": "d = other[j & 15]", "term": "b[(j + d) - (d - 1)]"},
            "a test of floats": {"first": "assert j * (j - 3.0) > -9.0", "term": "j"},
            "a test of floats that looks affine": {"first": "assert sl.f32(j) + 1.0 < 99.0", "term": "j"},
            "a load that is overwritten": {"term": "row[2]", "last": "row[j & 3] = j"},
            "a load that a callee overwrites": {"term": "row[2]", "last": "poke(row)"},
            "a load that may be out of bounds": {"first": "if j == 0: break", "term": "b[n + 99]"},
            "a load from a row that may not exist": {"first": "if j == 0: break", "before": "m = sl.scratch(sl.i32, 2, 2)", "term": "m[n + 99, 1]"},
            "a load from a first row that may not exist": {"first": "if j == 0: break", "before": "m = sl.scratch(sl.i32, n - 5, 2)", "term": "m[0, 1]"},
        },
        hits={
            "an index that wraps far": {"term": "b[j << 30]", "bounds": "min(n, 1)+ (n & 4)"},
        },
    ),
    "distribute_checks": Nest(
        """
        {before}
        for i in range(n):
            {prologue}
            for j in range({inner}):
                {first}
                total = total * 3 + other[{index}]
        """,
        {"inner": "len(b)", "index": "b[j]"},
        {
            "an outer exit": {"prologue": "if i == 0: break"},
            "an inner exit": {"first": "if j == 3: break"},
            "moving inner bounds": {"inner": "min(i, len(b))"},
            "a moving index": {"index": "b[j] + (i & 1) * i"},
            "memory that is written": {"inner": "9", "index": "row[j]", "prologue": "row[i & 7] = i"},
            "a load that a moving check allows": {"inner": "n", "first": "assert j < len(b) - (i & 1)"},
            "a load that may be out of bounds": {"inner": "9", "first": "w = b[: i + 9]", "index": "w[j]"},
        },
        hits={
            "a store that stays": {"prologue": "total += row[3]", "first": "row[3] = n"},
        },
    ),
    "pack_gathers": Nest(
        """
        m = sl.scratch(sl.i32, 4, 4)
        m[1, 3] = m[2, 1] = x
        {before}
        for p in sl.parallel(3):
            c = p + x & 3
            for i in range(n):
                for j in range({inner}):
                    {first}
                    row[p] = row[p] * 3 + {lookup}
        """,
        {"inner": "len(b)", "lookup": "m[c, b[j] & 3]"},
        {
            "an exit": {"first": "if j == n: break"},
            "a step": {"inner": "0, len(b), 2"},
            "a deeper loop": {"first": "for _ in range(j): other[p] += 1"},
            "ragged bounds": {"inner": "min(p + 9, len(b))"},
            "moving bounds": {"inner": "min(i + 9, len(b))"},
            "a table that is written": {"first": "m[c, 3] = j"},
            "a check that is still to come": {"first": "assert row[p] != 77"},
            "a row that moves": {"lookup": "m[p + j & 3, b[j] & 3]"},
            "a column that moves": {"lookup": "m[b[j] & 3, p + j & 3]"},
            "two ragged indices": {"lookup": "m[c, b[j] + p & 3]"},
            "a slice with no rows": {"lookup": "other[c:][b[j] & 3]"},
            "a slice of one length": {"lookup": "other[c : c + 4][b[j] & 3]"},
            "a matrix in each lane": {"before": "t = sl.scratch(sl.i32, 3, 4, 4)", "lookup": "t[p, b[j] & 3, c]"},
            "a matrix that moves": {"before": "t = sl.scratch(sl.i32, 2, 4, 4)", "lookup": "t[j & 1, b[j] & 3, c]"},
            "rows that come and go": {"lookup": "rows(m[: 4 - (i & 1)])[b[j] & 1, c]"},
            "rows that differ by lane": {"lookup": "rows(m[: 4 - (p & 1)])[b[j] & 1, c]"},
        },
        hits={
            "an entry that is converted": {"lookup": "sl.i8(m[c, b[j] & 3] * 77)"},
            "an entry that is widened": {"lookup": "sl.i32(m[c, b[j] & 3] / 3)"},
            "an entry with two uses": {"first": "e = m[c, b[j] & 3]", "lookup": "sl.i8(e) * j + e"},
            "an entry that is tested": {"lookup": "(j if m[c, b[j] & 3] > 0 else 1)"},
        },
        alone=True,
    ),
    "eliminate_zeroing": Nest(
        """
        count = {count}
        fresh = sl.scratch(sl.i32, {length})
        {before}
        for j in range({bounds}):
            {first}
            {store} = {value}
        total += sum(fresh)
        """,
        {"count": "n & 7", "length": "count", "bounds": "count", "store": "fresh[j]", "value": "j"},
        {
            "an earlier read": {"before": "total += sum(fresh)"},
            "a late start": {"bounds": "1, count"},
            "an early stop": {"bounds": "count - 1"},
            "a step": {"bounds": "0, count, 2"},
            "an exit": {"first": "if j == 2: break"},
            "another index": {"store": "fresh[j >> 1]"},
            "a conditional store": {"store": "if j: fresh[j]"},
            "a read in the loop": {"value": "fresh[j] + 1"},
            "a narrowing cast": {"count": "n - 256", "length": "sl.u8(count)"},
            "a cast through a float": {"count": "n", "length": "sl.i32(sl.f32(count))"},
            "another constant": {"length": "9", "bounds": "8"},
            "a longer array": {"length": "count + 1"},
            "an earlier load": {"length": "9", "bounds": "9", "before": "total += fresh[n & 7]"},
        },
        hits={
            "constants": {"length": "9", "bounds": "9"},
        },
    ),
    "forward_stores": Nest(
        """
        same = row if n else other
        {store} = x
        {between}
        {last}
        """,
        {"store": "row[2]", "last": "total = row[2] * 3"},
        {
            "another index": {"between": "row[n & 3] = 1"},
            "an alias": {"between": "same[2] = 1"},
            "a call": {"between": "poke(row)"},
            "a branch that stores": {"between": "if n: row[n & 3] = 1"},
            "a store in a branch": {"store": "if n > 7: row[2]"},
            "a store later in a loop": {"last": "for j in range(n): total += row[2]; row[j & 3] = j"},
            "a store that is read by another index": {"between": "total += row[n - 3 & 3]", "last": "row[2] = 1"},
            "a store that a callee reads": {"between": "poke(row)", "last": "row[2] = 1"},
            "a store that is overwritten on one path": {"last": "if n > 7: row[2] = 1"},
        },
    ),
    "if_convert": Nest(
        """
        if x > 3:
            {body}
        """,
        {"body": "row[2] = total; total += 1"},
        {
            "a load that may be out of bounds": {"body": "total += b[n]"},
            "a store that may be out of bounds": {"body": "row[n] = 1"},
            "a load after a store": {"body": "row[n & 3] = 1; total += row[1]"},
            "a load after a store in an inner branch": {"body": "if n: row[n & 3] = 1; total += row[1]"},
            "a call": {"body": "poke(row)"},
            "a loop": {"body": "for _ in range(n): total *= 3"},
            "scratch": {"body": "total += len(sl.scratch(sl.u8, n))"},
        },
        hits={
            "stores to two places": {"body": "row[2] = 1\nelse:\n    row[3] = 2"},
            "stores to one place": {"body": "row[2] = 1\nelse:\n    row[2] = 2"},
            "a check": {"body": "assert x != 4"},
            "a load before a store": {"body": "total += row[1]; row[n & 3] = 1"},
        },
    ),
    "unsign_divisions": Nest(
        "total = sl.i32({value} // {by})",
        {"value": "sl.i64(x & 255)", "by": "3"},
        {"a sign": {"value": "sl.i64(x - 3)"}, "a wrap": {"value": "(sl.i64(x & 255) << 62)"}, "a negative divisor": {"by": "-3"}, "any divisor": {"by": "(n - 8)"}, "32 bits": {"value": "(x & 255)"}},
    ),
    "auto_parallelise": Nest(
        """
        {before}
        for j in range({bounds}):
            {body}
        {after}
        """,
        {"bounds": "18", "body": "row[j] = other[j + 1] + j"},
        {
            "an exit": {"body": "if j == n: break\n    row[j] = j"},
            "a call": {"body": "row[j] = j; poke(other)"},
            "scratch": {"body": "row[j] = sl.scratch(sl.i32, 2)[j & 1]"},
            "a neighbour": {"body": "row[j + 1] = row[j] + j"},
            "rows 256 apart": {"before": "m = sl.scratch(sl.i32, 9, 20); r = sl.u8(n)", "body": "m[r + sl.u8(128) + sl.u8(128), j + 1] = m[r, j] + j"},
            "a step of two": {"bounds": "0, 40, 2", "body": "total += j"},
            "a stride": {"body": "w[2 * j] = j * (j + 1) * (j + 2) * (j + 3) * (j + 4) * (j + 5)", "before": "w = sl.scratch(sl.i32, 40)"},
            "a total of floats": {"before": "f = 0.1", "body": "f += other[j]", "after": "total = sl.i32(f)"},
            "a total that is read": {"body": "total += j; row[j] = total"},
            "a total that is replaced": {"body": "row[j] = total + 1; total = j"},
            "a total that is doubled": {"body": "total += total"},
            "a total that does not regroup": {"body": "total >>= j"},
            "a total that chooses": {"body": "total += j if total > 3 else 1"},
            "a total that is chosen against": {"body": "total = total + 1 if j & 1 else j"},
            "a total that is read and chosen against": {"body": "row[j] = total; more = total + 1; total = more if j < n else j"},
            "a total that is read and replaced by a sum": {"body": "row[j] = total; total = j + n"},
            "a total that bounds another": {"body": "total = sl.add_sat(total, total + j)"},
            "a flag": {"before": "seen = n > 9", "body": "seen = seen ^ (other[j] < j)", "after": "total += sl.i32(seen)"},
            "rows by two types": {"before": "m = sl.scratch(sl.i32, 9, 20); r = n & 3", "body": "m[sl.i64(r) + 1, j + 1] = m[r, j] + j"},
            "slices that overlap": {"before": "w, z = row[1:], row[2:]", "bounds": "17", "body": "z[j] = w[j] + j"},
            "one place": {"body": "row[n & 3] = j"},
            "a stride that wraps to 0": {"body": "row[j << 16 << 16] = j"},
            "a moving buffer": {"body": "row[18 - j :][j] = j * (j + 1) * (j + 2) * (j + 3) * (j + 4) * (j + 5)"},
            "a narrow index": {"before": "w = sl.scratch(sl.i32, 256)", "bounds": "300", "body": "w[sl.u8(j)] += j"},
            "an alias": {"before": "w = row[1:]", "body": "w[j] = row[j] + j"},
        },
        hits={  # for which `test_lock_step.py` checks the run-time tests
            "a step down": {"bounds": "17, -1, -1"},
            "a start that may be negative": {"bounds": "n - 9, n", "body": "total += j"},
            "a row that may be the same": {"before": "m = sl.scratch(sl.i32, 2, 20)", "body": "m[n & 1, j + 1] = m[1, j] + j"},
            "a row that wraps to the same": {"before": "m = sl.scratch(sl.i32, 9, 20); r = sl.u8(n)", "body": "m[r, j + 1] = m[sl.u8(n + 256), j] + j"},
        },
        alone=True,
    ),
    "auto_parallelise, of rows that swap": Nest(
        """
        {names} = {firsts}
        for _ in range(n):
            for j in range(18):
                new[j] = old[j + 1] + j
            {names} = {nexts}
        """,
        {"names": "old, new", "firsts": "row, other", "nexts": "new, old"},
        {
            "a slice of the other": {"firsts": "row, row[1:]"},
            "one array twice among three": {"names": "old, new, spare", "firsts": "row, row, other", "nexts": "new, spare, old"},
            "rows that come together": {"nexts": "new, (new if n else old)"},
        },
        hits={
            "one array twice, which is read ahead": {"firsts": "row, row"},
            "three rows": {"names": "old, new, spare", "firsts": "row, other, sl.scratch(sl.i32, 20)", "nexts": "new, spare, old"},
        },
        alone=True,
    ),
    "bound_carried_indices": Nest(
        """
        at = {first}
        for j in range({bounds}):
            {body}
        total += row[at]
        """,
        {"first": "0", "bounds": "n * 9", "body": "at += 1\n    if at == 20: at = 0"},
        {
            "a start below": {"first": "x - 3"},
            "a start beyond": {"first": "20"},
            "a test that comes late": {"body": "at += 1\n    if at == 21: at = 0"},
            "a step over the test": {"body": "at += 3\n    if at == 20: at = 0"},
            "a step down": {"body": "at -= 1\n    if at == 20: at = 0"},
            "an exit with another value": {"body": "at += 1\n    if j == x: break\n    if at == 20: at = 0"},
            "an inner loop that strays": {"body": "for _ in range(x): at += 1"},
            "a value that leans on one that strays": {"first": "lag = 0", "body": "at, lag = lag, lag + 1"},
        },
        hits={
            "the best so far": {"bounds": "n & 15", "body": "if other[j] < x: at = j"},
            "the best of a nest": {"body": "for q in range(20):\n        if other[q] < x + j: at = q"},
            "a walk down": {"first": "19", "body": "if at == 0: break\n    at -= 1"},
        },
    ),
    "split_edges": Nest(
        """
        for j in range({bounds}):
            total += b[{index}]
            {last}
        """,
        {"bounds": "len(b)", "index": "max(j - 1, 0)"},
        {
            "a step": {"bounds": "0, len(b), 2"},
            "an exit": {"last": "if total > 9: break"},
            "a short loop": {"bounds": "12"},
            "a limit that moves": {"index": "max(j - 1, total & 1)"},
            "an index that moves faster": {"index": "min(2 * j, len(b) - 1)"},
            "an index that depends on data": {"index": "max(j - (total & 1), 0)"},
            "a modulus that is not the end": {"index": "j % n"},
            "a test in the middle": {"index": "j if j < n else 0"},
        },
        hits={
            "both ends": {"index": "min(max(j + n - 7, 0), len(b) - 1)"},
            "a wrap": {"index": "(j + 2) % len(b)"},
            "a border": {"index": "j - 1 if j > 0 else 0"},
            "an index that overflows": {"index": "min(max(j + 2147483640, 0), 3)"},
        },
        alone=True,
    ),
    "peel_to_align": Nest(
        """
        for j in range(1, 19):
            {body}
        """,
        {"body": "row[j] = other[j - 1] + j"},
        {"a total": {"body": "row[j] = j; total += other[j]"}, "no store": {"body": "total += other[j]"}},
        hits={"in lock step": {"body": "row[j] = row[j + 1] + j"}},
        alone=True,
        tuning={"aligns": True},
    ),
    "unroll_fully": Nest(
        """
        for i in range({bounds}):
            {body}
        """,
        {"bounds": "4", "body": "row[i] += i * x"},
        {
            "a count that is not known": {"bounds": "n"},
            "a long loop": {"bounds": "16"},
            "an exit": {"body": "if row[i] > x: break\n    row[i] = 1"},
            "scratch": {"body": "row[i] = sl.scratch(sl.i32, 2)[x & 1]"},
            "an inner loop that stays": {"body": "for j in range(n): row[j] += i"},
        },
        hits={"a triangle": {"body": "for j in range(i): row[j] += row[i] + x"}, "a step down": {"bounds": "9, 0, -4"}},
        tuning={"unrolls": True},
    ),
    "transpose_scratch": Nest(
        """
        m = sl.scratch(sl.i32, 4, 20)
        for i in sl.parallel(4):
            {first}
            for j in range(n):
                {store} = i * j + x
        {after}
        """,
        {"store": "m[i, j]", "after": "total = m[2, 3]"},
        {
            "a row that is passed on": {"after": "poke(m[1]); total = m[1, 2]"},
            "a slice of a row": {"after": "total = same(m[2, 1:])[2]"},
            "a slice of the rows": {"after": "total = rows(m[1:])[1, 3]"},
            "fewer rows": {"after": "total = rows(m[: n - 2])[2, 3]"},
            "a matrix that is chosen": {"after": "total = (m if n else sl.scratch(sl.i32, 4, 20))[2, 3]"},
            "a matrix in each lane": {"first": "own = sl.scratch(sl.i32, 4, 20)", "store": "own[i, j]", "after": ""},
        },
        alone=True,
    ),
    "group_iterations": Nest(
        """
        for i in sl.parallel(9):
            {first}
            if (i + x) % 3:
                for j in range(n):
                    row[i] += j
        """,
        {},
        {"a store before the branch": {"first": "other[i] += 1"}, "a loop before it": {"first": "for j in range(i): total += j"}},
        alone=True,
    ),
}  # fmt: skip


class Gaps(dict):
    def __missing__(self, key):
        return ""


def fires(name, changes):
    nest = NESTS[name]
    body = textwrap.dedent(nest.text).format_map(Gaps(nest.plain | changes))
    program = program_of(KERNEL.format(body=textwrap.indent(body, "    ")))
    return name.partition(",")[0] in passes_that_fire(
        program, ARGUMENTS, nest.alone, **nest.tuning or {}
    )


@pytest.mark.parametrize("name", NESTS)
def test_the_plain_case_is_transformed(name):
    assert fires(name, {})


@pytest.mark.parametrize(("name", "hit"), [(x, y) for x in NESTS for y in NESTS[x].hits or ()])
def test_a_harder_case_is_transformed_and_keeps_its_answer(name, hit):
    assert fires(name, NESTS[name].hits[hit])


@pytest.mark.parametrize(("name", "miss"), [(x, y) for x in NESTS for y in NESTS[x].misses])
def test_a_near_miss_is_left_alone(name, miss):
    assert not fires(name, NESTS[name].misses[miss])
