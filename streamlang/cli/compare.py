"""`streamlang compare`."""

import contextlib
import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..report.output import open_output
from .apps import AppCommand, ForEachApp, pin_option, scheduler_option
from .parameters import set_option
from .progress import ProgressBar
from .run import inputs_or_example

if TYPE_CHECKING:
    from ..app import App
    from ..report.comparison import Comparison
    from ..report.sweep import Configuration, Progress
    from ..runtime.reports import Report

_FILES = {
    "json": "Write each row's report here.",
    "csv": "Write the table here.",
    "plot": "Draw the speedups in this .png, .svg or .pdf file.",
    "html": "Write a page with the table, charts, graphs and timelines here.",
    "trace": "Write the timelines here, for Perfetto.",
}
_PLOT_FORMATS = ("png", "svg", "pdf")


class _Listed(click.Option):
    """Takes values parted by commas, and may be repeated. Gives None if it is absent."""

    def __init__(self, flag: str, metavar: str, help: str, kind: "click.ParamType[Any]") -> None:
        def split(context: click.Context, _: click.Parameter, given: Sequence[str]) -> Any:
            words = [word.strip() for each in given for word in each.split(",")]
            return [kind.convert(word, self, context) for word in words] or None

        super().__init__([flag], metavar=metavar, help=help, multiple=True, callback=split)


def _command_for(name: str, app: "App") -> click.Command:
    def callback(**given: Any) -> None:
        files = {kind: given.pop(f"{kind}_file") for kind in _FILES}
        _compare(name, app, {kind: x for kind, x in files.items() if x is not None}, **given)

    params = [
        click.Argument(["inputs"], nargs=-1, metavar=" ".join(app.inputs)),
        *app.options,
        _Listed(
            "--backend", "B,B", "From `list`, or machine files.  [default: native]", click.STRING
        ),
        _Listed("--nodes", "N,N", "[default: 1, 2, 4, ... up to the cores available]", click.INT),
        _Listed(
            "--strategy", "S,S", "[default: parallel,pipelined,dynamic,hybrid,auto]", click.STRING
        ),
        pin_option(),
        set_option(sweeps=True),
        scheduler_option(),
        *(
            click.Option([f"--{kind}", f"{kind}_file"], metavar="FILE", help=help)
            for kind, help in _FILES.items()
        ),
    ]
    return AppCommand(name, params=params, callback=callback, help=app.summary)


compare = ForEachApp(
    "compare",
    _command_for,
    help="""Times an app on several backends, node counts and strategies.

    Example: streamlang compare align --nodes 1,2,4 --strategy parallel,dynamic --html page.html
    """,
)


def _compare(
    name: str,
    app: "App",
    files: Mapping[str, str],
    *,
    inputs: Sequence[str],
    backend: Sequence[str] | None,
    nodes: Sequence[int] | None,
    strategy: Sequence[str] | None,
    pin: Mapping[str, int],
    machine: Mapping[str, Any],
    scheduler: str | None,
    **options: Any,
) -> None:
    from ..report.comparison import Comparison
    from ..report.sweep import configurations
    from ..report.terminal import encodable

    groups = configurations(backend or "native", nodes, strategy, pin or None, machine, scheduler)
    check_files(files)
    with contextlib.ExitStack() as stack:
        inputs = stack.enter_context(inputs_or_example(name, app, inputs))
        sources = [*inputs, name.rpartition(":")[0] or name]
        opened = {kind: stack.enter_context(open_output(x, sources)) for kind, x in files.items()}
        with contextlib.closing(ProgressBar("compare")) as bar:
            comparison = Comparison(name, _rows(name, app, inputs, options, groups, bar.update))
        for kind, file in opened.items():
            file.write(_rendered(comparison, kind, files[kind]))
            file.flush()  # a full disk is then met before any file takes its place
    stream = sys.stderr if "-" in files.values() else sys.stdout
    print(encodable(str(comparison), stream.encoding), file=stream)


def check_files(files: Mapping[str, str]) -> None:
    from ..pictures.drawing import require_matplotlib

    kinds_by_place: dict[str, str] = {}
    for kind, name in files.items():
        if not name or name.endswith(os.sep):
            raise InputError(f"--{kind} needs the name of a file, not '{name}'")
        other = kinds_by_place.setdefault(name if name == "-" else os.path.realpath(name), kind)
        if other != kind:
            raise InputError(f"--{other} and --{kind} cannot both write to {name}")
    if "plot" in files:
        if plot_format(files["plot"]) not in _PLOT_FORMATS:
            raise InputError(f"{files['plot']}: a plot's name must end in .png, .svg or .pdf")
        require_matplotlib()


def plot_format(name: str) -> str:
    return "png" if name == "-" else Path(name).suffix[1:].lower()


def _rows(
    name: str,
    app: "App",
    inputs: Sequence[str],
    options: Mapping[str, Any],
    groups: Sequence[Sequence["Configuration"]],
    progress: "Progress",
) -> list["Report"]:
    if not (name.endswith(".py") or ".py:" in name):
        from .app_sweep import sweep_app

        return sweep_app(app, inputs, options, groups, progress)

    from ..report.comparison import sweep_program
    from .user_inputs import read_argument

    # A user's program is called directly, so that a disagreement can name its record.
    (program,) = app.programs(options)
    pairs = zip(program.params.items(), inputs, strict=False)
    args = {param: read_argument(text, param, declared) for (param, declared), text in pairs}
    return sweep_program(program, args, groups, progress)


def _rendered(comparison: "Comparison", kind: str, name: str) -> bytes:
    from ..pictures.drawing import tolerating_missing_glyphs

    if kind != "plot":
        text: str = getattr(comparison, f"to_{kind}")()
        return text.encode()
    picture = io.BytesIO()
    with tolerating_missing_glyphs():
        comparison.plot().savefig(picture, format=plot_format(name))
    return picture.getvalue()
