"""Mistakes that can be made in any exercise. Each rule must hold on every case, and says what it saw."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .attempt import Attempt
from .bytecode import returns_a_value, unused_parameters
from .compare import compare, name_of_entry
from .findings import first_finding
from .side_effects import unasked
from .slips import slip
from .snapshot import Array, Thing, numbers_in

Pairs = list[tuple[np.ndarray, np.ndarray]]  # the expected numbers and the learner's, for each case
# What is said of a result, if the two sides agree. They are made from the expected numbers and the learner's.
_DISTORTIONS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[Any, Any]]] = {
    "has the right size, but is never negative. Is there an `abs` too many?": lambda w, g: (abs(w), g),
    "has lost its fraction. Look for `//`, or for a cast to integers.": lambda w, g: (np.trunc(w), g),
    "is rounded to a whole number.": lambda w, g: (w.round(), g),
    "is the square of what it should be. Is a square root missing?": lambda w, g: (w**2, g),
    "is the square root of what it should be.": lambda w, g: (w, g * abs(g)),
    "is 1 divided by what it should be. Is a fraction upside down?": lambda w, g: (w, 1 / g),
    "is 1 minus what it should be: the share of the opposite case.": lambda w, g: (w, 1 - g),
}
_FORMS = {
    "type": "The numbers are right, but they come back in the wrong kind of object.",
    "dtype": "The numbers are right, but their dtype is not.",
    "shape": "The numbers are right, but they are arranged in the wrong shape.",
}
_LOOP = "a loop: a `for`, a `while` or a comprehension"


def banned_word(attempt: Attempt) -> str:
    word = attempt.actual.shortcut
    return f"`{attempt.exercise.answer}` uses {_LOOP if word == 'loop' else f'`{word}`'}." if word else ""


def common_mistake(attempt: Attempt) -> str:
    """What the first rule that fits sees in the result, and the line at fault if one is found."""
    if attempt.is_prediction():
        return ""
    seen = (rule(attempt) for rule in (_never_moved, _values, _gradients, _only_the_form, _ignored_argument))
    with np.errstate(all="ignore"):
        return f"{next(filter(None, seen), '')} {slip(attempt)}".strip()


def no_return(attempt: Attempt) -> str:
    if attempt.is_prediction():
        return ""
    name = attempt.exercise.answer
    if isinstance(attempt.answer, type) and attempt.known.has_code:
        for method, theirs in vars(attempt.known.define(attempt.exercise.solution)[name]).items():
            ours = getattr(attempt.answer, method, None)
            if returns_a_value(getattr(theirs, "__func__", theirs)) and returns_a_value(ours) is False:
                return f"`{method}` hands nothing back. Is a `return` missing?"
    if not attempt.gives_none:
        return ""
    if returns_a_value(attempt.answer) is False:
        printing = " `print` only shows a value." if "print" in attempt.words else ""
        return f"`{name}` hands nothing back. Is a `return` missing?{printing}"
    if line := str(slip(attempt)):
        return f"`{name}` gives `None`. {line}"
    return f"`{name}` gives `None`. Does every path through it end in the `return` of a value?"


def _only_the_form(attempt: Attempt) -> str:
    """Every number of the result is right."""
    tolerance = attempt.exercise.tolerance
    pairs = [(numbers_in(want.value).ravel(), numbers_in(got.value).ravel()) for want, got in attempt.pairs()]
    want, got = list(attempt.pairs())[attempt.case or 0]
    finding = first_finding(want, got, tolerance)
    if not finding or finding.kind == "side effect":
        return unasked(want.effects, got.effects)
    if not all(w.size and w.shape == g.shape and _close(w, g, tolerance) for w, g in pairs):
        return ""
    if finding.kind == "input" and not compare(want.before, want.after, 0) and not slip(attempt).fault:
        return "Something in your code writes into an input, in place. Work on a copy."
    return _FORMS.get(finding.kind, "")


def _never_moved(attempt: Attempt) -> str:
    """An argument that the solution changes, such as a model in training, is left as it came."""
    want, got = list(attempt.pairs())[attempt.case or 0]
    if got.failure and got.failure.line:
        return ""
    trains = not attempt.known.has_code or "backward" in attempt.known.words(attempt.exercise.solution)
    states = zip(attempt.names, want.before, want.after, got.before, got.after)
    if attempt.calls:
        wanted, seen = attempt.known.calls(attempt.exercise.solution, attempt.case or 0), attempt.calls[0]
        if not wanted:
            return ""
        parts = (wanted[0].before, wanted[0].after, seen.before, seen.after)
        states = zip(seen.before, *(part.values() for part in parts))
    for name, start, goal, before, after in states:
        moves = [
            (_differ(s, g), _differ(b, a)) for s, g, b, a in zip(*map(_parts, (start, goal, before, after)))
        ]
        stuck = sum(should and not did for should, did in moves)
        if stuck and isinstance(before, Array):
            return f"`{name}` never moved. Change it in place: `{name} = ...` only names a new tensor."
        if stuck and trains:
            share = "None of the parameters" if not any(did for _, did in moves) else "Not every parameter"
            return f"{share} of `{name}` moved. Each needs a gradient from `backward()`, and then an update."
    return ""


def _parts(value: Any) -> list[np.ndarray]:
    """The weights of a module or of a list of tracked tensors, or one tensor."""
    if isinstance(value, Thing):
        return list(value.state or [])
    if isinstance(value, list | tuple):
        return [item.values for item in value if isinstance(item, Array) and item.requires_grad]
    return [value.values] if isinstance(value, Array) else []


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape != b.shape or a.tobytes() != b.tobytes()


def _values(attempt: Attempt) -> str:
    """Rules about a result, or about the one part of it that is wrong."""
    if any(got.failure for _, got in attempt.pairs()):
        return ""
    return _relation(attempt, [(want.value, got.value) for want, got in attempt.pairs()], "the result")


def _gradients(attempt: Attempt) -> str:
    pairs = list(attempt.pairs())
    if any(got.failure or compare(want.value, got.value, attempt.exercise.tolerance) for want, got in pairs):
        return ""
    if not all(isinstance(outcome.gradients, list) for pair in pairs for outcome in pair):
        return ""
    tracked = [n for n, v in zip(attempt.names, pairs[0][0].before) if getattr(v, "requires_grad", False)]

    def by_input(gradients: Any) -> Any:
        if len(gradients) == len(tracked) > 1:
            return {f"the gradient for `{name}`": gradient for name, gradient in zip(tracked, gradients)}
        return gradients

    return _relation(
        attempt, [(by_input(w.gradients), by_input(g.gradients)) for w, g in pairs], "the gradient"
    )


def _relation(attempt: Attempt, cases: list[tuple[Any, Any]], subject: str) -> str:
    tolerance = max(attempt.exercise.tolerance, 1e-6)
    parts = [_wrong_parts(want, got, tolerance, subject) for want, got in cases]
    names = list(dict.fromkeys(name for case in parts for name, (_, _, is_wrong) in case.items() if is_wrong))
    if not names or not all(name in case for case in parts for name in names):
        return ""
    pairs = [(numbers_in(case[name][0]), numbers_in(case[name][1])) for case in parts for name in names]
    if any(want.shape != got.shape or not want.size for want, got in pairs):
        return ""
    if any(isinstance(case[name][0], bool) for case in parts for name in names):
        return ""  # a probe's yes or no is no quantity
    predicate = _predicate(pairs, tolerance, subject == "the gradient")
    subject = names[0] if len(names) == 1 else subject
    return predicate and f"{subject[0].upper()}{subject[1:]} {predicate}"


def _wrong_parts(want: Any, got: Any, tolerance: float, subject: str) -> dict[str, tuple[Any, Any, bool]]:
    """The parts of a result by name, each with whether it is wrong."""
    parts = {subject: (want, got)}
    if isinstance(want, dict) and isinstance(got, dict) and want.keys() == got.keys():
        parts = {name_of_entry(key, subject): (want[key], got[key]) for key in want}
    elif _is_record(want) and isinstance(got, tuple | list) and len(want) == len(got):
        parts = {f"item {n} of {subject}": pair for n, pair in enumerate(zip(want, got))}
    return {name: (w, g, bool(compare(w, g, tolerance))) for name, (w, g) in parts.items()}


def _is_record(value: Any) -> bool:
    """Several results, as opposed to a list of numbers."""
    is_several = isinstance(value, tuple | list) and len(value) > 1
    return is_several and (isinstance(value, tuple) or isinstance(value[0], Array))


def _predicate(pairs: Pairs, tolerance: float, is_gradient: bool) -> str:
    def holds(relation: Callable[[np.ndarray, np.ndarray], tuple[Any, Any]]) -> bool:
        return all(_close(*relation(want, got), tolerance) for want, got in pairs)

    want, got = (np.concatenate([pair[side].ravel() for pair in pairs]) for side in (0, 1))
    if (np.isnan(got) & ~np.isnan(want)).any():
        return "holds NaN, which comes from 0 / 0, inf - inf, or the root or logarithm of a negative number."
    if (np.isinf(got) & np.isfinite(want)).any():
        return "holds inf, which comes from an overflow, a division by zero or the logarithm of zero."
    if _close(want, got, tolerance):
        return ""
    if not got.any():
        return (
            "is all zeros: is the graph cut on the way?"
            if is_gradient
            else "is 0 throughout, whatever the input."
        )
    if holds(lambda w, g: (-w, g)):
        return "has the right size, but its sign is flipped."
    if all(w.ndim for w, _ in pairs) and holds(lambda w, g: (w, g[::-1])):
        return "has the right values, but in reverse order."
    has_rows = all(w.ndim and w.shape[-1] > 1 for w, _ in pairs)
    if has_rows and holds(lambda w, g: (_softmax(w), g)):
        return "has been through one softmax too many."
    if has_rows and holds(lambda w, g: (w, _softmax(g))):
        return "is one softmax short: it would be right after one."
    # One number is some multiple of any other, so a factor or an offset needs several that differ.
    if len(np.unique(want[np.isfinite(want) & (want != 0)].round(4))) < 3:
        return ""
    largest = np.argmax(np.where(np.isfinite(want), abs(want), 0))
    factor, offset = got[largest] / want[largest], got[largest] - want[largest]
    if not factor.imag and holds(lambda w, g: (w, g / factor)):
        return f"is always {factor.real:.4g} times what it should be. Look for a constant factor."
    if not offset.imag and holds(lambda w, g: (w, g - offset)):
        return f"is always {abs(offset):.4g} too {'large' if offset.real > 0 else 'small'}."
    if want.imag.any() or got.imag.any():
        return ""
    for words, relation in _DISTORTIONS.items():
        if all(_close(*relation(w.real, g.real), tolerance) for w, g in pairs):
            return words
    return ""


def _close(want: np.ndarray, got: np.ndarray, tolerance: float) -> bool:
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    return bool(np.isclose(got, want, tolerance, tolerance * scale, equal_nan=True).all())


def _softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.real.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _ignored_argument(attempt: Attempt) -> str:
    name, known = attempt.exercise.answer, attempt.known
    if not known.has_code or any(got.failure and got.failure.line for _, got in attempt.pairs()):
        return ""
    needless = unused_parameters(known.define(known.exercise.solution)[name])
    unused = [
        word for position, word in unused_parameters(attempt.answer).items() if position not in needless
    ]
    return f"`{name}` never uses its argument `{unused[0]}`." if unused else ""
