"""`tinytorch override`: give one exercise of one student a mark or a comment by hand."""

import argparse

from ..limits import GradingError
from ..marks.file import open_marks
from ..marks.records import HandMark
from ..marks.term import Term
from ..reports.terminal import show
from .results import check_targets, finish


def main(arguments: argparse.Namespace) -> int:
    if arguments.clear == (arguments.points is not None or arguments.comment is not None):
        raise GradingError("Give the points, a --comment or both; or --clear alone.")
    with open_marks(arguments.marks, words=arguments.typed) as store:
        check_targets(arguments)
        term = Term(store)
        student = term.register.find(arguments.student)
        assignment, question = term.question(arguments.exercise)
        index, person = assignment.questions.index(question), term.person_for(student, assignment.name)
        row = term.counted([assignment.name]).get(student, {}).get(assignment.name)
        mark = row.grade.marks[index] if row else None
        score, comment, answer = arguments.points, arguments.comment, mark.digest if mark else ""
        if mark and mark.hand and score is None and mark.is_by_hand:
            score, answer = mark.score, mark.hand.answer
        if comment is None:
            comment = mark.hand.comment if mark and mark.hand else ""
        with store.change():
            if arguments.clear:
                for each in {answer, mark.digest if mark else "", *term.hand_marks(student, question.id)}:
                    term.mark_by_hand(student, question.id, HandMark(None, answer=each))
            else:
                term.mark_by_hand(student, question.id, HandMark(score, comment, answer))
        after = finish(arguments, store, term, [assignment.name])
        for row in after.counted([assignment.name]).get(after.register[person], {}).values():
            mark, grade = row.grade.marks[index], row.grade
            given = f"{mark.score}/{mark.max_score} for {question.id}"
            show([f"{student.label}: {given}, and {grade.score}/{grade.max_score} for {assignment.title}"])
    return 0
