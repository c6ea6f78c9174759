"""`streamlang compile`."""

from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from .apps import ForEachApp, example_line, files_in_use
from .destinations import open_destinations
from .plan_options import compile_as, plan_options

if TYPE_CHECKING:
    from ..app import App

_KINDS = ("graph", "plan", "ir", "notes", "llvm", "asm", "ptx", "schedule")
_OUTPUT = "Write here. For a graph, a name that ends in .svg or .png gets a picture, not DOT."


def _picture(plan: dict[str, Any], name: str) -> bytes:
    from ..pictures.graph_picture import to_png, to_svg

    return to_png(plan) if name.endswith(".png") else to_svg(plan).encode()


def _command_for(name: str, app: "App") -> click.Command:
    def callback(*, emit: str, output: str, **options: Any) -> None:
        is_picture = output.lower().endswith((".svg", ".png"))
        if is_picture and emit != "graph":
            raise InputError(f"{output}: only --emit graph makes a picture, and {emit} is text")
        with open_destinations({"output": output}, files_in_use(name, app, options)) as files:
            executables = list(map(compile_as(app, options), app.programs(options)))
            if is_picture:
                files["output"].write(_picture(executables[0].plan.describe(), output.lower()))
            else:
                files["output"].write("\n".join(x.emit(emit) for x in executables).encode())

    params: list[click.Parameter] = [
        *app.options,
        *plan_options(),
        click.Option(
            ["--emit"],
            type=click.Choice(_KINDS),
            default="notes",
            show_default=True,
            help="What to show.",
        ),
        click.Option(["-o", "--output"], default="-", metavar="FILE", help=_OUTPUT),
    ]
    example = example_line("compile", name, app, "--nodes 2 --emit plan")
    return click.Command(name, params=params, callback=callback, help=app.summary, epilog=example)


compile_command = ForEachApp(
    "compile",
    _command_for,
    subcommand_metavar="APP [OPTIONS]",
    help="""Shows what an app compiles to.

    \b
    Example: streamlang compile route --emit asm -o route.s
    """,
)
