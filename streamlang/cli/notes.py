"""Warnings that do not stop a command."""

import click


def note(text: str) -> None:
    click.echo(f"streamlang: {text}", err=True)
