"""`--set NAME=VALUE`, which changes a parameter of a simulated machine."""

import contextlib
from collections.abc import Sequence
from typing import Any

import click

_WORDS = {"true": True, "false": False}


def set_option(sweeps: bool = False) -> click.Option:
    """If it `sweeps`, several values parted by commas give a list."""

    def parse(_: click.Context, _option: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
        found = {}
        for name, equals, text in (text.partition("=") for text in texts):
            if not (name and equals):
                raise click.BadParameter("write it as NAME=VALUE, as in --set clock_mhz=400")
            values = [_value(word.strip()) for word in (text.split(",") if sweeps else [text])]
            found[name.strip()] = values if len(values) > 1 else values[0]
        return found

    metavar = "NAME=VALUE" + ",VALUE" * sweeps
    summary = f"Change{', or sweep,' * sweeps} a parameter of a simulated machine. May be repeated."
    return click.Option(
        ["--set", "machine"], multiple=True, callback=parse, metavar=metavar, help=summary
    )


def _value(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.lower(), text)
