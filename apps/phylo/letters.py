"""What each letter of an alignment allows, as a bit for each state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Alphabet(NamedTuple):
    name: str
    states: str
    masks: NDArray[np.int32]  # by byte; 0 for a letter that is not allowed

    @property
    def anything(self) -> int:
        return (1 << len(self.states)) - 1

    def letter_for(self, choices: str) -> str:
        """The narrowest letter that allows all of `choices`, or one of them that is no letter."""
        letters = choices.replace(",", "").replace(" ", "") or choices
        if stray := next((x for x in letters if not self.masks[ord(x)]), None):
            return stray
        wanted = np.bitwise_or.reduce(self.masks[list(letters.encode())])
        covers = (x for x in range(ord("A"), ord("Z") + 1) if self.masks[x] & wanted == wanted)
        return chr(min(covers, key=lambda x: int(self.masks[x]).bit_count()))


def _alphabet(name: str, states: str, ambiguous: str, missing: str) -> Alphabet:
    meanings = {state: state for state in states} | dict.fromkeys(missing + "X-?.~*", states)
    meanings |= {entry[0]: entry[2:] for entry in ambiguous.split()}
    masks = np.zeros(256, np.int32)
    for letter, allowed in meanings.items():
        masks[[ord(letter), ord(letter.lower())]] = sum(1 << states.index(x) for x in allowed)
    return Alphabet(name, states, masks)


DNA = _alphabet("DNA", "ACGT", "U=T R=AG Y=CT S=CG W=AT K=GT M=AC B=CGT D=AGT H=ACT V=ACG", "NO")
PROTEIN = _alphabet("protein", "ARNDCQEGHILKMFPSTWYV", "B=ND Z=QE J=IL", "UO")
ALPHABETS = {"dna": DNA, "protein": PROTEIN}
