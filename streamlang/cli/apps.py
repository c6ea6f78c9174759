"""Commands whose first word is an app, which brings options of its own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..app import App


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
    return [click.Option(["--backend"], default="native", show_default=True, help="See `list`.")]
