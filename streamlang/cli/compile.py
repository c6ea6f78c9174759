"""`streamlang compile`."""

from typing import TYPE_CHECKING, Any

import click

from ..report.output import open_output
from .apps import ForEachApp, compile_as, plan_options

if TYPE_CHECKING:
    from ..app import App

_KINDS = ("graph", "plan", "ir", "notes", "llvm", "asm", "ptx", "schedule")
_OUTPUT = "Write here. For a graph, a name that ends in .svg or .png gets a picture, not DOT."


def _picture(plan: dict[str, Any], name: str) -> bytes:
    from ..pictures.graph_picture import to_png, to_svg

    return to_png(plan) if name.endswith(".png") else to_svg(plan).encode()


def _command_for(name: str, app: "App") -> click.Command:
    def callback(*, emit: str, output: str, **options: Any) -> None:
        executables = list(map(compile_as(app, options), app.programs(options)))
        with open_output(output) as file:
            if emit == "graph" and output.lower().endswith((".svg", ".png")):
                file.write(_picture(executables[0].plan.describe(), output.lower()))
            else:
                file.write("\n".join(each.emit(emit) for each in executables).encode())

    params: list[click.Parameter] = [
        *app.options,
        *plan_options(),
        click.Option(["--emit"], type=click.Choice(_KINDS), default="notes", show_default=True),
        click.Option(["-o", "--output"], default="-", metavar="FILE", help=_OUTPUT),
    ]
    return click.Command(name, params=params, callback=callback, help=app.summary)


compile_command = ForEachApp(
    "compile",
    _command_for,
    help="""Shows what an app compiles to.

    Example: streamlang compile mine.py:distances --emit notes
    """,
)
