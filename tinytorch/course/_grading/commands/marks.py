"""`tinytorch marks`: show the term's totals, and make files from the marks without grading again."""

import argparse

from ..intake.roster import Member
from ..limits import GradingError
from ..marks.file import open_marks
from ..marks.store import LATEST, Store
from ..marks.term import Term
from ..reports import changes, gradebook, terminal
from . import rosters
from .results import check_targets, write_results


def main(arguments: argparse.Namespace) -> int:
    with open_marks(arguments.marks, words=arguments.typed) as store:
        check_targets(arguments)
        term = before = Term(store)
        chosen = [term.assignment(wanted).name for wanted in arguments.lesson]
        names = chosen or ["", *term.assignments]
        if arguments.roster:
            _enrol(store, rosters.read_rosters(arguments.roster), chosen)
            term = Term(store)
        write_results(arguments, store, term, names, may_grow=False, only=bool(chosen))
    terminal.show_table(gradebook.totals(term, names))
    terminal.say_who_is_missing(term.rows_of(names))
    terminal.say_what_is_waiting(term, names, arguments.marks)
    is_unassigned = changes.say_what_is_unassigned(term, names, arguments.marks)
    if arguments.roster:
        changes.say_what_changed(before, term, ["undo", arguments.marks])
    return int(is_unassigned)


def _enrol(store: Store, roster: list[Member], chosen: list[str]) -> None:
    """A roster is for every assignment, but a worksheet only for its own."""
    term = Term(store, roster)
    fits = {name: rosters.fit(roster, term, name) for name in chosen or term.assignments}
    own = [name for name, fit in fits.items() if fit and (chosen or fit == max(fits.values()))]
    sheets = {member.sheet for member in roster if member.late is not None}
    if sheets and not chosen and len(own) > 1 and (max(fits.values()) > 1 or any(m.group for m in roster)):
        raise GradingError(f"The worksheet could be that of {' or '.join(own)}. Add --lesson.")
    with store.change():
        for name in [*fits, LATEST]:
            is_its_own = name in own and (bool(chosen) or len(own) == 1 or not sheets)
            if is_its_own or name in chosen or not (sheets and term.worksheets[name]):
                rosters.enrol(store, term, name, roster, is_its_own)
