"""Finds an answer that was typed into a cell of text, where it never runs."""

import re
from collections.abc import Iterable

from .exercise import Exercise


def left_in_text(exercise: Exercise, texts: Iterable[str]) -> str:
    """A sentence for the learner, if one of a notebook's Markdown or raw cells defines the answer."""
    name = re.escape(exercise.answer)
    statement = rf"(def|class) +{name} *[(:]|{name} *=(?!=)"
    for text in texts:
        own = text.replace("\r\n", "\n").replace(exercise.task, "")
        if re.search(rf"^[ \t]*({statement})", own, re.MULTILINE):
            return (
                f"`{exercise.answer}` is written in a text cell (Markdown or raw), which never runs. "
                "Change that cell's type to Code, and run it."
            )
    return ""
