"""Checks of what users pass in Python."""

from numbers import Integral

import streamlang as sl


def require_kind(name: str, value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        raise sl.InputError(f"{name} must be of the class {kinds[0].__name__}, not {value!r:.60}")


def require_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise sl.InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {value!r}"
        )
