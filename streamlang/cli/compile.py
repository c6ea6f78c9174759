"""`streamlang compile`."""

from typing import TYPE_CHECKING, Any

import click

from .apps import ForEachApp, plan_options
from .output import open_output

if TYPE_CHECKING:
    from ..app import App

_KINDS = ("ir", "notes", "llvm", "asm")


def _command_for(name: str, app: "App") -> click.Command:
    def callback(*, backend: str, emit: str, output: str, **options: Any) -> None:
        from ..compiler import compile

        texts = [compile(program, backend).emit(emit) for program in app.programs(options)]
        with open_output(output) as file:
            file.write("\n".join(texts).encode())

    params: list[click.Parameter] = [
        *app.options,
        *plan_options(),
        click.Option(["--emit"], type=click.Choice(_KINDS), default="notes", show_default=True),
        click.Option(["-o", "--output"], default="-", metavar="FILE"),
    ]
    return click.Command(name, params=params, callback=callback, help=app.summary)


compile_command = ForEachApp(
    "compile",
    _command_for,
    help="""Shows what an app compiles to.

    Example: streamlang compile mine.py:distances --emit notes
    """,
)
