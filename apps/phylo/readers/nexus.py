"""Reads the matrix or the tree of a NEXUS file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamlang.app import InputFile

from ..letters import ALPHABETS, Alphabet
from .newick import Nodes, parse_newick
from .rows import Row, require_shape
from .text import QUOTED, Line, lines_of, shown, unquoted, without_comments

_COMMAND = re.compile(rf"\s*+([^\s;]*+)((?:(?<=[\s=(,*]){QUOTED}|[^;])*+)(;?)")
_SETTING = re.compile(rf'(\w++)(?:\s*+=\s*+("[^"]*"|{QUOTED}|\S+))?')
_NAME = re.compile(rf"\s*({QUOTED}|\S+)")
_WORD = re.compile(rf"{QUOTED}|,|[^\s,]+")
_TREE_NAME = re.compile(rf"(?:{QUOTED}|[^=])*+=")
_CHOICE = re.compile(r"[{(]([A-Za-z, ]{1,60})[})]")
_TYPES = {"dna": "dna", "rna": "dna", "nucleotide": "dna", "protein": "protein"}


class _Command(NamedTuple):
    block: str
    word: str
    rest: str
    line: int


def read_matrix(file: InputFile, text: str) -> tuple[list[Row], str | None]:
    """The rows, and the type of data if the file declares it."""
    settings: dict[str, str] = {}
    lines: dict[str, int] = {}
    matrix = None
    for command in _commands(file, text):
        block = command.block
        if block in ("taxa", "data", "characters") and command.word in ("dimensions", "format"):
            for key, value in _SETTING.findall(command.rest):
                settings[key.lower()], lines[key.lower()] = unquoted(value).strip('"'), command.line
        elif block in ("data", "characters") and command.word == "matrix":
            if matrix:
                raise file.error("a second matrix starts here; give one at a time", command.line)
            matrix = command
    if not matrix:
        raise file.error("this NEXUS file has no matrix in a DATA or CHARACTERS block")
    for key in ("transpose", "nolabels", "tokens", "equate"):
        if settings.get(key, "no").lower() != "no":
            raise file.error(f"the format option {key.upper()} is not supported", lines[key])
    for key in ("ntax", "nchar"):
        if not re.fullmatch("[0-9]{1,12}", settings.get(key, "")):
            raise file.error(f"the matrix needs DIMENSIONS {key.upper()}=number", matrix.line)
    type = _TYPES.get(declared := settings.get("datatype", "").lower())
    if declared and not type:
        problem = f"the data type is {shown(declared)}, but only DNA or protein alone can be read"
        raise file.error(problem, lines["datatype"])

    body = lines_of(matrix.rest, matrix.line)
    interleaved = settings.get("interleave", "no").lower() != "no"
    rows = _rows(body, int(settings["nchar"]), interleaved, ALPHABETS[type or "dna"])
    require_shape(file, rows, int(settings["ntax"]), int(settings["nchar"]), lines["nchar"])
    _spell_out(rows, settings)
    return rows, type


def read_tree(file: InputFile, text: str) -> Nodes:
    """Its tips may be keys of a TRANSLATE table, or else numbers of the TAXLABELS."""
    tree, taxa, names = None, list[str](), dict[str, str]()
    for command in _commands(file, text):
        if (command.block, command.word) == ("taxa", "taxlabels"):
            taxa = list(map(unquoted, _WORD.findall(command.rest)))
        elif (command.block, command.word) == ("trees", "translate"):
            names = _translation(file, command)
        elif command.block == "trees" and command.word in ("tree", "utree"):
            if tree:
                raise file.error("a second tree starts here; give one at a time", command.line)
            tree = command
    if not tree or not (name := _TREE_NAME.match(tree.rest)):
        raise file.error("this NEXUS file has no 'TREE name = ...' in a TREES block")
    # Blank lines and blanks before it keep the places that messages name.
    before = "\n" * (tree.line - 1) + re.sub(r"[^\n]", " ", tree.word + name[0])
    nodes = parse_newick(before + tree.rest[name.end() :], file.error)
    names = names or {str(k): x for k, x in enumerate(taxa, 1)} | {x: x for x in taxa}
    inner = set(nodes.parents)
    labels = (x if node in inner else names.get(x, x) for node, x in enumerate(nodes.labels))
    return nodes._replace(labels=tuple(labels))


def _translation(file: InputFile, command: _Command) -> dict[str, str]:
    words = _WORD.findall(command.rest.rstrip().removesuffix(",") + ",")
    keys, names = words[::3], words[1::3]
    if len(words) % 3 or set(words[2::3]) != {","} or len(set(keys)) < len(keys):
        problem = "TRANSLATE needs a new key and a name for each taxon, with commas between taxa"
        raise file.error(problem, command.line)
    return dict(zip(map(unquoted, keys), map(unquoted, names), strict=True))


def _commands(file: InputFile, text: str) -> Iterator[_Command]:
    text = without_comments(re.sub("(?i)#nexus", "", text, count=1), file.error)
    block, line, counted = "", 1, 0
    for found in _COMMAND.finditer(text):
        line += text.count("\n", counted, found.start(1))
        counted, word = found.start(1), found[1].lower()
        if word == "matrix" and not found[3]:
            raise file.error("the matrix does not end in ';'; the file may be cut short", line)
        block = found[2].strip().lower() if word == "begin" else block
        yield _Command(block, word, found[2], line)


def _rows(body: list[Line], sites: int, interleaved: bool, alphabet: Alphabet) -> list[Row]:
    rows: list[Row] = []
    named: dict[str, Row] = {}
    for number, text in body:
        row = rows[-1] if rows and not interleaved and rows[-1].length < sites else None
        if row is None or (row.length and _starts_a_row(text, sites - row.length)):
            name = _NAME.match(text)
            assert name
            row = named.get(unquoted(name[1]))
            if row is None or row.length >= sites:
                row = named[unquoted(name[1])] = Row(unquoted(name[1]), number)
                rows.append(row)
            text = text[name.end() :]
        row.add(number, _CHOICE.sub(lambda x: alphabet.letter_for(x[1]), text))
    return rows


def _starts_a_row(text: str, room: int) -> bool:
    """A line that cannot be the rest of a short row is not taken for it."""
    return len("".join(_CHOICE.sub("N", text).split())) > room


def _spell_out(rows: list[Row], settings: dict[str, str]) -> None:
    """Replaces the file's own symbols for a gap, for missing data and for "as in the first row"."""
    own = {ord(x): "?" for key in ("gap", "missing") for x in settings.get(key, "")[:1]}
    match, first = settings.get("matchchar", "")[:1], ""
    for row in rows:
        column = 0
        for k, (line, letters) in enumerate(row.pieces):
            letters = letters.translate(own)
            if first and match and match in letters:
                above = first[column : column + len(letters)]
                letters = "".join(
                    y if x == match else x for x, y in zip(letters, above, strict=True)
                )
            row.pieces[k], column = (line, letters), column + len(letters)
        first = first or row.letters
