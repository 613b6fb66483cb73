"""Finds the line at fault: if one small change makes a copy of the answer pass, that was the mistake."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterator

from .._mode import grading
from .attempt import Attempt, Slip
from .misuses import from_error, idle_line, unusable_value
from .repairs import repairs
from .rewritten import Changes, Rewriter, rewriter

_SECONDS = 2.0  # for all the tries


def slip(attempt: Attempt) -> Slip:
    """It is empty if no line is shown to be at fault."""
    if attempt.slip is None:
        copies = rewriter(attempt, _SECONDS)
        attempt.slip = (copies and _found(copies)) or from_error(attempt) or Slip()
    return attempt.slip


def _found(copies: Rewriter) -> Slip | None:
    idle, unusable = idle_line(copies), unusable_value(copies)
    found = unusable if unusable and unusable.is_cause else _repaired(copies) or idle or unusable
    return found and found._replace(is_idle=bool(idle and idle.line == found.line))


def _repaired(copies: Rewriter) -> Slip | None:
    # A mark must not depend on the time or the memory that the tries take.
    # Merely running the `def` again helps a function that keeps state.
    if grading() or copies.passes({}):
        return None
    for shown, fault, changes in _tries(copies):
        if copies.is_late:
            break
        if copies.passes(changes):
            return Slip(copies.line_of(shown), fault)
    return None


def _tries(copies: Rewriter) -> Iterator[tuple[ast.AST, str, Changes]]:
    """Each repair alone, and then with its like, since a slip is often made for rows and columns alike."""
    alike: dict[tuple[str, int], Changes] = defaultdict(dict)
    for shown, fault, old, new in repairs(copies.definition, copies.attempt):
        yield shown, fault, {old: new}
        changes = alike[fault, next(n for n in itertools.count() if old not in alike[fault, n])]
        changes[old] = new
        if len(changes) > 1 and shown is old:
            yield next(iter(changes)), f"{fault}. The same slip comes up again", changes
