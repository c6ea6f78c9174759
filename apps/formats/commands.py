"""What the definitions of the apps' commands have in common."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import click


def option(names: str, help: str, **settings: Any) -> click.Option:
    return click.Option(names.split(), help=help, show_default=True, **settings)


def deferred(module: str, function: str, package: str | None) -> Callable[..., Any]:
    """A function of a module that is imported only if it is called."""
    return lambda *args: getattr(import_module(module, package), function)(*args)
