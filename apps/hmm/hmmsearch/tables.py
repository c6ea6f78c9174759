"""hmmsearch's tables of hits and of domains, column for column as other programs read them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...formats.letters import Joined
from ...formats.printf import printf
from .listing import Listed, Listing
from .reports import Text
from .scoring import BOUNDS

_SCORES, _SCORE_CELLS = (("E-value", 9), ("score", 6), ("bias", 5)), " %9.2g %6.1f %5.1f"
_DESCRIPTION = "description of target", 21
_END = "#\n# Program:         hmmsearch\n# Pipeline mode:   SEARCH\n# [ok]\n"


class _Names:
    """The columns of names, whose widths depend on the model."""

    def __init__(self, listing: Listing) -> None:
        profiles, self._models = listing.search.profiles, listing.names
        self._accessions = np.array([x or "-" for x in profiles.accessions], object)
        self._widths = (
            np.maximum(listing.longest_names, 20),
            np.maximum(list(map(len, profiles.names)), 20),
            np.maximum(list(map(len, profiles.accessions)), 10),
        )
        target, model, accession = (-int(x[0]) for x in self._widths)
        self.target_titles = ("# target name", target), ("accession", -10)
        self.model_titles = ("query name", model), ("accession", accession)

    def cells(self, part: Listed) -> list[NDArray[Any]]:
        """The target's name, and the model's name and accession, each after its width."""
        models = part.hits["model"]
        target, model, accession = (x[models] for x in self._widths)
        of_model = model, self._models[models], accession, self._accessions[models]
        return [target, part.beside["name"], *of_model]


def _head(groups: str, columns: Sequence[tuple[str, int]]) -> str:
    """A width that is negative is for a column that is set to the left."""
    titles = " ".join(f"{x:{'<' if width < 0 else '>'}{abs(width)}}" for x, width in columns)
    rules = " ".join("  ---" if x == "exp" else "-" * abs(width) for x, width in columns)
    return f"#{f'{groups:>{len(rules) - 23}}'.rstrip()}\n{titles}\n#{rules[1:]}\n"


def _descriptions(part: Listed) -> NDArray[Any]:
    return np.where(part.beside["description"] == "", "-", part.beside["description"])


def hit_table(listing: Listing) -> Iterator[Text]:
    names = _Names(listing)
    counts = "regions", "clustered", "overlaps", "envelopes", "aligned", "domains"

    def rows(part: Listed) -> Joined:
        return printf(
            "%-*s -          %-*s %-*s" + _SCORE_CELLS * 2 + " %5.1f" + " %3d" * 7 + " %s\n",
            *names.cells(part),
            *(part.hits[best + x] for best in ("", "best_") for x in ("evalue", "score", "bias")),
            *(part.hits[x] for x in ("expected", *counts, "included_domains")),
            _descriptions(part),
        )

    columns = [*names.target_titles, *names.model_titles, *_SCORES, *_SCORES, ("exp", 5)]
    columns += [(x, 3) for x in ("reg", "clu", "ov", "env", "dom", "rep", "inc")]
    groups = "--- full sequence ---- --- best 1 domain ---- --- domain number estimation ----"
    yield _head(groups, [*columns, _DESCRIPTION])
    yield from (text.letters for _, text in listing.texts(rows))
    yield _END


def domain_table(listing: Listing) -> Iterator[Text]:
    names = _Names(listing)

    def rows(part: Listed) -> Joined:
        hits, cells = part.hits, names.cells(part)
        cells.insert(2, hits["length"])
        cells += listing.nodes[hits["model"]], hits["evalue"], hits["score"], hits["bias"]
        return printf(
            f"%-*s -          %5d %-*s %-*s %5d{_SCORE_CELLS} %3d %3d %9.2g{_SCORE_CELLS}"
            f"{' %5d' * len(BOUNDS)} %4.2f %s\n",
            *map(part.by_domain, cells),
            *(part.domain_numbers(), part.by_domain(hits["domains"])),
            *(part.domains[x] for x in ("c_evalue", "evalue", "score", "bias", *BOUNDS)),
            part.domains["accuracy"],
            part.by_domain(_descriptions(part)),
        )

    columns = [*names.target_titles, ("tlen", 5), *names.model_titles, ("qlen", 5), *_SCORES]
    columns += [("#", 3), ("of", 3), ("c-Evalue", 9), ("i-Evalue", 9), *_SCORES[1:]]
    columns += [("from", 5), ("to", 5)] * 3
    groups = f"--- full sequence --- {'-' * 14} this domain {'-' * 13}"
    groups += "   hmm coord   ali coord   env coord     "
    yield _head(groups, [*columns, ("acc", 4), _DESCRIPTION])
    yield from (text.letters for _, text in listing.texts(rows))
    yield _END
