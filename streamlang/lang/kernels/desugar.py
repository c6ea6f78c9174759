"""Rewrites `match`, a loop's `else`, and `:=` after `and`, as plainer statements.

The variables that this adds have names that no Python name can clash with.
"""

import ast
from copy import deepcopy
from typing import TypeVar

from ...errors import CompileError
from ..definitions.source import Source

N = TypeVar("N", bound=ast.AST)


def desugar(source: Source) -> list[ast.stmt]:
    """The body of the function. The source's own tree is left as it is."""
    if not any(map(_is_sugar, ast.walk(source.tree))):
        return source.tree.body
    rewritten: ast.FunctionDef = _Desugarer(source).visit(deepcopy(source.tree))
    return rewritten.body


def _is_sugar(node: ast.AST) -> bool:
    has_else = isinstance(node, ast.For | ast.While) and bool(node.orelse)
    return has_else or isinstance(node, ast.Match | ast.NamedExpr)


def _at(model: ast.AST, node: N) -> N:
    return ast.fix_missing_locations(ast.copy_location(node, model))


def _assign(model: ast.AST, name: str, value: ast.expr) -> ast.stmt:
    return _at(model, ast.Assign([ast.Name(name, ast.Store())], value))


def _assigning_terms(test: ast.expr) -> list[ast.expr]:
    """The terms of an `and`, if one after the first assigns a variable."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        if any(isinstance(x, ast.NamedExpr) for term in test.values[1:] for x in ast.walk(term)):
            return test.values
    return []


def _assigns_subject(node: ast.Match) -> bool:
    """Whether a case that fails may have changed a variable that later cases would look at."""
    tests = [x for case in node.cases if case.guard for x in (case.pattern, case.guard)]
    inside = [inner for test in tests for inner in ast.walk(test)]
    names = {x.name for x in inside if isinstance(x, ast.MatchAs)}
    names |= {x.target.id for x in inside if isinstance(x, ast.NamedExpr)}
    return any(isinstance(x, ast.Name) and x.id in names for x in ast.walk(node.subject))


def _flag_breaks(body: list[ast.stmt], flag: str) -> bool:
    """Sets `flag` before each `break` of the loop with this body. Gives whether there is one."""
    found = False
    for position, node in reversed(list(enumerate(body))):
        if isinstance(node, ast.Break):
            body.insert(position, _assign(node, flag, ast.Constant(True)))
            found = True
        elif isinstance(node, ast.If):
            found |= _flag_breaks(node.body, flag) | _flag_breaks(node.orelse, flag)
    return found


class _Desugarer(ast.NodeTransformer):
    def __init__(self, source: Source) -> None:
        self.source = source

    def visit_If(self, node: ast.If) -> ast.stmt:
        self.generic_visit(node)
        if not node.orelse and (terms := _assigning_terms(node.test)):
            for term in reversed(terms[1:]):
                node.body = [_at(node, ast.If(term, node.body, []))]
            node.test = terms[0]
        return node

    def visit_For(self, node: ast.For | ast.While) -> list[ast.stmt]:
        self.generic_visit(node)
        after, node.orelse = node.orelse, []
        flag = f"<broke {node.lineno}>"
        if not after or not _flag_breaks(node.body, flag):
            return [node, *after]
        unless_broken = _at(node, ast.If(ast.Name(flag, ast.Load()), [], after))
        return [_assign(node, flag, ast.Constant(False)), node, unless_broken]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        statements = self.visit_For(node)
        if terms := _assigning_terms(node.test):
            node.body[:0] = [_at(term, ast.If(term, [], [ast.Break()])) for term in terms]
            node.test = _at(node.test, ast.Constant(True))
        return statements

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        self.generic_visit(node)
        subject, first = node.subject, []
        if not isinstance(subject, ast.Name | ast.Attribute) or _assigns_subject(node):
            name = f"<subject {node.lineno}>"
            subject, first = ast.Name(name, ast.Load()), [_assign(subject, name, subject)]
        rest: list[ast.stmt] = []
        for case in reversed(node.cases):
            pattern = case.pattern
            if isinstance(pattern, ast.MatchAs) and pattern.name and not pattern.pattern:
                guarded = ast.If(case.guard or ast.Constant(True), case.body, rest)
                rest = [_assign(pattern, pattern.name, subject), _at(pattern, guarded)]
            else:
                tests = [self._test(pattern, subject), case.guard or ast.Constant(True)]
                test = ast.BoolOp(ast.And(), tests) if case.guard else tests[0]
                rest = [_at(pattern, ast.If(test, case.body, rest))]
        return [*first, *rest]

    def _test(self, pattern: ast.pattern, subject: ast.expr) -> ast.expr:
        def equal(left: ast.expr, right: ast.expr) -> ast.expr:
            return _at(pattern, ast.Compare(left, [ast.Eq()], [right]))

        match pattern:
            case ast.MatchAs(None, None):
                return ast.Constant(True)
            case ast.MatchValue(value):
                return equal(subject, value)
            case ast.MatchSingleton(None):
                return ast.Compare(subject, [ast.Is()], [ast.Constant(None)])
            case ast.MatchSingleton(truth):
                return equal(subject, ast.Constant(truth))
            case ast.MatchOr(options):
                return ast.BoolOp(ast.Or(), [self._test(option, subject) for option in options])
            case ast.MatchSequence(items):
                length = ast.Call(ast.Constant(len), [subject], [])  # type: ignore[arg-type]
                tests = [
                    self._test(item, ast.Subscript(subject, ast.Constant(k), ast.Load()))
                    for k, item in enumerate(items)
                ]
                return ast.BoolOp(ast.And(), [equal(length, ast.Constant(len(items))), *tests])
        fix = "match constants, `|` and sequences of them, `_`, or a name alone"
        raise CompileError("kernels have no such pattern", fix, self.source.position(pattern))
