"""A user's own `file.py:program`, as an app."""

import contextlib
import importlib.util
import io
import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from ..app import App, Job
from ..errors import Error, InputError, suggestion
from ..lang.program import Program
from ..report.tables import TABLE_FORMATS, TableWriter, json_value
from ..runtime.columns import Ragged
from .user_inputs import read_argument


def user_app(spec: str) -> App:
    file, _, name = spec.rpartition(":") if ".py:" in spec else (spec, "", "")
    with _as_input_error(file):
        program = _find_program(_import(Path(file)), file, name)
        params = program.signature.parameters.values()
        if not program.tensors:  # so that a mistake in its Python is reported like any other
            program.trace({})
    inputs = [x.name.upper() if x.default is x.empty else f"[{x.name.upper()}]" for x in params]

    def example(_: Path) -> Sequence[str]:
        raise InputError(f"{spec} takes {' '.join(inputs)}: .npy files, .csv files or literals")

    def run(job: Job) -> None:
        pairs = zip(program.params.items(), job.inputs, strict=False)
        given = {name: read_argument(text, name, declared) for (name, declared), text in pairs}
        _write(job.compile(program)(**given), job.format, job.output)

    return App(
        summary=program.__doc__ or f"Runs {program.name}.",
        inputs=inputs,
        formats=(*TABLE_FORMATS, "npy"),
        run=run,
        example=example,
        programs=lambda options: [program],
    )


@contextlib.contextmanager
def _as_input_error(file: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename}:{error.lineno}: {error.msg}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{x.lineno}" for x in frames if Path(x.filename) == Path(file).absolute()]
        raise InputError(f"{file}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"streamlang_user_{path.stem}", path.absolute())
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: No such file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.absolute().parent))  # as when Python runs the file
    with contextlib.redirect_stdout(sys.stderr):  # standard output is for results
        spec.loader.exec_module(module)
    return module


def _find_program(module: ModuleType, file: str, name: str) -> Program:
    programs = {key: value for key, value in vars(module).items() if isinstance(value, Program)}
    if not name and len(programs) == 1:
        (name,) = programs
    if name not in programs:
        problem = f"there is no program '{name}'" if name else "name a program, as in file.py:name"
        listed = ", ".join(programs) or "none (add @sl.program)"
        raise InputError(f"{file}: {problem}; {suggestion(name, programs)}it has {listed}")
    return programs[name]


def _write(outputs: Any, format: str, file: BinaryIO) -> None:
    """Several outputs are tables parted by blank lines, a JSON list of them, or an .npz file."""
    several = isinstance(outputs, tuple)
    streams = [
        x if isinstance(x, Ragged) else np.atleast_1d(x)
        for x in (outputs if several else [outputs])
    ]
    if format == "npy":
        if any(isinstance(x, Ragged) or x.dtype.hasobject for x in streams):
            raise InputError("a .npy file cannot hold ragged records; use --format json")
        buffer = io.BytesIO()
        np.savez(buffer, *outputs) if several else np.save(buffer, outputs)
        file.write(buffer.getvalue())
        return
    opening, between, closing = (b"[", b",", b"]\n") if format == "json" else (b"", b"\n", b"")
    for number, stream in enumerate(streams):
        file.write((between if number else opening) * several)
        columns = dict(_columns(stream, "", as_text=format != "json"))
        with TableWriter(file, format, list(columns)) as table:
            table.write(*columns.values())
    file.write(closing * several)


def _columns(stream: Any, name: str, as_text: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(stream, np.ndarray) and stream.dtype.names:
        for field in stream.dtype.names:
            yield from _columns(stream[field], f"{name}.{field}".lstrip("."), as_text)
    elif isinstance(stream, Ragged) or stream.dtype.hasobject:
        lists = [json_value(_nested_lists(array)) for array in stream]
        yield name or "value", list(map(json.dumps, lists)) if as_text else lists
    else:
        yield name or "value", stream


def _nested_lists(value: Any) -> Any:
    listed = value.tolist() if isinstance(value, np.ndarray | Ragged) else value
    return list(map(_nested_lists, listed)) if isinstance(listed, list | tuple) else listed
