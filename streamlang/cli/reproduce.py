"""`streamlang reproduce`."""

import contextlib
import json
import sys
from collections.abc import Mapping
from typing import Any

import click

from ..report.output import open_output
from .compare import check_files, plot_format
from .parameters import set_option
from .progress import ProgressBar

_FORMAT_VERSION = 1


@click.command(params=[set_option()])
@click.argument("name")
@click.option("--json", "json_file", metavar="FILE", help="Also write the simulated values here.")
@click.option("--plot", metavar="FILE", help="Draw the paper's plots in this .png, .svg or .pdf.")
def reproduce(
    name: str, json_file: str | None, plot: str | None, machine: Mapping[str, Any]
) -> None:
    """Repeats a published study on its simulated machine. `list` names the papers.

    Example: streamlang reproduce imagine --plot speedups.png
    """
    from ..report.paper import lines_of, picture_of
    from ..runtime.plugins import load_plugin

    paper = load_plugin("paper", name)
    files = {kind: x for kind, x in (("json", json_file), ("plot", plot)) if x is not None}
    check_files(files)
    with contextlib.ExitStack() as stack:
        opened = {kind: stack.enter_context(open_output(x)) for kind, x in files.items()}
        with contextlib.closing(ProgressBar(name)) as bar:
            values = paper.simulate(machine, bar.update)
        if "json" in opened:
            document = {"version": _FORMAT_VERSION, **values}
            opened["json"].write(json.dumps(document, indent=2).encode() + b"\n")
        if "plot" in opened:
            opened["plot"].write(picture_of(paper, values, plot_format(files["plot"])))
    stream = sys.stderr if "-" in files.values() else sys.stdout
    print(*lines_of(paper, values), sep="\n", file=stream)
