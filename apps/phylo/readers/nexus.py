"""Reads the matrix or the tree of a NEXUS file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamlang.app import InputFile

from ..letters import ALPHABETS
from .names import Taxa, meaning, name_of, told_apart
from .newick import Nodes, parse_newick
from .nexus_matrix import Matrix
from .rows import Row, require_shape
from .text import QUOTED, lines_of, shown, unquoted, without_comments

_COMMAND = re.compile(rf"\s*+([^\s;]*+)((?:(?<=[\s=(,*]){QUOTED}|[^;])*+)(;?)")
_SETTING = re.compile(rf'(\w++)(?:\s*+=\s*+("[^"]*"|{QUOTED}|\S+))?')
_WORD = re.compile(rf"{QUOTED}|,|[^\s,]+")
_TREE_NAME = re.compile(rf"(?:{QUOTED}|[^=])*+=")
_TYPES = {"dna": "dna", "rna": "dna", "nucleotide": "dna", "protein": "protein"}


class _Command(NamedTuple):
    block: str
    word: str
    rest: str
    line: int


def read_matrix(file: InputFile, text: str) -> tuple[list[Row], str | None]:
    """The rows, and the type of data if the file declares it."""
    return _matrix(file, list(_commands(file, text)))


def _matrix(file: InputFile, commands: list[_Command]) -> tuple[list[Row], str | None]:
    settings: dict[str, str] = {}
    lines: dict[str, int] = {}
    matrix = None
    for command in commands:
        block = command.block
        is_setting = command.word in ("dimensions", "format") and not matrix
        if block in ("taxa", "data", "characters") and is_setting:
            for key, value in _SETTING.findall(command.rest):
                settings[key.lower()], lines[key.lower()] = unquoted(value).strip('"'), command.line
        elif _is_matrix(command):
            if matrix:
                raise file.error("a second matrix starts here; give one at a time", command.line)
            matrix = command
    if not matrix:
        raise file.error("this NEXUS file has no matrix in a DATA or CHARACTERS block")
    for key in ("transpose", "tokens", "equate"):
        if settings.get(key, "no").lower() != "no":
            raise file.error(f"the format option {key.upper()} is not supported", lines[key])
    if (labels := settings.get("labels", "").lower()) not in ("", "yes", "left", "no"):
        raise file.error(
            f"the format option LABELS={labels[:20]} is not supported", lines["labels"]
        )
    for key in ("ntax", "nchar"):
        if not re.fullmatch("[0-9]{1,12}", settings.get(key, "")):
            raise file.error(f"the matrix needs DIMENSIONS {key.upper()}=number", matrix.line)
    type = _TYPES.get(declared := settings.get("datatype", "").lower())
    if declared and not type:
        problem = f"the data type is {shown(declared)}, but only DNA or protein alone can be read"
        raise file.error(problem, lines["datatype"])

    shape = int(settings["ntax"]), int(settings["nchar"])
    interleaved = settings.get("interleave", "no").lower() != "no"
    body = Matrix(lines_of(matrix.rest, matrix.line), *shape, ALPHABETS[type or "dna"], interleaved)
    lists = _taxon_lists(commands[: commands.index(matrix)])
    if labels == "no" or "nolabels" in settings:
        names = _only(file, lists, matrix.line).names
        if names and len(names) != shape[0]:
            problem = (
                f"the matrix has no labels and {shape[0]} taxa, but TAXLABELS has {len(names)}"
            )
            raise file.error(problem, matrix.line)
        rows = body.unlabelled_rows(names)
    else:
        rows = body.labelled_rows()
        for row, name in zip(rows, told_apart([row.name for row in rows]), strict=True):
            row.name = _by_number(file, lists, name, matrix.line)
    require_shape(file, rows, *shape, lines["nchar"])
    _refuse_twins(file, rows)
    _spell_out(rows, settings)
    return rows, type


def read_tree(file: InputFile, text: str) -> Nodes:
    """A tip is a key of a TRANSLATE table, or else the name or the number of a taxon."""
    commands = list(_commands(file, text))
    tree, keys = None, dict[str, str]()
    for command in commands:
        if (command.block, command.word) == ("trees", "translate") and not tree:
            keys = _translation(file, command)
        elif command.block == "trees" and command.word in ("tree", "utree"):
            if tree:
                raise file.error("a second tree starts here; give one at a time", command.line)
            tree = command
    if not tree or not (name := _TREE_NAME.match(tree.rest)):
        raise file.error("this NEXUS file has no 'TREE name = ...' in a TREES block")
    # Blank lines and blanks before it keep the places that messages name.
    before = "\n" * (tree.line - 1) + re.sub(r"[^\n]", " ", tree.word + name[0])
    nodes = parse_newick(before + tree.rest[name.end() :], file.error)
    labels, inner, table = list(nodes.labels), set(nodes.parents), Taxa(keys)
    tips = [node for node in range(len(labels)) if node not in inner]
    for node in tips:
        labels[node] = keys.get(table.named(labels[node]) or "", labels[node])
    if numbers := [node for node in tips if labels[node].isdigit()]:
        lists = _taxon_lists(commands)
        if not lists and any(map(_is_matrix, commands)):
            lists = [Taxa(row.name for row in _matrix(file, commands)[0])]
        for node in numbers:
            labels[node] = _by_number(file, lists, labels[node], tree.line)
    return nodes._replace(labels=tuple(told_apart(labels)))


def _is_matrix(command: _Command) -> bool:
    return command.block in ("data", "characters") and command.word == "matrix"


def _taxon_lists(commands: list[_Command]) -> list[Taxa]:
    """Those of the TAXLABELS commands that differ."""
    words = (_WORD.findall(x.rest) for x in commands if x.word == "taxlabels")
    lists = (tuple(told_apart([name_of(x) for x in own if x != ","])) for own in words)
    return list(map(Taxa, dict.fromkeys(lists)))


def _only(file: InputFile, lists: list[Taxa], line: int) -> Taxa:
    if len(lists) > 1:
        raise file.error("taxa go by their order here, but there are several TAXLABELS", line)
    return lists[0] if lists else Taxa([])


def _by_number(file: InputFile, lists: list[Taxa], word: str, line: int) -> str:
    """The name of the taxon with this number. Any other word stays, as does a number for a name."""
    if not word.isdigit() or any(x.named(word) for x in lists):
        return word
    return _only(file, lists, line).numbered(word) or word


def _refuse_twins(file: InputFile, rows: list[Row]) -> None:
    seen: dict[str, Row] = {}
    for row in rows:
        if (first := seen.setdefault(meaning(row.name), row)).name != row.name:
            problem = f"{row} is also on line {first.line}; outside quotes, '_' stands for a blank"
            raise file.error(problem, row.line)


def _translation(file: InputFile, command: _Command) -> dict[str, str]:
    words = _WORD.findall(command.rest.rstrip().removesuffix(",") + ",")
    keys, names = words[::3], words[1::3]
    if len(words) % 3 or set(words[2::3]) != {","} or len(set(keys)) < len(keys):
        problem = "TRANSLATE needs a new key and a name for each taxon, with commas between taxa"
        raise file.error(problem, command.line)
    return dict(zip(map(name_of, keys), map(name_of, names), strict=True))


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


def _spell_out(rows: list[Row], settings: dict[str, str]) -> None:
    """Replaces the file's own symbols for a gap, for missing data and for "as in the first row"."""
    symbols = "".join(settings.get(key, "")[:1] for key in ("gap", "missing"))
    own = dict.fromkeys(
        map(ord, symbols + symbols.swapcase() * ("respectcase" not in settings)), "?"
    )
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
