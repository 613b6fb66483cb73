"""`tinytorch override`: give one exercise of one student a mark or a comment by hand."""

import argparse

from ..limits import GradingError
from ..marks.file import open_marks
from ..marks.records import HandMark
from ..marks.register import Student
from ..marks.term import Term
from ..reports.terminal import show
from .results import check_targets, finish


def main(arguments: argparse.Namespace) -> int:
    if arguments.clear == (arguments.points is not None or arguments.comment is not None):
        raise GradingError("Give the points, a --comment or both; or --clear alone.")
    with open_marks(arguments.marks, words=arguments.typed) as store:
        check_targets(arguments)
        term = Term(store)
        assignment, question = term.question(arguments.exercise)
        students = term.find([arguments.student], assignment.name)
        people = [term.person_for(student, assignment.name) for student in students]
        with store.change():
            for student in students:
                _override(term, student, question.id, arguments)
        after = finish(arguments, store, term, [assignment.name])
        for person in people:
            if found := after.mark(after.register[person], question.id):
                row, mark = found
                given = f"{mark.score}/{mark.max_score} for {question.id}"
                total = f"{row.grade.score}/{row.grade.max_score} for {assignment.title}"
                show([f"{row.student.label}: {given}, and {total}"])
    return 0


def _override(term: Term, student: Student, exercise: str, arguments: argparse.Namespace) -> None:
    """Of the points and the comment, the one that is not given stays."""
    _, mark = term.mark(student, exercise) or (None, None)
    score, comment, answer = arguments.points, arguments.comment, mark.digest if mark else ""
    if arguments.clear:
        for each in {answer, *term.hand_marks(student, exercise)}:
            term.mark_by_hand(student, exercise, HandMark(None, answer=each))
        return
    if mark and mark.hand:
        comment = mark.hand.comment if comment is None else comment
        if score is None and mark.is_by_hand:
            score, answer = mark.score, mark.hand.answer
    term.mark_by_hand(student, exercise, HandMark(score, comment or "", answer))
