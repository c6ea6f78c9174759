"""hmmsearch's main output and its two tables, column for column as other programs read them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..profiles import NOTES
from .kernels.records import LINES
from .scoring import Found
from .search import FILTERS, Search

_WIDTH = 120
_RULE = "#" + " -" * 36 + "\n"

_HIT_ROW = "  %9.2g %6.1f %5.1f" * 2 + "  %5.1f %2d  %-*s  %.*s\n"
_DOMAIN_ROW = " %3d %s %6.1f %5.1f %9.2g %9.2g" + " %7d %7d %s" * 3 + " %4.2f\n"
_ENDS = ("..", ".]"), ("[.", "[]")  # by whether a span has the first position, and the last


class Hit(NamedTuple):
    name: str
    description: str
    row: Any
    domains: Sequence[Any]


class Query(NamedTuple):
    name: str
    accession: str
    nodes: int
    hits: Sequence[Hit]


def queries(
    search: Search, found: Found, names: Mapping[int, str], descriptions: Mapping[int, str]
) -> list[Query]:
    def rows(table: Any) -> Iterator[Any]:
        kind: Any = NamedTuple("Row", [(x, Any) for x in table.dtype.names])  # type: ignore[misc]
        return map(partial(tuple.__new__, kind), table.tolist())

    profiles, domains = search.profiles, rows(found.domains)
    hits: list[list[Hit]] = [[] for _ in profiles.names]
    for row in rows(found.hits):
        own = [next(domains) for _ in range(row.domains)]
        hits[row.model].append(Hit(names[row.target], descriptions[row.target], row, own))
    nodes = profiles.facts["nodes"].tolist()
    return list(map(Query, profiles.names, profiles.accessions, nodes, hits))


def main_output(
    search: Search, each: Sequence[Query], inputs: Sequence[str], aligns: bool
) -> Iterator[str]:
    models, sequences = (" ".join(x.splitlines()) for x in inputs)
    yield f"# hmmsearch :: HMMER3's pipeline for proteins, in streamlang\n{_RULE}"
    yield f"# {'query HMM file:':33}{models}\n# {'target sequence database:':33}{sequences}\n{_RULE}\n"
    for query, description, passed in zip(
        each, search.profiles.descriptions, search.passed.tolist(), strict=True
    ):
        yield "".join(
            [
                f"Query:       {query.name}  [M={query.nodes}]\n",
                f"Accession:   {query.accession}\n" * bool(query.accession),
                f"Description: {description}\n" * bool(description),
                *_scores(query.hits),
                f"\n\nDomain annotation for each sequence{' (and alignments)' * aligns}:\n",
                *(x for hit in query.hits for x in _annotation(query, hit, aligns)),
                "\n   [No targets detected that satisfy reporting thresholds]\n" * (not query.hits),
                *_statistics(search, query, passed),
            ]
        )
    yield "[ok]\n"


def _scores(hits: Sequence[Hit]) -> Iterator[str]:
    width, is_included = max([8, *(len(x.name) for x in hits)]), True
    yield (
        "Scores for complete sequences (score includes all domains):\n"
        "   --- full sequence ---   --- best 1 domain ---    -#dom-\n"
        f"    E-value  score  bias    E-value  score  bias    exp  N  {'Sequence':{width}} Description\n"
        f"    ------- ------ -----    ------- ------ -----   ---- --  {'-' * 8:{width}} -----------\n"
    )
    for name, description, x, _ in hits:
        if is_included and not (is_included := x.included):
            yield "  ------ inclusion threshold ------\n"
        yield _HIT_ROW % (
            *(x.evalue, x.score, x.bias, x.best_evalue, x.best_score, x.best_bias, x.expected),
            *(x.domains, width, name, max(32, _WIDTH - width - 61), description),
        )
    if not hits:
        yield "\n   [No hits detected that satisfy reporting thresholds]\n"


def _annotation(query: Query, hit: Hit, aligns: bool) -> Iterator[str]:
    yield f">> {hit.name}  {hit.description[: max(32, _WIDTH - len(hit.name) - 5)]}\n"
    if not hit.domains:
        yield "   [No individual domains that satisfy reporting thresholds (although complete target did)]\n\n"
        return
    yield (
        "   #    score  bias  c-Evalue  i-Evalue hmmfrom  hmm to    alifrom  ali to    envfrom  env to     acc\n"
        " ---   ------ ----- --------- --------- ------- -------    ------- -------    ------- -------    ----\n"
    )
    length = hit.row.length
    for number, x in enumerate(hit.domains, 1):
        yield _DOMAIN_ROW % (
            *(number, "?!"[x.included], x.score, x.bias, x.c_evalue, x.evalue),
            *(x.hmm_from, x.hmm_to, _ENDS[x.hmm_from == 1][x.hmm_to == query.nodes]),
            *(x.ali_from, x.ali_to, _ENDS[x.ali_from == 1][x.ali_to == length]),
            *(x.env_from, x.env_to, _ENDS[x.env_from == 1][x.env_to == length], x.accuracy),
        )
    yield "\n" + "  Alignments for each domain:\n" * aligns
    for number, x in enumerate(hit.domains if aligns else (), 1):
        yield f"  == domain {number}  score: {x.score:.1f} bits;  conditional E-value: {x.c_evalue:.2g}\n"
        yield x.alignment


def lines_of(alignment: bytes) -> dict[str, str]:
    """But for the notes that its model lacks."""
    text, size = alignment.decode("latin-1"), len(alignment) // len(LINES)
    return {x: text[k * size : (k + 1) * size] for k, x in enumerate(LINES) if alignment[k * size]}


def alignments(domains: Any, models: Sequence[str], targets: Mapping[int, str]) -> list[str]:
    """As they are shown. They need no E-values, so this need not wait for the search to end."""
    places = domains[["model", "target", "alignment", "hmm_from", "hmm_to", "ali_from", "ali_to"]]
    return ["".join(_blocks(models[m], targets[t], *rest)) for m, t, *rest in places.tolist()]


def _blocks(
    model: str, target: str, alignment: bytes, node: int, hmm_to: int, residue: int, ali_to: int
) -> Iterator[str]:
    lines = lines_of(alignment)
    names, digits = max(len(model), len(target)), len(str(max(hmm_to, ali_to)))
    width, margin = max(_WIDTH - names - 2 * digits - 5, 40), " " * (names + digits + 4)
    notes = [name for name in NOTES[1:] if name in lines]
    for start in range(0, len(lines["PP"]), width):
        own = {name: line[start : start + width] for name, line in lines.items()}
        size = len(own["PP"])
        nodes, residues = size - own["CONS"].count("."), size - own["target"].count("-")
        first, last = (residue, residue + residues - 1) if residues else "--"
        for name in notes:
            yield f"{margin}{own[name]} {name}\n"
        yield (
            f"  {model:>{names}} {node:{digits}} {own['CONS']} {node + nodes - 1:<{digits}}\n"
            f"{margin}{own['match']}\n"
            f"  {target:>{names}} {first:>{digits}} {own['target']} {last:<{digits}}\n"
            f"{margin}{own['PP']} PP\n\n"
        )
        node, residue = node + nodes, residue + residues


def _statistics(search: Search, query: Query, passed: Sequence[int]) -> Iterator[str]:
    settings, targets = search.settings, search.targets
    yield (
        f"\n\nInternal pipeline statistics summary:\n{'-' * 37}\n"
        f"Query model(s):              {1:15}  ({query.nodes} nodes)\n"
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
    yield f"Domain search space  (domZ): {settings.domZ or len(query.hits):15.0f}  [{domain_z}]\n//\n"


def _widths(query: Query) -> tuple[int, int, int]:
    """Of the target's name, and of the model's name and accession."""
    return (
        max([20, *(len(x.name) for x in query.hits)]),
        max(20, len(query.name)),
        max(10, len(query.accession)),
    )


def _table_head(groups: str, columns: Sequence[tuple[str, int]]) -> str:
    """A width that is negative is for a column that is set to the left."""
    titles = " ".join(f"{x:{'<' if width < 0 else '>'}{abs(width)}}" for x, width in columns)
    rules = " ".join("  ---" if x == "exp" else "-" * abs(width) for x, width in columns)
    return f"#{f'{groups:>{len(rules) - 23}}'.rstrip()}\n{titles}\n#{rules[1:]}\n"


_SCORES = ("E-value", 9), ("score", 6), ("bias", 5)
_DESCRIPTION = "description of target", 21
_END = "#\n# Program:         hmmsearch\n# Pipeline mode:   SEARCH\n# [ok]\n"


def hit_table(each: Sequence[Query]) -> Iterator[str]:
    target, name, accession = _widths(each[0])
    names = (
        ("# target name", -target),
        ("accession", -10),
        ("query name", -name),
        ("accession", -accession),
    )
    counts = (("exp", 5), *((x, 3) for x in ("reg", "clu", "ov", "env", "dom", "rep", "inc")))
    groups = "--- full sequence ---- --- best 1 domain ---- --- domain number estimation ----"
    yield _table_head(groups, [*names, *_SCORES, *_SCORES, *counts, _DESCRIPTION])
    for query in each:
        target, name, accession = _widths(query)
        for hit, x in ((hit, hit.row) for hit in query.hits):
            yield (
                f"{hit.name:{target}} {'-':10} {query.name:{name}} {query.accession or '-':{accession}} "
                f"{x.evalue:9.2g} {x.score:6.1f} {x.bias:5.1f} "
                f"{x.best_evalue:9.2g} {x.best_score:6.1f} {x.best_bias:5.1f} {x.expected:5.1f} "
                f"{x.regions:3} {x.clustered:3} {x.overlaps:3} {x.envelopes:3} {x.aligned:3} "
                f"{x.domains:3} {x.included_domains:3} {hit.description or '-'}\n"
            )
    yield _END


def domain_table(each: Sequence[Query]) -> Iterator[str]:
    target, name, accession = _widths(each[0])
    columns = [("# target name", -target), ("accession", -10), ("tlen", 5), ("query name", -name)]
    columns += [("accession", -accession), ("qlen", 5), *_SCORES, ("#", 3), ("of", 3)]
    columns += [("c-Evalue", 9), ("i-Evalue", 9), *_SCORES[1:], *[("from", 5), ("to", 5)] * 3]
    groups = f"--- full sequence --- {'-' * 14} this domain {'-' * 13}   hmm coord   ali coord   env coord"
    yield _table_head(groups + " " * 5, [*columns, ("acc", 4), _DESCRIPTION])
    for query in each:
        target, name, accession = _widths(query)
        for hit, whole in ((hit, hit.row) for hit in query.hits):
            start = (
                f"{hit.name:{target}} {'-':10} {whole.length:5} {query.name:{name}} "
                f"{query.accession or '-':{accession}} {query.nodes:5} "
                f"{whole.evalue:9.2g} {whole.score:6.1f} {whole.bias:5.1f}"
            )
            for number, x in enumerate(hit.domains, 1):
                yield (
                    f"{start} {number:3} {whole.domains:3} {x.c_evalue:9.2g} {x.evalue:9.2g} "
                    f"{x.score:6.1f} {x.bias:5.1f} {x.hmm_from:5} {x.hmm_to:5} {x.ali_from:5} "
                    f"{x.ali_to:5} {x.env_from:5} {x.env_to:5} {x.accuracy:4.2f} {hit.description or '-'}\n"
                )
    yield _END
