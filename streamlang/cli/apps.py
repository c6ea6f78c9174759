"""Commands whose first word is an app, which brings options of its own."""

import contextlib
import os
import re
import shlex
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from .notes import note

if TYPE_CHECKING:
    from ..app import App


def is_user_program(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def find_app(name: str) -> "App":
    from ..runtime.plugins import load_plugin

    if is_user_program(name):
        from .user_program import user_app

        return user_app(name)
    app: App = load_plugin("app", name)
    return app


class ForEachApp(click.Group):
    """`command_for(name, app)` makes the command for one app."""

    def __init__(
        self, name: str, command_for: Callable[[str, "App"], click.Command], **settings: Any
    ) -> None:
        super().__init__(name, options_metavar="", **settings)
        self.command_for = command_for

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(context, args)
        except click.NoSuchOption as error:
            order = f"streamlang {self.name} APP {error.option_name} ..."
            raise InputError(f"name the app before any option, as in: {order}") from None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """By name alone, since importing every app for its summary is slow."""
        formatter.write_paragraph()
        formatter.write_text(
            f"APP is {', '.join(self.list_commands(context))}, or FILE.py:PROGRAM for a program of "
            f"your own. For its options: streamlang {self.name} APP --help"
        )

    def list_commands(self, context: click.Context) -> list[str]:
        from ..runtime.plugins import plugins

        return list(plugins("app"))

    def get_command(self, context: click.Context, name: str) -> click.Command:
        return self.command_for(name, find_app(name))


class AppCommand(click.Command):
    """A command whose inputs may be negative numbers."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        # No real argument holds a NUL. One in front keeps click from reading -3 as an option.
        takes_value = {
            name for x in self.params if not getattr(x, "is_flag", True) for name in x.opts
        }
        marked = [
            f"\0{arg}" if re.match(r"-[\d.]", arg) and before not in takes_value else arg
            for before, arg in zip(["", *args], args, strict=False)
        ]
        rest = super().parse_args(context, marked)
        context.params["inputs"] = [text.lstrip("\0") for text in context.params["inputs"]]
        return rest


@contextlib.contextmanager
def inputs_or_example(name: str, app: "App", inputs: Sequence[str]) -> Iterator[Sequence[str]]:
    if inputs.count("-") > 1:
        raise InputError("only one input can be standard input")
    if inputs:
        if not sum(not x.startswith("[") for x in app.inputs) <= len(inputs) <= len(app.inputs):
            raise InputError(f"{name} takes {' '.join(app.inputs)}, but was given {len(inputs)}")
        yield inputs
    else:
        with tempfile.TemporaryDirectory() as folder:
            example = app.example(Path(folder))
            if example and _is_input_redirected():
                note("this is the built-in example; to read standard input, give - as a file")
            yield example


def _is_input_redirected() -> bool:
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except (AttributeError, OSError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def files_in_use(name: str, app: "App", options: Mapping[str, Any]) -> list[str]:
    """What no output may replace besides the inputs: the program, and files that options name."""
    named = [options.get(x.name or "") for x in app.options if x.metavar == "FILE"]
    programs = [name.rpartition(":")[0] or name] * is_user_program(name)
    backends = options.get("backend") or ()
    machines = filter(os.path.isfile, [backends] if isinstance(backends, str) else backends)
    return [*filter(None, named), *programs, *machines]


def example_line(command: str, name: str, app: "App", options: str) -> str:
    """For the end of an app's help. Only a bundled app can do without inputs."""
    needs_inputs = is_user_program(name) and command != "compile"
    inputs = [x for x in app.inputs if needs_inputs and not x.startswith("[")]
    return " ".join(["\b\nExample: streamlang", command, shlex.quote(name), *inputs, options])
