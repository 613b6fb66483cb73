"""What the learner sees. Only inline styles are used, because an untrusted notebook loses all others."""

import html
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from .._checking.credit import in_words, total
from .._checking.evaluate import CORRECT, NOT_ATTEMPTED, NOT_YET, Result
from .._checking.exercise import Exercise, Lesson
from .._checking.snapshot import shorten
from .progress import Marks, earned

# A card sets both its ink and its paper, so that it reads on light and dark themes alike.
_INK = "#1f2328"
_GREEN, _AMBER, _GREY = ("#116329", "#ebf8ee"), ("#8a4600", "#fff6e5"), ("#57606a", "#f6f8fa")
_BLUE, _RED = ("#0550ae", "#eef5ff"), ("#a40e26", "#fff0f0")
_PARTLY = "partly right"
_LOOKS = {CORRECT: ("✓", _GREEN), _PARTLY: ("◐", _BLUE), NOT_YET: ("✗", _AMBER), NOT_ATTEMPTED: ("○", _GREY)}
_CELL = "text-align:left;vertical-align:top;padding:4px 14px 4px 0;font-size:14px"


@dataclass(repr=False)
class Card:
    """Output with a rich form and a plain one."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html

    def show(self) -> None:
        """Display in a notebook, print anywhere else."""
        ipython = sys.modules.get("IPython")
        if ipython and ipython.get_ipython():
            from IPython.display import display

            display(self)
        else:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            print(self.text.encode(encoding, "replace").decode(encoding))


def _card(colours: tuple[str, str], heading: str, aside: str, body: str) -> str:
    accent, paper = colours
    return (
        f'<div style="border-left:4px solid {accent};border-radius:4px;background-color:{paper};color:{_INK};'
        'padding:8px 14px;margin:4px 0;max-width:860px;font-size:14px;line-height:1.5">'
        f'<strong style="color:{accent}">{html.escape(heading)}</strong> '
        f'<span style="color:{_GREY[0]}">· {html.escape(aside)}</span>{body}</div>'
    )


def _pre(text: str) -> str:
    return (
        f'<pre style="margin:2px 0;padding:4px 8px;background-color:#ffffff;color:{_INK};font-size:13px;'
        f'white-space:pre-wrap;word-break:normal">{html.escape(text)}</pre>'
    )


def _panel(label: str, text: str) -> str:
    """Panels sit side by side where they fit, so that what was expected is next to what came back."""
    return (
        '<div style="display:inline-block;vertical-align:top;margin:6px 12px 0 0">'
        f"<strong>{html.escape(label)}</strong>{_pre(text)}</div>"
    )


def _prose(markdown: str) -> str:
    """The little Markdown that hints use: paragraphs, code blocks, `code`, **bold** and *emphasis*."""
    parts = []
    for index, block in enumerate(re.split(r"```\w*\n?(.*?)```", markdown, flags=re.DOTALL)):
        if index % 2:
            parts.append(_pre(block.rstrip()))
        else:
            paragraphs = filter(str.strip, block.split("\n\n"))
            parts += [f'<div style="margin-top:4px">{_inline(text.strip())}</div>' for text in paragraphs]
    return "".join(parts)


def _inline(text: str) -> str:
    def mark_up(match: re.Match[str]) -> str:
        if match[1]:
            return f'<code style="background-color:#ffffff;color:{_INK};padding:1px 3px">{match[1]}</code>'
        return f"<strong>{match[2]}</strong>" if match[2] else f"<em>{match[3]}</em>"

    pattern = r"`([^`]+)`|(?<!\w)\*\*(\w[^*`]*)\*\*|(?<![\w*])\*(\w[^*`]*\w)\*(?![\w*])"
    return re.sub(pattern, mark_up, html.escape(text, quote=False))


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> str:
    """The first cell of each row is its heading. Cells are HTML."""
    row_style = f"background-color:transparent;color:{_INK}"
    head = "".join(f'<th scope="col" style="{_CELL}">{title}</th>' for title in header)
    lines = [f'<tr style="{row_style}">{head}</tr>'] if header else []
    for first, *rest in rows:
        cells = "".join(f'<td style="{_CELL}">{cell}</td>' for cell in rest)
        lines.append(f'<tr style="{row_style}"><th scope="row" style="{_CELL}">{first}</th>{cells}</tr>')
    return f'<table style="margin:6px 0 0 0;table-layout:auto;color:{_INK}">{"".join(lines)}</table>'


def _parts(result: Result) -> str:
    rows = []
    for part in result.parts:
        score, most = part["score"], part["max_score"]
        sign, (accent, _) = _LOOKS[CORRECT if score == most else NOT_YET]
        title = _inline(part["title"][:1].upper() + part["title"][1:])
        rows.append((f'<span style="color:{accent}">{sign}</span>', title, f"{score:g}&nbsp;/&nbsp;{most:g}"))
    return _table(rows) if rows else ""


def verdict(exercise: Exercise, result: Result) -> Card:
    sign, colours = _LOOKS[result.verdict.lower()]
    heading = f"{sign} {result.verdict}"
    if result.status == CORRECT:
        aside = f"{exercise.title} · {in_words(result.score)}"
        text = f"Correct: {exercise.id}, {in_words(result.score)}. {result.symptom}".rstrip()
        return Card(text, _card(colours, heading, aside, _prose(result.symptom) + _parts(result)))
    if result.status == NOT_ATTEMPTED:
        # Finding the bug in a starter is the exercise, so its diagnosis is held back.
        body = _prose(result.symptom)
        return Card(f"Not attempted. {result.symptom}", _card(colours, heading, exercise.title, body))
    body = _prose(result.diagnosis) + _prose(result.symptom)
    if result.details:
        body += f"<div>{''.join(_panel(label, text) for label, text in result.details.items())}</div>"
    body += _parts(result)
    if exercise.hints:
        body += _prose(f'Stuck? Run `hint("{exercise.id}")` in a new cell.')
    points = f" · {result.score:g} of {in_words(result.max_score)}" if result.score else ""
    return Card(result.feedback, _card(colours, heading, exercise.title + points, body))


def hints(exercise: Exercise, count: int) -> Card:
    shown, total = exercise.hints[:count], len(exercise.hints)
    more = "Run this again for the next hint." if count < total else ""
    more = more or f'There are no more hints. `solution("{exercise.id}")` shows and explains an answer.'
    heading = f"Hint {count} of {total}" if total else "No hints"
    rows = [(f'<div style="margin-top:4px">{n}</div>', _prose(hint)) for n, hint in enumerate(shown, 1)]
    text = "\n".join([*(f"Hint {n}: {hint}" for n, hint in enumerate(shown, 1)), more])
    return Card(text, _card(_BLUE, heading, exercise.title, _table(rows) + _prose(more)))


def solution(exercise: Exercise) -> Card:
    body = _pre(exercise.solution) + _prose(exercise.explanation)
    text = f"{exercise.solution}\n\n{exercise.explanation}"
    return Card(text, _card(_BLUE, "One solution", exercise.title, body))


def error(raised: BaseException) -> Card:
    text = shorten(f"{type(raised).__name__}: {raised}")
    return Card(text, _card(_RED, "An error, on purpose", "read what it says", _pre(text)))


def _score(exercises: Sequence[Exercise], marks: Marks) -> tuple[float, float]:
    score = total(round(exercise.points * earned(marks.get(exercise.id)), 6) for exercise in exercises)
    return score, total(exercise.points for exercise in exercises)


def _bar(score: float, most: float) -> str:
    percent = round(100 * score / most) if most else 0
    return (
        '<span style="display:inline-block;width:90px;height:10px;background-color:#d0d7de">'
        f'<span style="display:block;width:{percent}%;height:10px;background-color:{_GREEN[0]}"></span>'
        f"</span><br>{score}&nbsp;/&nbsp;{most}"
    )


def lesson_progress(lesson: Lesson, marks: Marks) -> Card:
    score, most = _score(lesson.exercises, marks)
    lines, rows = [f"{lesson.title}: {score} of {in_words(most)}"], []
    for number, exercise in enumerate(lesson.exercises, 1):
        mark = marks.get(exercise.id)
        status = _PARTLY if isinstance(mark, float) else mark if mark in _LOOKS else NOT_ATTEMPTED
        sign, (accent, _) = _LOOKS[status]
        lines.append(f"  {status:<14}{exercise.id}")
        shown = f'<span style="color:{accent}">{sign} {status.capitalize()}</span>'
        rows.append(
            (_inline(f"{number}. {exercise.title}"), shown, "{} / {}".format(*_score([exercise], marks)))
        )
    body = _table(rows, ["Exercise", "Status", "Points"])
    colours = _GREEN if score == most else _GREY
    return Card("\n".join(lines), _card(colours, lesson.title, f"{score} of {in_words(most)}", body))


def course_progress(lessons: Sequence[Lesson], marks: Marks) -> Card:
    scores = [_score(lesson.exercises, marks) for lesson in lessons]
    left = [lesson for lesson, (score, most) in zip(lessons, scores) if score < most]
    summary = f"{total(score for score, _ in scores)} of {in_words(total(most for _, most in scores))}"
    if left:
        summary += f", about {math.ceil(sum(lesson.minutes for lesson in left) / 60)} h to go"
    lines, rows = [f"Your progress: {summary}"], []
    for lesson, (score, most) in zip(lessons, scores):
        name = f"{lesson.notebook[:2]} {lesson.title}"
        note = "✓ done" if score == most else "← next" if lesson is left[0] else ""
        lines.append(f"  {name:<32}{lesson.minutes} min  {score:>2} / {most:<3}{note[2:]}".rstrip())
        link = f'<a href="{quote(lesson.notebook)}" style="color:{_BLUE[0]}">{html.escape(name)}</a>'
        topics = lesson.summary[:1].upper() + lesson.summary[1:].removesuffix(".")
        time = f"{lesson.minutes}&nbsp;min"
        rows.append((link, _inline(topics), time, _bar(score, most), note.replace(" ", "&nbsp;")))
    body = _table(rows, ["Lesson", "You learn", "Time", "Points", "Status"])
    return Card("\n".join(lines), _card(_GREY if left else _GREEN, "Your progress", summary, body))
