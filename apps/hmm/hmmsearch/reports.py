"""hmmsearch's main output, column for column as other programs read it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ...formats.letters import Joined
from ...formats.printf import printf
from .kernels.blocks import PAGE, lay_out
from .listing import Listed, Listing
from .search import FILTERS, Search

Text = str | NDArray[np.uint8]

_RULE = "#" + " -" * 36 + "\n"
_LEAST_NAME, _LEAST_DESCRIPTION = 8, 32
_THRESHOLD = "  ------ inclusion threshold ------\n"
_NO_HITS = "\n   [No hits detected that satisfy reporting thresholds]\n"
_NO_TARGETS = "\n   [No targets detected that satisfy reporting thresholds]\n"
_NO_DOMAINS = (
    "   [No individual domains that satisfy reporting thresholds (although complete target did)]\n"
)
_DOMAINS_HEAD = (
    "   #    score  bias  c-Evalue  i-Evalue hmmfrom  hmm to    alifrom  ali to    envfrom  env to     acc\n"
    " ---   ------ ----- --------- --------- ------- -------    ------- -------    ------- -------    ----\n"
)
_ALIGNMENTS_HEAD = "  Alignments for each domain:\n"


def main_output(listing: Listing, inputs: Sequence[str], aligns: bool) -> Iterator[Text]:
    models, sequences = (" ".join(x.splitlines()) for x in inputs)
    yield f"# hmmsearch :: HMMER3's pipeline for proteins, in streamlang\n{_RULE}"
    yield f"# {'query HMM file:':33}{models}\n# {'target sequence database:':33}{sequences}\n{_RULE}\n"
    profiles = listing.search.profiles
    scores = listing.texts_by_model(partial(_scores, listing))
    annotations = listing.texts_by_model(partial(_annotations, listing, aligns))
    for model, hits in enumerate(listing.counts.tolist()):
        accession, description = profiles.accessions[model], profiles.descriptions[model]
        yield (
            f"Query:       {profiles.names[model]}  [M={listing.nodes[model]}]\n"
            + f"Accession:   {accession}\n" * bool(accession)
            + f"Description: {description}\n" * bool(description)
            + _scores_head(max(int(listing.longest_names[model]), _LEAST_NAME))
        )
        yield from next(scores) if hits else [_NO_HITS]
        yield f"\n\nDomain annotation for each sequence{' (and alignments)' * aligns}:\n"
        yield from next(annotations) if hits else [_NO_TARGETS]
        yield "".join(_statistics(listing.search, model, hits))
    yield "[ok]\n"


def _scores_head(width: int) -> str:
    return (
        "Scores for complete sequences (score includes all domains):\n"
        "   --- full sequence ---   --- best 1 domain ---    -#dom-\n"
        f"    E-value  score  bias    E-value  score  bias    exp  N  {'Sequence':{width}} Description\n"
        f"    ------- ------ -----    ------- ------ -----   ---- --  {'-' * 8:{width}} -----------\n"
    )


def _scores(listing: Listing, part: Listed) -> Joined:
    hits, beside = part.hits, part.beside
    width = np.maximum(listing.longest_names[hits["model"]], _LEAST_NAME)
    return printf(
        "%.*s" + "  %9.2g %6.1f %5.1f" * 2 + "  %5.1f %2d  %-*s  %.*s\n",
        *_where(beside["is_first_out"], _THRESHOLD),
        *(hits[best + x] for best in ("", "best_") for x in ("evalue", "score", "bias")),
        *(hits["expected"], hits["domains"], width, beside["name"]),
        *(np.maximum(PAGE - width - 61, _LEAST_DESCRIPTION), beside["description"]),
    )


def _where(is_wanted: NDArray[np.bool_], text: str) -> tuple[NDArray[Any], str]:
    """The columns for a %.*s that is all of the text, or nothing."""
    return is_wanted * len(text), text


def _annotations(listing: Listing, aligns: bool, part: Listed) -> Joined:
    counts, beside = part.hits["domains"], part.beside
    return printf(
        ">> %s  %.*s\n%.*s%.*s%s\n%.*s%s",
        beside["name"],
        np.maximum(PAGE - beside["name_length"] - 5, _LEAST_DESCRIPTION),
        beside["description"],
        *_where(counts == 0, _NO_DOMAINS),
        *_where(counts > 0, _DOMAINS_HEAD),
        _domain_rows(listing, part).grouped(counts),
        *_where((counts > 0) & aligns, _ALIGNMENTS_HEAD),
        _alignments(listing, part).grouped(counts) if aligns and counts.any() else "",
    )


def _domain_rows(listing: Listing, part: Listed) -> Joined:
    domains, lengths = part.domains, part.by_domain(part.hits["length"])

    def span(kind: str, last: NDArray[Any]) -> tuple[Any, ...]:
        start, end = domains[f"{kind}_from"], domains[f"{kind}_to"]
        return start, end, np.where(start == 1, *b"[."), np.where(end == last, *b"].")

    return printf(
        " %3d %c %6.1f %5.1f %9.2g %9.2g" + " %7d %7d %c%c" * 3 + " %4.2f\n",
        *(part.domain_numbers(), np.where(domains["included"], *b"!?")),
        *(domains[x] for x in ("score", "bias", "c_evalue", "evalue")),
        *span("hmm", listing.nodes[domains["model"]]),
        *(*span("ali", lengths), *span("env", lengths), domains["accuracy"]),
    )


@cache
def _lay_out() -> Callable[..., Any]:
    return sl.compile(lay_out, nodes=1)


def _alignments(listing: Listing, part: Listed) -> Joined:
    domains = part.domains
    blocks = _lay_out()(
        {
            "lines": domains["alignment"],
            "model": Joined.of(listing.names[domains["model"]].tolist()),
            "target": Joined.of(part.by_domain(part.beside["name"]).tolist()),
            **{x: domains[x] for x in ("hmm_from", "hmm_to", "ali_from", "ali_to")},
        }
    )
    return printf(
        "  == domain %d  score: %.1f bits;  conditional E-value: %.2g\n%s",
        *(part.domain_numbers(), domains["score"], domains["c_evalue"]),
        Joined(blocks.values, blocks.lengths),
    )


def _statistics(search: Search, model: int, hits: int) -> Iterator[str]:
    settings, targets = search.settings, search.targets
    nodes, passed = search.profiles.facts["nodes"][model], search.passed[model].tolist()
    yield (
        f"\n\nInternal pipeline statistics summary:\n{'-' * 37}\n"
        f"Query model(s):              {1:15}  ({nodes} nodes)\n"
        f"Target sequences:            {targets:15}  ({search.residues} residues searched)\n"
    )
    for name, count, share in zip(
        FILTERS, passed, (settings.fractions[0], *settings.fractions), strict=True
    ):
        yield (
            f"{f'Passed {name} filter:':29}{count:15}  ({count / max(targets, 1):.6g}); "
            f"expected {share * targets:.1f} ({share:.6g})\n"
        )
    z = "as set by --Z on cmdline" if settings.Z else "actual number of targets"
    domain_z = (
        "as set by --domZ on cmdline"
        if settings.domZ
        else "number of targets reported over threshold"
    )
    yield f"Initial search space (Z):    {settings.Z or targets:15.0f}  [{z}]\n"
    yield f"Domain search space  (domZ): {settings.domZ or hits:15.0f}  [{domain_z}]\n//\n"
