"""The last stage: scores each domain of a path by itself, as HMMER does for what it prints."""

import math
from collections.abc import Iterator

import numpy as np

import streamlang as sl

from ..alphabets import AMINO, DNA, LETTERS, meanings
from . import records
from .records import DD, DM, II, IM, INSERT, LN_2, MD, MI, MM, NEVER, Domain, Model, Target, Traced
from .trace import flanks_for

Letters = sl.Array[sl.u8]
Path = sl.Array[sl.i32]

# The odds against the biased null model, and the gap past which the lesser of two scores is lost.
_PRIOR, _NEGLIGIBLE = 8000, 20_000

_LETTERS, _BASES = len(LETTERS), len(DNA)
# For proteins and for DNA: the residues that each letter stands for, as bits.
_RESIDUES = np.array(
    [[sum(1 << x for x in each) for each in meanings(2, alphabet)] for alphabet in (AMINO, DNA)],
    np.int32,
)
_IS_PLAIN = np.array([[letter in alphabet for letter in LETTERS] for alphabet in (AMINO, DNA)])


@sl.kernel
def path_score(model: Model, letters: Letters, path: Path) -> sl.i64:
    """The emissions of one domain, and the transitions between them."""
    score = sl.i64(model.match[path[0] >> 2, letters[0]])
    for i in range(1, len(path)):
        node, before = path[i] >> 2, path[i - 1] >> 2
        after_insert = path[i - 1] & 3 == INSERT
        if path[i] & 3 == INSERT:
            score += model.steps[node, II if after_insert else MI] + model.insert[node, letters[i]]
            continue
        score += model.match[node, letters[i]]
        if node == before + 1:
            score += model.steps[before, IM if after_insert else MM]
        else:
            score += model.steps[before, MD] + model.steps[node - 1, DM]
            for k in range(before + 1, node - 1):
                score += model.steps[k, DD]
    return score


@sl.kernel
def bias(model: Model, letters: Letters, path: Path) -> sl.i64:
    """Null2: what a domain owes to its composition alone. Its singles and doubles are HMMER2's."""
    background, size = model.background, len(model.background)
    mixture, counts = sl.scratch(sl.f32, size), sl.scratch(sl.i64, _LETTERS)
    for i in range(len(path)):
        emitted = model.emitted[path[i] >> 2][(size if path[i] & 3 == INSERT else 0) :]
        for x in sl.parallel(size):
            mixture[x] += emitted[x]
        counts[letters[i]] += 1
    total = sl.f32(0)
    for x in range(size):
        total += mixture[x]
    bits = sl.scratch(sl.f64, size)
    for x in sl.parallel(size):
        odds = mixture[x] / total / background[x]
        bits[x] = math.log(sl.f64(odds)) * records.PER_NAT if odds > 0 else -9999.0

    alphabet, score = sl.i32(size == _BASES), sl.i64(-_PRIOR)
    for letter in range(_LETTERS):
        residues = _RESIDUES[alphabet, letter]
        if counts[letter] and _IS_PLAIN[alphabet, letter]:
            own = bits[31 - sl.clz(residues)]
            score += counts[letter] * max(sl.i64(math.floor(0.5 + 1000 * own)), NEVER)
        elif counts[letter]:
            weighted = weight = sl.f32(0)
            for x in range(size):
                if residues >> x & 1:
                    weighted = sl.f32(sl.f64(weighted) + sl.f64(background[x]) * bits[x])
                    weight += background[x]
            score += counts[letter] * sl.i64(1000 * sl.f64(weighted) / sl.f64(weight))
    lesser = 1000 * records.PER_NAT * math.log(1 + math.exp(LN_2 * -sl.f64(abs(score)) / 1000))
    return max(score, 0) + (sl.i64(lesser) if abs(score) < _NEGLIGIBLE else 0)


@sl.kernel(lanes=1)
def rescore(
    model: Model, target: Target, traced: Traced, null2: bool, keep_paths: bool
) -> Iterator[Domain]:
    f, stop = flanks_for(model, target), 0
    while stop < len(traced.domains):
        head, stop = stop, stop + 1
        while stop < len(traced.domains) and traced.domains[stop] >= 0:
            stop += 1
        start, path = ~traced.domains[head], traced.domains[head + 1 : stop]
        letters = target.letters[start : start + len(path)]
        first, last = model.steps[path[0] >> 2], model.steps[path[len(path) - 1] >> 2]
        ends = sl.i64(f.nb) + first[records.ENTRY_PAID] + last[records.EXIT_PAID] + f.ec + f.ct
        bits = (ends + path_score(model, letters, path)) / model.per_bit
        if model.is_hmmer3:  # as if it were the sequence's only domain
            bits += (len(target.letters) - len(path)) * target.loop - target.null
        score = sl.f32(bits)
        if null2 and not model.is_hmmer3:
            score -= sl.f32(bias(model, letters, path) / model.per_bit)
        yield Domain(
            model.number,
            target.number,
            traced.bits,
            score,
            start + 1,
            start + len(path),
            first[records.FIRST_NODE],
            last[records.LAST_NODE],
            path[: len(path) if keep_paths else 0],
        )
