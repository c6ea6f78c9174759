"""From what the kernels find of each domain to the scores in bits, and what is reported."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..profiles import LN_2, Profiles
from .settings import Settings

_COUNTS = ("regions", "clustered", "envelopes")
BOUNDS = [f"{kind}_{end}" for kind in ("hmm", "ali", "env") for end in ("from", "to")]
_COMMON = [
    ("model", "i4"),
    ("target", "i8"),
    ("score", "f4"),
    ("bias", "f4"),
    ("log_p", "f8"),
    ("evalue", "f8"),
    ("included", "?"),
]
HIT = np.dtype(
    [
        *_COMMON,
        ("length", "i4"),
        *(("best_score", "f4"), ("best_bias", "f4"), ("best_log_p", "f8"), ("best_evalue", "f8")),
        ("expected", "f4"),
        *(
            (name, "i4")
            for name in (*_COUNTS, "overlaps", "aligned", "domains", "included_domains")
        ),
    ]
)
DOMAIN = np.dtype(
    [
        *_COMMON,
        ("c_evalue", "f8"),
        *((name, "i4") for name in BOUNDS),
        ("accuracy", "f4"),
        ("alignment", "O"),
    ]
)


class Found(NamedTuple):
    """Each hit's `domains` come in turn. Positions count from 1, and include both ends."""

    hits: NDArray[Any]
    domains: NDArray[Any]

    def of_hits(self, chosen: NDArray[Any]) -> "Found":
        if chosen.dtype == bool and chosen.all():
            return self
        counts = self.hits["domains"]
        starts, kept = (np.cumsum(counts) - counts)[chosen], counts[chosen]
        places = np.repeat(starts - np.cumsum(kept) + kept, kept) + np.arange(kept.sum())
        return Found(self.hits[chosen], self.domains[places])


def _penalty(corrections: NDArray[Any], settings: Settings) -> Any:
    """null2 has a prior of 1/256. HMMER looks the logarithm up, in steps of a thousandth."""
    x = corrections - np.log(256)
    return (
        np.zeros_like(x)
        if settings.nonull2
        else np.maximum(x, 0) + np.log1p(np.exp(-np.floor(abs(x) * 1000) / 1000))
    )


def _overlaps(
    envelopes: NDArray[Any], pairs: NDArray[Any], is_aligned: NDArray[Any]
) -> Counter[int]:
    """For each pair, the envelopes that start within the last one before them that was aligned."""
    before = np.maximum.accumulate(np.where(is_aligned, np.arange(len(pairs)), -1))[:-1]
    is_inside = (
        (before >= 0)
        & (pairs[before] == pairs[1:])
        & (envelopes["start"][1:] < envelopes["stop"][before])
    )
    return Counter(pairs[1:][is_inside].tolist())


def scored(
    raw: NDArray[Any], lengths: NDArray[Any], profiles: Profiles, settings: Settings
) -> Found:
    """`raw` is `records.Domain`s, in which those of a pair are together."""
    pairs = raw["survey"]["model"].astype(np.int64) << 32 | raw["survey"]["target"]
    is_aligned = np.fromiter(map(len, raw["lines"]), bool, len(raw))
    overlaps = _overlaps(raw["envelope"], pairs, is_aligned)
    raw, pairs = raw[is_aligned], pairs[is_aligned]
    survey, envelope = raw["survey"], raw["envelope"]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
    length, size = lengths[survey["target"]].astype(float), envelope["stop"] - envelope["start"]
    null, loop = -length * np.log1p(1 / length) - np.log1p(length), -np.log1p(3 / length)
    correction = envelope["correction"] * (not settings.nonull2)

    def fill(table: NDArray[Any], rows: Any, nats: Any, penalty: Any) -> None:
        table["model"], table["target"] = survey["model"][rows], survey["target"][rows]
        table["score"], table["bias"] = (nats - null[rows] - penalty) / LN_2, penalty / LN_2
        location, slope = profiles.facts["laws"][table["model"], 2].T
        table["log_p"] = np.minimum(-slope * (table["score"] - location), 0)

    def summed(values: Any) -> Any:
        return np.add.reduceat(values, firsts)

    domains, hits = np.zeros(len(raw), DOMAIN), np.zeros(len(firsts), HIT)
    fill(
        domains,
        slice(None),
        raw["forward"] + (length - size) * loop,
        _penalty(correction, settings),
    )
    ends = ("first_node", "last_node", "first_residue", "last_residue")
    for name, values in zip(
        BOUNDS, [*(raw[x] for x in ends), envelope["start"], envelope["stop"] - 1], strict=True
    ):
        domains[name] = values + 1
    domains["accuracy"] = raw["accuracy"]
    domains["alignment"] = np.fromiter((x.tobytes() for x in raw["lines"]), object, len(raw))

    # A target scores as a whole or, if that is more, as those of its domains that null2 leaves.
    whole, counts = survey[firsts], raw["forward"] > correction
    penalty = _penalty(whole["correction"] + summed(correction * ~envelope["is_sampled"]), settings)
    parts = summed((raw["forward"] - size * loop) * counts) + (length * loop)[firsts]
    own = _penalty(summed(correction * counts), settings)
    wins = (summed(counts) > 0) & (parts - own > whole["forward"] - penalty)
    fill(hits, firsts, np.where(wins, parts, whole["forward"]), np.where(wins, own, penalty))
    for name in ("expected", *_COUNTS):
        hits[name] = whole[name]
    hits["length"], hits["overlaps"] = length[firsts], [overlaps[x] for x in pairs[firsts].tolist()]
    hits["aligned"] = hits["domains"] = np.diff(firsts, append=len(raw))
    best = domains[np.lexsort((-domains["score"], firsts.repeat(hits["domains"])))[firsts]]
    for name in "score", "bias", "log_p":
        hits[f"best_{name}"] = best[name]
    return Found(hits, domains)


def reported(
    found: Found,
    settings: Settings,
    cutoffs: NDArray[Any] | None,
    targets: int,
    names: Mapping[int, str] | None,
) -> Found:
    """Of hits that are to be reported: in order, with E-values, and the domains to be shown."""
    by_score = cutoffs is not None or settings.incT is not None
    hits = found.hits
    ties = (
        np.array([names[x] for x in hits["target"].tolist()], object) if names else hits["target"]
    )
    hits, domains = found.of_hits(
        np.lexsort((ties, -hits["score"] if by_score else hits["log_p"], hits["model"]))
    )
    owners, z = np.arange(len(hits)).repeat(hits["domains"]), settings.Z or targets
    hits["evalue"], hits["best_evalue"] = np.exp(hits["log_p"]) * z, np.exp(hits["best_log_p"]) * z
    domain_z = settings.domZ or np.bincount(hits["model"])[domains["model"]]
    domains["evalue"], domains["c_evalue"] = (
        np.exp(domains["log_p"]) * z,
        np.exp(domains["log_p"]) * domain_z,
    )
    if cutoffs is None:
        hits["included"] = settings.passes("inc", hits["score"], hits["evalue"])
        is_shown, counts = (
            settings.passes(x, domains["score"], domains["c_evalue"]) for x in ("dom", "incdom")
        )
    else:
        hits["included"] = True
        is_shown = counts = domains["score"] >= cutoffs[domains["model"], 1]
    # Envelopes that overlap may come to the same alignment.
    ranked = np.lexsort((-domains["score"], domains["ali_to"], domains["ali_from"], owners))
    keys = np.column_stack([owners, domains["ali_from"], domains["ali_to"]])[ranked]
    is_first = np.ones(len(domains), bool)
    is_first[ranked[1:]] = (keys[1:] != keys[:-1]).any(axis=1)
    domains["included"], is_shown = (
        counts & is_first & hits["included"][owners],
        is_shown & is_first,
    )
    hits["domains"] = np.bincount(owners[is_shown], minlength=len(hits))
    hits["included_domains"] = np.bincount(owners[domains["included"]], minlength=len(hits))
    return Found(hits, domains[is_shown])
