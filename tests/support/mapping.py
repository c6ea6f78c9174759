"""Makes a program out of one kernel, so that a test need write only the kernel."""

import textwrap

from sources import define

import streamlang as sl


def program_of(text, **options):
    """Maps `k` over a stream for its first parameter. The others are fixed, in order."""
    return _mapped(kernel_of(text, **options))


def kernel_of(text, **options):
    """Every `def` at the margin becomes a kernel; `k` is given the options, and returned."""
    lines = textwrap.dedent(text).strip("\n").splitlines()
    marked = []
    for line in lines:
        if line.startswith("def ") and not (marked and marked[-1].startswith("@")):
            marked.append(f"@sl.kernel(**{options if line.startswith('def k(') else {}})")
        marked.append(line)
    return define("\n".join(marked) + "\n").k


def _mapped(kernel):
    first, *fixed = kernel.source.tree.args.args
    types = {arg.arg: kernel.source.evaluate(arg.annotation) for arg in (first, *fixed)}
    names = [arg.arg for arg in fixed]
    scope = {"sl": sl, "k": kernel, "types": types}
    params = [f"{first.arg}: sl.Stream[types['{first.arg}']]"]
    params += [f"{name}: types['{name}']" for name in names]
    passed = "".join(f", {name}={name}" for name in names)
    exec(f"def program({', '.join(params)}): return {first.arg}.map(k{passed})", scope)
    return sl.program(scope["program"])
