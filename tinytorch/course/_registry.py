"""Finds lessons: the course's own, in a checkout or a wheel, and an instructor's."""

import difflib
import json
import sys
import types
from pathlib import Path
from typing import Any

from ._checking.exercise import LESSONS, Exercise, Lesson

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries these folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "exercises").is_dir() else _PACKAGE.parent
NOTEBOOKS = _ROOT / "notebooks"
EXERCISES = _ROOT / "exercises"
START_PAGE = "00-start.ipynb"

_shipped: dict[str, Lesson] = {}


def load(path: str | Path) -> list[Lesson]:
    """Run a module of exercises and return the lessons that it defines."""
    path = Path(path).resolve()
    before = dict(LESSONS)
    module = types.ModuleType(f"_tinytorch_exercises_{path.stem}")
    module.__file__ = str(path)
    # Dataclasses look their module up as they are defined. Afterwards it must be absent, so that
    # its classes reach DataLoader workers by value.
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules[module.__name__]
    return [lesson for name, lesson in LESSONS.items() if before.get(name) is not lesson]


def first_release() -> dict[str, Any]:
    """Fingerprints of that release's notebooks, and those of its demonstrations that have changed since."""
    return json.loads(Path(__file__).with_name("_first_release.json").read_bytes())


def shipped_names() -> list[str]:
    """The names of the course's lessons. Loads none of them."""
    return sorted(path.stem for path in EXERCISES.glob("[a-z]*.py"))


def _shipped_lesson(name: str) -> Lesson:
    if name not in _shipped:
        override = LESSONS.get(name)
        [_shipped[name]] = load(EXERCISES / f"{name}.py")
        if override:
            LESSONS[name] = override
    return _shipped[name]


def shipped_lessons() -> list[Lesson]:
    """The course, in teaching order."""
    return sorted(map(_shipped_lesson, shipped_names()), key=lambda lesson: lesson.notebook)


def find_lesson(name: str) -> Lesson:
    """A lesson by name: one already defined in this process, or else the course's."""
    if name in LESSONS:
        return LESSONS[name]
    if name in shipped_names():
        return _shipped_lesson(name)
    raise _unknown("lesson", name, sorted({*shipped_names(), *LESSONS}))


def find_exercise(id: str) -> Exercise:
    """An exercise by its id, such as `"shapes.standardise"`."""
    if not isinstance(id, str):
        raise TypeError(f'Give the id in quotes, such as "shapes.standardise", not a {type(id).__name__}.')
    name = id.partition(".")[0]
    if name in LESSONS or name in shipped_names():
        candidates = find_lesson(name).exercises
    else:
        lessons = [*shipped_lessons(), *LESSONS.values()]
        candidates = [exercise for lesson in lessons for exercise in lesson.exercises]
    by_id = {exercise.id: exercise for exercise in candidates}
    if id not in by_id:
        raise _unknown("exercise", id, list(by_id))
    return by_id[id]


def _unknown(kind: str, name: str, known: list[str]) -> ValueError:
    close = [k for k in known if k.endswith(f".{name}")] or difflib.get_close_matches(str(name), known, 1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known[:20])}."
    return ValueError(f"There is no {kind} called {name!r}. {advice}")
