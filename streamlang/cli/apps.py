"""Commands whose first word is an app, which brings options of its own."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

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


def plan_options() -> list[click.Option]:
    """The options that `compile_as` takes."""
    from ..plan.strategies import STRATEGIES

    return [
        click.Option(["--backend"], default="native", show_default=True, help="See `list`."),
        click.Option(["--nodes"], type=int, help="How many nodes.  [default: the cores available]"),
        click.Option(
            ["--strategy"], type=click.Choice(STRATEGIES), default="auto", show_default=True
        ),
        pin_option(),
    ]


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


def compile_as(options: dict[str, Any]) -> Callable[[Any], "Executable"]:
    """Takes the plan's options out of `options`, and gives `sl.compile` with those."""
    from ..compiler import compile

    return partial(
        compile, **{key: options.pop(key) for key in ("backend", "nodes", "strategy", "pin")}
    )
