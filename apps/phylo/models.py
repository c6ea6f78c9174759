"""Substitution models, as IQ-TREE and RAxML-NG spell them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from .letters import DNA, PROTEIN, Alphabet

Floats = NDArray[np.float64]

DEFAULTS = {"DNA": "GTR+F+G4", "protein": "LG+G4"}
MAX_CLASSES = 32
RATE_RANGE, FREQUENCY_RANGE, SHAPE_RANGE = (1e-4, 1e6), (1e-4, 1.0), (0.02, 1000.0)
_GIVEN_RANGE = 1e-10, 1e10

# The places of each free exchange rate, of AC AG AT CG CT GT.
_TRANSITIONS, _ALL_SIX = [(1, 4)], [(k, k) for k in range(6)]
_FREE_RATES = {"JC": [], "F81": [], "K80": _TRANSITIONS, "HKY": _TRANSITIONS, "GTR": _ALL_SIX}
_EQUAL_FREQUENCIES = "JC", "K80"
_PROTEIN_MODELS = "LG", "WAG", "JTT"
_ALIASES = {"JC69": "JC", "K2P": "K80", "HKY85": "HKY"}
_PART = re.compile(r"([A-Z][A-Z0-9]*)(?:\{([^{}]*)\})?")
_PLUS = re.compile(r"\+(?![^{}]*\})")


@dataclass(frozen=True)
class Model:
    """`parameters` are as the kernels take them. `free` has each unknown's places and range."""

    name: str
    alphabet: Alphabet
    parameters: Floats
    free: Sequence[tuple[int, int, float, float]]
    classes: int  # of GAMMA rates: 1 for uniform rates, and 4 for CAT's final score
    is_cat: bool
    own_frequencies: bool

    def spelled(self, parameters: Floats, as_cat: bool = False) -> str:
        """The model with all its parameters given, in a form that `parse_model` reads back."""
        rates, frequencies = np.split(parameters[:-1], [-len(self.alphabet.states)])
        shown = {"GTR": rates[:5], "K80": rates[1:2], "HKY": rates[1:2]}.get(self.name, rates[:0])
        text = self.name + _braced(shown / rates[-1])
        if not self.own_frequencies:
            text += "+F" + _braced(frequencies / frequencies.sum())
        if as_cat or self.classes == 1:
            return text + "+CAT" * as_cat
        return f"{text}+G{self.classes}{_braced(parameters[-1:])}"


def _braced(values: Floats) -> str:
    return "{" + ",".join(f"{value:.8g}" for value in values) + "}" if len(values) else ""


def parse_model(text: str, alphabet: Alphabet, empirical: Floats) -> Model:
    try:
        return _parse("".join(text.upper().split()), alphabet, empirical)
    except _Unfit as problem:
        raise sl.InputError(f"model {text!r:.400}: {problem}") from None


class _Unfit(Exception):
    pass


def _parse(text: str, alphabet: Alphabet, empirical: Floats) -> Model:
    if classic := re.fullmatch(r"(?:(GTR)|PROT)(GAMMA|CAT)(\w*?)(F?)", text):
        base, rates, matrix, plus_f = classic.groups()
        text = f"{base or matrix}{'+F' * bool(plus_f)}+{'CAT' if rates == 'CAT' else 'G4'}"
    (name, given), *additions = map(_part, _PLUS.split(text))
    name = _ALIASES.get(name, name)
    if name not in (*_FREE_RATES, *_PROTEIN_MODELS):
        raise _Unfit(f"it must start with one of {', '.join([*_FREE_RATES, *_PROTEIN_MODELS])}")
    if (wanted := PROTEIN if name in _PROTEIN_MODELS else DNA) is not alphabet:
        raise _Unfit(f"it is for {wanted.name}, but the alignment is {alphabet.name}; see --type")
    parts = {}
    for word, values in additions:
        kind = re.fullmatch(r"(F)[CEOQU]?|G[0-9]{0,9}M?|CAT", word)
        if not kind:
            raise _Unfit(f"+{word:.20} is not supported; there are +F, +FQ, +FO, +G and +CAT")
        if (key := "frequencies" if kind[1] else "rates") in parts:
            raise _Unfit(f"it sets the {key} twice")
        parts[key] = word, values

    rates, states = _exchange_rates(name, given), len(alphabet.states)
    free = [] if given else [(*places, *RATE_RANGE) for places in _FREE_RATES.get(name, [])]
    word, values = parts.get("frequencies", ("", []))
    frequencies = _frequencies(name, word, values, empirical)
    if word == "FO":
        free += [(k, k, *FREQUENCY_RANGE) for k in range(len(rates), len(rates) + states)]
    own = not word and name in (*_EQUAL_FREQUENCIES, *_PROTEIN_MODELS)

    word, values = parts.get("rates", ("G1", []))
    classes = 4 if word == "CAT" else int(word.strip("GM") or 4)
    if not 1 <= classes <= MAX_CLASSES:
        raise _Unfit(f"there can be 1 to {MAX_CLASSES} rate classes")
    if values and (word == "CAT" or len(values) > 1 or not 0.01 <= values[0] <= SHAPE_RANGE[1]):
        raise _Unfit("+G takes one shape from 0.01 to 1000, and +CAT takes no value")
    parameters = np.concatenate([rates, frequencies, values or [1.0]])
    if classes > 1 and not values:
        free.append((len(parameters) - 1, len(parameters) - 1, *SHAPE_RANGE))
    return Model(name, alphabet, parameters, free, classes, word == "CAT", own)


def _part(text: str) -> tuple[str, list[float]]:
    if not (found := _PART.fullmatch(text)):
        raise _Unfit("write it like GTR+F+G4, or HKY{2.5}+F{0.3,0.2,0.2,0.3}+G4{0.6}")
    try:
        values = [] if found[2] is None else list(map(float, re.split("[,/]", found[2])))
    except ValueError:
        values = [math.nan]
    if not all(_GIVEN_RANGE[0] <= value <= _GIVEN_RANGE[1] for value in values):
        raise _Unfit(f"{found[1]:.20}{{...}} must hold numbers from 1e-10 to 1e10")
    return found[1], values


def _exchange_rates(name: str, given: list[float]) -> Floats:
    counts = {"GTR": (5, 6), "K80": (1, 2), "HKY": (1, 2)}.get(name)
    if given and len(given) not in (counts or ()):
        raise _Unfit(f"{name} takes {'{} or {}'.format(*counts) if counts else 'no'} values")
    if name in _PROTEIN_MODELS:
        return _protein_model(name)[0]
    if name == "GTR":
        return np.array([*given, *[1.0] * 6][:6])
    # RAxML-NG gives the transversion rate and then the transition rate; IQ-TREE gives their ratio.
    kappa = given[1] / given[0] if len(given) == 2 else given[0] if given else 1.0
    return np.array([1, kappa, 1, 1, kappa, 1])


def _frequencies(name: str, word: str, given: list[float], empirical: Floats) -> Floats:
    if given or word == "FU":
        if word not in ("F", "FU") or len(given) != len(empirical):
            raise _Unfit(f"given frequencies are written +F{{...}}, with {len(empirical)} numbers")
        return np.array([value / sum(given) for value in given])
    if word in ("FQ", "FE") or (not word and name in _EQUAL_FREQUENCIES):
        return np.full(len(empirical), 1 / len(empirical))
    return _protein_model(name)[1] if not word and name in _PROTEIN_MODELS else empirical


@cache
def _protein_model(name: str) -> tuple[Floats, Floats]:
    text = files(__package__).joinpath("data/protein_models.txt").read_text()
    numbers = np.array(text.split(f">{name} ")[1].split("\n", 1)[1].split(">")[0].split(), float)
    rates = np.zeros((20, 20))
    rates[np.tril_indices(20, -1)] = numbers[:190]
    return rates.T[np.triu_indices(20, 1)], numbers[190:]


def empirical_frequencies(
    masks: NDArray[np.int32], counts: NDArray[np.int64], states: int
) -> Floats:
    """As RAxML does, shares each ambiguous cell by the frequencies so far, eight times over."""
    allowed = masks[:, None] >> np.arange(states) & 1
    frequencies = np.full(states, 1 / states)
    for _ in range(8):
        shares = allowed * frequencies
        totals = (shares * (counts / shares.sum(axis=1))[:, None]).sum(axis=0)
        frequencies = np.maximum(totals / totals.sum(), FREQUENCY_RANGE[0])
    frequencies /= frequencies.sum()
    return frequencies
