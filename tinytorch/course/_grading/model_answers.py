"""Find a model answer in the cells that a handout takes from a teacher's notebook, however it is spelt."""

import ast
import builtins
import contextlib
import difflib
import keyword
import re
import tempfile
import textwrap
from collections.abc import Iterator

from nbformat import NotebookNode

import tinytorch

from .._checking.behaviour import define
from .._checking.evaluate import Known, passes
from .._checking.exercise import Exercise, Lesson
from .._notebooks import tags
from .._registry import NOTEBOOKS
from .intake.lessons import original_cells

KEEP = "for-students"
_PRIVATE_TAG = re.compile(r"sol(utio)?n|answer|teacher|instructor|remove.cell", re.IGNORECASE)
_LABEL = re.compile(
    r"(begin|end|my|model|sample|reference|official)[\W_]*(solution|answer|hidden)|answer.key"
    r"|why it works\.\*"
    r"|(^|#|<!--|<summary>|<b>)[\W_]*(solution|answer)s?( \d+| (to|for) .*)?[*_ ]*($|[:.<#-])",
    re.IGNORECASE | re.MULTILINE,
)
_DEFINITION = re.compile(r"(?m)^(?:[ \t]*@.*\n)*([ \t]*)(?:def|class) +(\w+).*(?:\n(?:\1[ \t].*|[ \t]*$))*")
_KNOWN = {"torch", "nn", "F", "np", "math", *vars(builtins), *keyword.kwlist}
_IMPORTS = "import copy, math, random, numpy as np; nn = torch.nn; F = nn.functional"


def is_marked_private(cell: NotebookNode) -> bool:
    is_solution = cell.metadata.get("nbgrader", {}).get("solution")
    return KEEP not in tags(cell) and bool(is_solution or any(map(_PRIVATE_TAG.search, tags(cell))))


def suspects(lesson: Lesson, handout: NotebookNode) -> Iterator[str]:
    """A message for each of the teacher's cells that may give an answer away."""
    cells = [cell for cell in handout.cells if cell.id.startswith("cell-") and KEEP not in tags(cell)]
    known = [Known(exercise, tinytorch, 0) for exercise in lesson.exercises]
    for cell in cells:
        text = "\n".join([cell.source, *tags(cell)])
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # the code may save files
            reason = next(_reasons(text, lesson, known), None)
        if reason and not _is_in_the_course(cell.source, lesson):
            yield (
                f"{lesson.notebook}: cell {cell.id[5:]}, which begins {text.strip()[:40]!r}, {reason}. "
                f"Tag the cell `solution` to leave it out, or `{KEEP}` to hand it out."
            )


def _is_in_the_course(source: str, lesson: Lesson) -> bool:
    """Then students have seen it already, though perhaps with another lesson's name in its ids."""
    pattern = re.escape(source.strip()).replace(re.escape(f"{lesson.name}."), r"\w+\.")
    cells = (cell for path in NOTEBOOKS.glob("*.ipynb") for cell in original_cells(path))
    return any(re.fullmatch(pattern, cell) for cell in cells)


def _reasons(text: str, lesson: Lesson, known: list[Known]) -> Iterator[str]:
    if label := _LABEL.search(text):
        yield f"is labelled as an answer ({label[0].strip()!r})"
    for question in lesson.questions:
        words = _words(question.rubric) - _words(question.task)
        if len(words) > 3 and len(words & _words(text)) >= 0.7 * len(words):
            yield f"repeats the rubric of {question.id}"
        if re.match(rf"\W*{re.escape(question.id)}\b", text, re.IGNORECASE):
            yield f"has more than the id {question.id}, and the rest may be its answer"
    code = re.sub(r"(?m)^[ \t]*(#+|>+|\.\.\.) ?|</?(pre|code)>", "", text)  # commented out, or quoted
    for exercise, answers in zip(lesson.exercises, known):
        own = code.replace(exercise.starter, "")
        names = re.findall(r"(?m)^[\s`]*(?:def |class |(?=\w+ *=[^=])) *(\w+)", own.lower())
        names = [re.sub(r"_?(solution|soln?|answer|ref|my)_?", "", name) for name in names]
        if difflib.get_close_matches(exercise.answer.lower(), names, cutoff=0.9):
            yield f"defines something named like the answer to {exercise.id}"
        if any(_spells(own, source, exercise) for source in (exercise.solution, *exercise.right)):
            yield f"spells out the solution of {exercise.id}"
        if any(_solves(source, answers) for source in _candidates(own, exercise.answer)):
            yield f"holds code that passes the check of {exercise.id}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]{4,}", text.lower()))


def _tokens(code: str) -> list[str]:
    """Without what is a matter of style: brackets, commas, keywords of arguments, the way to a function."""
    code = re.sub(r"(?<=[(,])\s*\w+\s*=(?!=)|\b(torch|nn|F|functional)\.|\breturn\b|\.0*(?![\w.])", " ", code)
    return re.findall(r"\w+|[-+*/@<>%]", re.sub(r"(?<=\d) ?[x×] ?(?=\d)", " ", code))


def _spells(text: str, source: str, exercise: Exercise) -> bool:
    """Whether most of what a student has to add is in `text`, with any names for the variables."""
    nodes = list(ast.walk(ast.parse(source)))
    variables = {n.arg for n in nodes if isinstance(n, ast.arg)}
    variables |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    given = [_tokens(line.partition("#")[0]) for line in exercise.starter.splitlines()]
    lines = [_tokens(line.partition("#")[0]) for line in source.splitlines()]
    lines = [[word for word in line if word != exercise.answer] for line in lines if line not in given]
    said = f" {' '.join(_tokens(text))} "
    found = [line for line in lines if re.search(_pattern(line, variables), said, re.IGNORECASE)]
    is_telling = sum(word not in variables for line in found for word in line) > 1
    return is_telling and sum(map(len, found)) >= 0.75 * sum(map(len, lines))


def _pattern(line: list[str], variables: set[str]) -> str:
    parts = []
    for n, word in enumerate(line):
        variable = rf"(?P<{word}>[^\W\d]\w*)" if word not in line[:n] else f"(?P={word})"
        parts.append(variable if word in variables else re.escape(word))
    return f" {' '.join(parts)} "


def _candidates(text: str, answer: str) -> Iterator[str]:
    """Each function, class and formula in `text`, as source that gives it the answer's name."""
    definitions = {match[2]: textwrap.dedent(match[0]) for match in _DEFINITION.finditer(text)}
    safe = {name: source for name, source in definitions.items() if _is_safe(source)}
    for name, source in safe.items():
        helpers = [other for key, other in safe.items() if key != name and key in source]
        yield "\n".join([*helpers, source, f"{answer} = {name}"])
    for piece in dict.fromkeys(re.split(r"[`\n]", text)):
        formula = re.sub(r"^\s*(return\b|\w+ *=(?!=))?\s*(lambda.*?:)?", "", piece)
        names = re.findall(r"(?<![\w.'\"])[^\W\d]\w*\b(?! *=[^=])", formula.partition("#")[0])
        if (free := [name for name in dict.fromkeys(names) if name not in _KNOWN]) and _is_safe(formula):
            yield f"{answer} = lambda {', '.join(free)}: {formula}"


def _is_safe(code: str) -> bool:
    """Whether it can be tried without waiting for ever, or reaching the teacher's files."""
    waits = r"while |input\(|breakpoint|exec\(|import (?!torch|tinytorch|numpy|math|random|copy)"
    return not re.search(rf"""\b({waits}|(open|os|shutil|subprocess|Path)\b)|["'].*[/\\~].*["']""", code)


def _solves(source: str, known: Known) -> bool:
    with contextlib.suppress(Exception):  # most are not even Python
        return passes(known.exercise, define(known.exercise, f"{_IMPORTS}\n{source}", tinytorch), 0, known)
    return False
