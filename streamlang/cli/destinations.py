"""The files that a command is told to write, which are checked before any work is done."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError
from ..files.output import open_output
from .standard_streams import require_open

_PLOT_FORMATS = ("png", "svg", "pdf")


@contextlib.contextmanager
def open_destinations(
    names: Mapping[str, str | None], inputs: Sequence[str] = ()
) -> Iterator[dict[str, BinaryIO]]:
    """Takes and gives them by option, as `json` for `--json`. Those that are None are left out."""
    given = {option: name for option, name in names.items() if name is not None}
    _check(given, inputs)
    with contextlib.ExitStack() as stack:
        files = {option: stack.enter_context(open_output(x, inputs)) for option, x in given.items()}
        yield files
        for file in files.values():
            file.flush()  # a full disk is then met before any file takes its place


def plot_format(name: str) -> str:
    return "png" if name == "-" else Path(name).suffix[1:].lower()


def _check(names: Mapping[str, str], inputs: Sequence[str]) -> None:
    unmade = {os.path.realpath(x) for x in inputs if x != "-" and not os.path.exists(x)}
    options_by_place: dict[str, str] = {}
    for option, name in names.items():
        if not name or name.endswith(os.sep):
            raise InputError(f"--{option} needs the name of a file, not '{name}'")
        require_open(name)
        if name != "-" and os.path.realpath(name) in unmade:
            raise InputError(f"{name}: --{option} needs a file of its own")
        other = options_by_place.setdefault(name if name == "-" else os.path.realpath(name), option)
        # A report may follow the results down a pipe, or into a device.
        is_stream = name == "-" or (os.path.exists(name) and not os.path.isfile(name))
        if other != option and not (is_stream and option == "report"):
            raise InputError(f"--{other} and --{option} cannot both write to {name}")
    if "plot" in names:
        from ..pictures.drawing import require_matplotlib

        if plot_format(names["plot"]) not in _PLOT_FORMATS:
            raise InputError(f"{names['plot']}: a plot's name must end in .png, .svg or .pdf")
        require_matplotlib()
