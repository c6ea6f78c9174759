"""Builds dataclasses from parsed TOML, and says which key is wrong if that fails."""

import dataclasses
from collections.abc import Collection
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from streamlang.errors import suggestion

T = TypeVar("T")
Key = tuple[str, ...]

_DEEPEST, _LONGEST_NAME = 8, 200
_WORDS = {bool: "true or false", str: "text", int: "a whole number", float: "a number"}


class WrongKey(Exception):
    def __init__(self, key: Key, problem: str) -> None:
        self.key, self.problem = key, problem


def require_plain(value: Any, key: Key = (), depth: int = 0) -> None:
    """Refuses what could be neither copied nor quoted in a message."""
    if depth > _DEEPEST:
        raise WrongKey(key, "is nested too deeply")
    if isinstance(value, int) and value.bit_length() > 64:
        raise WrongKey(key, "is too large a number")
    if isinstance(value, list | tuple):
        for item in value:
            require_plain(item, key, depth + 1)
    elif isinstance(value, dict):
        for name, item in value.items():
            if not (isinstance(name, str) and name.isprintable() and len(name) <= _LONGEST_NAME):
                raise WrongKey((*key, repr(name).strip("'")[:40]), "is not allowed as a name")
            require_plain(item, (*key, name), depth + 1)


def check_names(key: Key, table: Collection[str], kind: str, names: Collection[str]) -> None:
    """The keys of `table` must each name something of another table."""
    for name in (name for name in table if name not in names):
        known = f"{suggestion(name, names)}they are {', '.join(names)}"
        raise WrongKey((*key, name), f"is not one of the {kind}: {known}")


def build(kind: type[T], table: Any, key: Key = ()) -> T:
    assert dataclasses.is_dataclass(kind)
    hints = get_type_hints(kind, include_extras=True)
    for name in _table(table, key).keys() - hints.keys():
        known = suggestion(name, hints) + f"the keys here are {', '.join(hints)}"
        raise WrongKey((*key, name), f"is not a parameter: {known}")
    for field in dataclasses.fields(kind):
        is_needed = field.default is field.default_factory is dataclasses.MISSING
        if is_needed and field.name not in table:
            raise WrongKey((*key, field.name), "is missing")
    made: T = kind(**{name: _value(hints[name], x, (*key, name)) for name, x in table.items()})
    return made


def _table(value: Any, key: Key) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise WrongKey(key, f"must be a table, not {value!r:.60}")
    return value


def _value(hint: Any, value: Any, key: Key) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    if origin is Union:  # with None, which stands for a key that is left out
        return _value(args[0], value, key)
    if origin is dict:
        return {name: _value(args[1], x, (*key, name)) for name, x in _table(value, key).items()}
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise WrongKey(key, f"must be a list, not {value!r:.60}")
        return tuple(_value(args[0], item, key) for item in value)
    if origin is Literal:
        if value not in args:
            raise WrongKey(key, f"may be {', '.join(args)}, but not {value!r:.60}")
        return value
    if origin is Annotated:
        value = _value(args[0], value, key)
        if args[0] is not str and not args[1] <= value <= args[2]:
            raise WrongKey(key, f"must be from {args[1]:,} to {args[2]:,}, not {value!r:.60}")
        return value
    if hint not in _WORDS:
        return build(hint, value, key)
    accepted = {int: Integral, float: Real}.get(hint, hint)
    if not isinstance(value, accepted) or isinstance(value, bool) != (hint is bool):
        raise WrongKey(key, f"must be {_WORDS[hint]}, not {value!r:.60}")
    return hint(value)
