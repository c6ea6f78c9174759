"""Reads a file of models, of any kind, into the tables that the kernels take."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlang.app import InputFile

from ..models import CUTOFFS, FACTS, OF_BOUND, Models, layout
from . import hmmer2, hmmer3
from .bounds import bound_of
from .model_files import model_texts
from .model_text import ModelText
from .packing import is_packed, read_packed


def read_models(
    path: str | os.PathLike[str], progress: Callable[[float | None], None] = lambda _: None
) -> Models:
    file = InputFile(path)
    if is_packed(file):
        return read_packed(file, path)
    names, accessions, parts, alphabet = [], [], [], ""
    for text in model_texts(file):
        if text.alphabet != (alphabet := alphabet or text.alphabet):
            problem = f"model '{text.name}' has another alphabet than the first; use two files"
            raise file.error(problem, text.line)
        names.append(text.name)
        accessions.append(text.accession)
        parts.append(_part(text))
        progress(file.fraction_read)

    def joined(name: str, dtype: Any) -> Any:
        """Lets go of the parts, so that a large library is not held twice."""
        return np.concatenate([part.pop(name) for part in parts], dtype=dtype)

    facts = joined("facts", FACTS)
    tables = {name: joined(name, x) for name, (x, _) in layout(facts, len(alphabet)).items()}
    return Models(names, accessions, facts, tables)


def _part(text: ModelText) -> dict[str, Any]:
    """One model's rows of the facts and of each table."""
    with np.errstate(all="ignore"):  # the logarithm of zero is meant, and the rest is checked
        profile = (hmmer3 if text.version == 3 else hmmer2).read_profile(text)
    part = profile._asdict() | {OF_BOUND + k: x for k, x in bound_of(profile).items()}
    part |= {"nodes": text.nodes, "is_hmmer3": text.version == 3}
    part["cutoffs"] = [text.cutoffs(name.upper()) for name in CUTOFFS]
    part["facts"] = np.array([tuple(part[name] for name in FACTS.names or ())], FACTS)
    return {**part, **{name: part[name][None] for name in ("background", "bound_insert")}}
