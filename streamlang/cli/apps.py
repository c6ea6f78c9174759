"""Commands whose first word is an app, which brings options of its own."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from .parameters import set_option

if TYPE_CHECKING:
    from ..app import App
    from ..executable import Executable


def find_app(name: str) -> "App":
    from ..runtime.plugins import load_plugin

    if name.endswith(".py") or ".py:" in name:
        from .user_program import user_app

        return user_app(name)
    app: App = load_plugin("app", name)
    return app


class ForEachApp(click.Group):
    """`command_for(name, app)` makes the command for one app."""

    def __init__(
        self, name: str, command_for: Callable[[str, "App"], click.Command], **settings: Any
    ) -> None:
        super().__init__(name, subcommand_metavar="APP [INPUT]... [OPTIONS]", **settings)
        self.command_for = command_for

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


def plan_options() -> list[click.Option]:
    """The options that `compile_as` takes."""
    from ..plan.strategies import STRATEGIES

    return [
        click.Option(
            ["--backend"],
            default="native",
            show_default=True,
            help="One from `list`, or a machine file.",
        ),
        click.Option(["--nodes"], type=int, help="How many nodes.  [default: the cores available]"),
        click.Option(
            ["--strategy"], type=click.Choice(STRATEGIES), default="auto", show_default=True
        ),
        pin_option(),
        set_option(),
        scheduler_option(),
    ]


def scheduler_option() -> click.Option:
    summary = "For dask: a scheduler's address or file.  [default: a local cluster]"
    return click.Option(["--scheduler"], metavar="ADDRESS", help=summary)


def pin_option() -> click.Option:
    def parse(
        _context: click.Context, _option: click.Parameter, texts: list[str]
    ) -> dict[str, int]:
        pairs = [text.rpartition("=") for text in texts]
        if not all(name and node.isdecimal() for name, _, node in pairs):
            raise click.BadParameter("write it as KERNEL=NODE, as in --pin smooth=1")
        return {name: int(node) for name, _, node in pairs}

    summary = "Put a kernel on one node. May be repeated."
    return click.Option(
        ["--pin"], multiple=True, callback=parse, metavar="KERNEL=NODE", help=summary
    )


def compile_as(app: "App", options: dict[str, Any]) -> Callable[[Any], "Executable"]:
    """Takes the plan's options out of `options`, and gives `sl.compile` with those."""
    from ..compiler import compiler_for

    keys = "backend", "nodes", "strategy", "pin", "machine", "scheduler"
    settings = {key: options.pop(key) for key in keys}
    return compiler_for(app.programs(options) if settings["pin"] else (), **settings)
