"""Letters and what they stand for. A sequence has one coding, whatever model it meets."""

from functools import cache

AMINO, DNA = "ACDEFGHIKLMNPQRSTVWY", "ACGT"
# The common letters come first, because the screen tells only the first few apart.
LETTERS = AMINO + "XBZUJO*-"
CODES = bytes(
    LETTERS.index(letter if letter in LETTERS else "*" if letter == "." else "X")
    for letter in (chr(byte).upper() if byte < 128 else "X" for byte in range(256))
)
NOT_NUCLEOTIDES = "EFIJLOPQZ"

_IUPAC = {
    "U": "T", "R": "AG", "Y": "CT", "M": "AC", "K": "GT", "S": "CG", "W": "AT",
    "H": "ACT", "B": "CGT", "V": "ACG", "D": "AGT",
}  # fmt: skip
_EITHER = {"B": "DN", "Z": "EQ"}
_AMBIGUOUS = {
    (2, AMINO): {**_EITHER, "U": "S"},
    (3, AMINO): {**_EITHER, "U": "C", "O": "K", "J": "IL", "*": ""},
    (2, DNA): _IUPAC,
    (3, DNA): {**_IUPAC, "*": ""},
}


@cache
def meanings(version: int, alphabet: str) -> list[tuple[int, ...]]:
    """For each of `LETTERS`, the residues of `alphabet` that this HMMER version takes it for."""
    ambiguous = _AMBIGUOUS[version, alphabet]
    spelled = (x if x in alphabet else ambiguous.get(x, alphabet) for x in LETTERS)
    return [tuple(map(alphabet.index, residues)) for residues in spelled]
