"""Derives search scores from a HMMER2 model as HMMER 2.3.2 does, rounding for rounding.

The file's integers are not the scores. They are decoded to probabilities, normalised, and scored
again. Probabilities, their sums and their ratios are singles; logarithms are doubles.
"""

import math
from typing import Any

import numpy as np

from ..alphabets import LETTERS, meanings
from ..kernels.records import DD, DM, IM, LN_2, MD, MM, PER_NAT
from .model_text import ModelText
from .profile import Floats, Profile, step_table, whole

PER_BIT = 1000
_ONE = np.float32(1)


def read_profile(text: ModelText) -> Profile:
    size, moves = len(text.alphabet), _normalised(_decoded(text.numbers("XT", 8)).reshape(4, 2))
    null = _decoded(text.numbers("NULE", size), np.float32(1 / size))
    stay, leave = _decoded(text.numbers("NULT", 2))
    p1 = stay / (stay + leave)
    if not (0 < p1 < 1 and (null > 0).all() and np.isfinite([*null, *moves.flat]).all()):
        raise text.error("its XT, NULT or NULE line has impossible values", text.tags["XT"][0])

    rows = text.node_rows(first=3)
    match = _normalised(_decoded(text.match_columns(rows), null))
    insert = _normalised(_decoded(text.columns(rows + 1, 1, size), null))
    steps = _decoded(text.columns(rows + 2, 1, 9))
    to_match, _, to_delete = _decoded(text.columns([2], 0, 3))[0]
    t, begin, end, to_delete = _transitions(steps, to_delete / (to_match + to_delete))
    if not np.isfinite([*t.flat, *begin, to_delete]).all():
        raise text.error("one of its states has no way out", text.body_line)

    background = _normalised(null)
    transitions = _score(t, np.array([p1, p1, 1, p1, p1, p1, 1], np.float32))
    entry, exit = _wings(t, begin, end, to_delete, p1)
    # Where the wing is better by a bit or more, the domain is reported with all its deletions.
    nodes, deletions = np.arange(1, len(t) + 1), transitions[:-1, DD]
    by_entry, by_exit = _score(begin, p1) + PER_BIT <= entry, _score(end, _ONE) + PER_BIT <= exit
    entry_wing = _score(to_delete, _ONE) + _sums_before(deletions) + transitions[:-1, DM]
    exit_wing = transitions[:-1, MD] + _sums_before(deletions[::-1])[::-1]
    reported = [
        np.where(by_entry, [entry[0], *entry_wing], entry),
        np.where(by_exit, [*exit_wing, 0], exit),
        np.where(by_entry, 1, nodes),
        np.where(by_exit, len(t), nodes),
    ]
    emissions = _letter_scores(np.concatenate([match, insert]), background, text.alphabet)
    flank_nulls = np.array([1, p1, 1, 1, 1 - float(p1), p1, 1, p1], np.float32)
    return Profile(
        PER_BIT,
        whole(_score(moves.ravel(), flank_nulls)),
        whole(emissions[: len(t)]),
        whole(emissions[len(t) :]),
        step_table(transitions, entry, exit, reported, match, text.alphabet),
        np.hstack([match, insert]),
        background,
        *text.calibration("EVD"),
    )


def _decoded(values: Floats, base: Any = _ONE) -> Floats:
    odds = np.exp(np.where(values == math.inf, -math.inf, values) / PER_BIT * LN_2)
    decoded: Floats = (base * odds).astype(np.float32)
    return decoded


def _sum(values: Floats) -> Floats:
    """Along the last axis, from left to right."""
    return np.add.accumulate(values, axis=-1)[..., -1:]


def _sums_before(values: Floats) -> Floats:
    return np.concatenate([[0], np.cumsum(values)])[:-1]


def _normalised(rows: Floats) -> Floats:
    total = _sum(rows)
    return np.where(total != 0, rows / total, np.float32(1 / rows.shape[-1]))


def _transitions(steps: Floats, to_delete: Any) -> tuple[Floats, Floats, Floats, Any]:
    """The seven transitions, `begin`, `end` and B to D1, normalised. The last node's are unused."""
    t, begin, end = steps[:, :7].copy(), steps[:, 7], steps[:, 8].copy()
    total = _sum(begin)[0] + to_delete
    leaving = _sum(t[:-1, MM:IM]) + end[:-1, None]
    t[:-1, MM:IM] *= (1 / leaving.astype(float)).astype(np.float32)
    end[:-1] /= leaving[:, 0]
    t[:, IM:DM], t[:, DM:] = _normalised(t[:, IM:DM]), _normalised(t[:, DM:])
    return t, begin * np.float32(1 / np.float64(total)), end, to_delete / total


def _bits(p: Any, q: Any) -> Floats:
    bits: Floats = np.log((p / q).astype(float)) * PER_NAT
    return bits


def _score(p: Any, q: Any) -> Floats:
    scores: Floats = np.floor(0.5 + PER_BIT * _bits(p, q))
    return scores


def _letter_scores(rows: Floats, background: Floats, alphabet: str) -> Floats:
    """An ambiguous letter scores the mean of its residues, truncated."""
    bits = _bits(rows, background)
    plain, terms = np.floor(0.5 + PER_BIT * bits), background * np.maximum(bits, -9999)
    means: dict[tuple[int, ...], Floats] = {}
    scores = np.empty((len(rows), len(LETTERS)))
    for code, residues in enumerate(meanings(2, alphabet)):
        if LETTERS[code] in alphabet:
            scores[:, code] = plain[:, residues[0]]
            continue
        if residues not in means:
            total = np.zeros(len(rows), np.float32)
            for x in residues:
                total = (total + terms[:, x]).astype(np.float32)
            weight = float(_sum(background[list(residues)])[0])
            means[residues] = np.trunc(PER_BIT * total.astype(float) / weight)
        scores[:, code] = means[residues]
    return scores


def _wings(t: Floats, begin: Floats, end: Floats, to_delete: Any, p1: Any) -> tuple[Floats, Floats]:
    """The scores of entering and leaving at each node, directly or by deleting all beyond it."""
    logs = np.log(t[:-1].astype(float))
    entry, exit = (np.log(x.astype(float)).astype(np.float32) for x in (begin, end))
    before = _running_sums(np.log(np.float64(to_delete)), logs[:, DD])
    entry[1:] = np.maximum(entry[1:], before + logs[:, DM])
    exit[:-1] = np.maximum(exit[:-1], _running_sums(0.0, logs[::-1, DD])[::-1] + logs[:, MD])
    exit[-1] = 0
    entry_nats, exit_nats = entry.astype(float) - math.log(p1), exit.astype(float)
    per_nat = PER_BIT * PER_NAT
    return np.floor(0.5 + per_nat * entry_nats), np.floor(0.5 + per_nat * exit_nats)


def _running_sums(first: float, terms: Floats) -> Floats:
    """The sum before each term. The terms are doubles, but each sum is rounded to a single."""
    sums = np.empty(len(terms) + 1, np.float32)
    sums[0] = first
    rounded = sums.data
    for k, term in enumerate(terms.tolist()):
        rounded[k + 1] = rounded[k] + term
    return sums[:-1].astype(float)
