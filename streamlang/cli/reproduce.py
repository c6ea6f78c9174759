"""`streamlang reproduce`."""

import contextlib
import json
import sys
from collections.abc import Mapping
from typing import Any

import click

from .destinations import open_destinations, plot_format
from .plan_options import set_option
from .progress import ProgressBar

_FORMAT_VERSION = 1


@click.command(params=[set_option()])
@click.argument("name")
@click.option("--json", "json_file", metavar="FILE", help="Also write the simulated values here.")
@click.option("--plot", metavar="FILE", help="Draw the paper's plots in this .png, .svg or .pdf.")
def reproduce(
    name: str, json_file: str | None, plot: str | None, machine: Mapping[str, Any]
) -> None:
    """Repeats a published study on its simulated machine.

    NAME is a paper from `streamlang list`.

    \b
    Example: streamlang reproduce imagine --plot speedups.png
    """
    from ..report.paper import lines_of, picture_of
    from ..runtime.plugins import load_plugin

    paper = load_plugin("paper", name)
    with open_destinations({"json": json_file, "plot": plot}) as opened:
        with contextlib.closing(ProgressBar(name)) as bar:
            values = paper.simulate(machine, bar.update)
        if "json" in opened:
            document = {"version": _FORMAT_VERSION, **values}
            opened["json"].write(json.dumps(document, indent=2).encode() + b"\n")
        if plot:
            opened["plot"].write(picture_of(paper, values, plot_format(plot)))
    stream = sys.stderr if "-" in (json_file, plot) else sys.stdout
    print(*lines_of(paper, values), sep="\n", file=stream)
