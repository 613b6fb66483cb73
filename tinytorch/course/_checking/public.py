"""Lifts a check's functions out of their module as source, so that a handout can run them without it."""

import ast
import builtins
import linecache
import symtable
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .exercise import Exercise, Lesson


class CannotPublish(ValueError):
    """A public check depends on something that students must not, or cannot, be given."""


def source_of(functions: Mapping[str, Callable[..., Any]]) -> str:
    """A module that binds each name to its function, and holds only the statements that they need."""
    needed: dict[tuple[str, int, int], str] = {}
    expressions = [_expression(function, needed) for function in functions.values()]
    # All at once, since the module may have another use for one of the names.
    binding = f"{', '.join(functions)} = {', '.join(expressions)}"
    return "\n".join([*(needed[place] for place in sorted(needed)), binding])


def run(source: str) -> dict[str, Any]:
    """The namespace of what `source_of` wrote."""
    module = sys.modules["_tinytorch_public"] = types.ModuleType("_tinytorch_public")  # as `_registry.load`
    try:
        exec(compile(source, "<public check>", "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[module.__name__]
    return vars(module)


def _expression(function: Any, needed: dict[tuple[str, int, int], str]) -> str:
    if not isinstance(function, types.FunctionType) or function.__closure__:
        raise CannotPublish("it must be a plain function or a lambda, written at the top level of its module")
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    tree = ast.parse("".join(linecache.getlines(filename)))
    expression = _lambda(function, tree) if function.__name__ == "<lambda>" else function.__qualname__
    pending, seen = list(names_read(expression)), set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if isinstance(function.__globals__.get(name), Lesson | Exercise):
            raise CannotPublish(f"it uses `{name}`, which holds solutions")
        statements = [statement for statement in tree.body if name in _changes(statement)]
        if not statements and (name == "__file__" or not hasattr(builtins, name)):
            raise CannotPublish(
                f"it uses `{name}`, which no statement at the top level of its module defines"
            )
        for statement in statements:
            text = needed[filename, statement.lineno, statement.col_offset] = ast.unparse(statement)
            pending += names_read(text)
    return expression


def _lambda(function: types.FunctionType, tree: ast.AST) -> str:
    """Several may share a line, so take the outermost whose body the function's code covers."""
    spans = set(function.__code__.co_positions())
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == function.__code__.co_firstlineno:
            inside = (part for part in ast.walk(node.body) if isinstance(part, ast.expr))
            if any((p.lineno, p.end_lineno, p.col_offset, p.end_col_offset) in spans for p in inside):
                return f"({ast.unparse(node)})"
    raise CannotPublish("the source of its lambda was not found: write it with `def`")


def names_read(source: str) -> set[str]:
    """The global names that `source` reads, inside its functions too."""

    def names(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
        for inner in table.get_children():
            yield from names(inner)

    return set(names(symtable.symtable(source, "<check>", "exec")))


def names_bound(source: str) -> set[str]:
    symbols = symtable.symtable(source, "<check>", "exec").get_symbols()
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def _changes(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or whose value it may change, as in `a[0] = 1` or `a.sort()`."""
    names = names_bound(ast.unparse(statement))
    for node in [] if isinstance(statement, ast.FunctionDef | ast.ClassDef) else ast.walk(statement):
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        if is_call or isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Expr | ast.Call | ast.Attribute | ast.Subscript):
                node = node.func if isinstance(node, ast.Call) else node.value
            names |= {node.id} if isinstance(node, ast.Name) else set()
    return names
