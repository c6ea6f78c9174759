"""`streamlang compare`."""

import contextlib
import io
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from . import apps
from .destinations import open_destinations, plot_format
from .plan_options import pin_option, scheduler_option, set_option
from .progress import ProgressBar

if TYPE_CHECKING:
    from ..app import App
    from ..comparison.compare import Comparison
    from ..comparison.sweep import Configuration, Progress
    from ..report.run import Report

_FILES = {
    "json": "Write each row's report here.",
    "csv": "Write the table here.",
    "plot": "Draw the speedups in this .png, .svg or .pdf file.",
    "html": "Write a page with the table, charts, graphs and timelines here.",
    "trace": "Write the timelines here, for Perfetto.",
}


class _Listed(click.Option):
    """Takes values parted by commas, and may be repeated. Gives None if it is absent."""

    def __init__(self, flag: str, metavar: str, help: str, kind: "click.ParamType[Any]") -> None:
        def split(context: click.Context, _: click.Parameter, given: Sequence[str]) -> Any:
            words = [word.strip() for each in given for word in each.split(",")]
            return [kind.convert(word, self, context) for word in words] or None

        super().__init__([flag], metavar=metavar, help=help, multiple=True, callback=split)


def _command_for(name: str, app: "App") -> click.Command:
    # The app's results are not kept, so `--plot` and the like are the comparison's.
    hidden: list[click.Parameter] = [x for x in app.options if x.name in _FILES]
    defaults = click.Command(name, params=hidden).make_context(name, []).params

    def callback(**given: Any) -> None:
        given |= defaults
        files = {kind: given.pop(f"{kind}_file") for kind in _FILES}
        _compare(name, app, {kind: x for kind, x in files.items() if x is not None}, **given)

    params = [
        click.Argument(["inputs"], nargs=-1, metavar=" ".join(app.inputs)),
        *(option for option in app.options if option not in hidden),
        _Listed(
            "--backend",
            "B,B",
            "From `streamlang list`, or machine files.  [default: native]",
            click.STRING,
        ),
        _Listed(
            "--nodes", "N,N", "Node counts.  [default: 1, 2, 4, ... up to the cores]", click.INT
        ),
        _Listed(
            "--strategy",
            "S,S",
            "Strategies.  [default: parallel,pipelined,dynamic,hybrid,auto]",
            click.STRING,
        ),
        pin_option(),
        set_option(sweeps=True),
        scheduler_option(),
        *(
            click.Option([f"--{kind}", f"{kind}_file"], metavar="FILE", help=help)
            for kind, help in _FILES.items()
        ),
    ]
    example = apps.example_line("compare", name, app, "--nodes 1,2 --strategy parallel,dynamic")
    return apps.AppCommand(name, params=params, callback=callback, help=app.summary, epilog=example)


compare = apps.ForEachApp(
    "compare",
    _command_for,
    subcommand_metavar="APP [INPUT]... [OPTIONS]",
    help="""Times an app on several backends, node counts and strategies.

    \b
    Example: streamlang compare route --nodes 1,2 --html page.html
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
    pin: Mapping[str, Sequence[int]],
    machine: Mapping[str, Any],
    scheduler: str | None,
    **options: Any,
) -> None:
    from ..comparison.compare import Comparison
    from ..comparison.sweep import configurations
    from ..comparison.terminal import encodable

    groups = configurations(backend or "native", nodes, strategy, pin or None, machine, scheduler)
    with contextlib.ExitStack() as stack:
        inputs = stack.enter_context(apps.inputs_or_example(name, app, inputs))
        sources = [*inputs, *apps.files_in_use(name, app, {**options, "backend": backend})]
        opened = stack.enter_context(open_destinations(files, sources))
        with contextlib.closing(ProgressBar("compare")) as bar:
            comparison = Comparison(name, _rows(name, app, inputs, options, groups, bar.update))
        for kind, file in opened.items():
            file.write(_rendered(comparison, kind, files[kind]))
    stream = sys.stderr if "-" in files.values() else sys.stdout
    print(encodable(str(comparison), stream.encoding), file=stream)


def _rows(
    name: str,
    app: "App",
    inputs: Sequence[str],
    options: Mapping[str, Any],
    groups: Sequence[Sequence["Configuration"]],
    progress: "Progress",
) -> list["Report"]:
    if not apps.is_user_program(name):
        from .app_sweep import sweep_app

        return sweep_app(app, inputs, options, groups, progress)

    from ..comparison.compare import sweep_program
    from .user_inputs import naming_files, read_argument

    # A user's program is called directly, so that a disagreement can name its record.
    (program,) = app.programs(options)
    pairs = zip(program.params.items(), inputs, strict=False)
    args = {param: read_argument(text, param, declared) for (param, declared), text in pairs}
    with naming_files(program.params, inputs):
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
