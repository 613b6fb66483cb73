"""Store the rosters that `grade` and `marks` are given, each for the assignments that it fits."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from ..intake.files import Submission
from ..intake.roster import Member, Roster
from ..intake.students import MOODLE
from ..marks.store import LATEST, Store
from ..marks.term import Term, groups_in, members_of


def read_rosters(paths: Iterable[Path]) -> list[Member]:
    return [member for path in paths for member in Roster(path).members()]


def fit(roster: Collection[Member], term: Term, assignment: str, new: Iterable[Submission] = ()) -> int:
    """0 for the worksheet of another assignment, since Moodle's numbers are new in each; 2 for its own."""
    keys = {member.person.key for member in roster if member.person.platform == MOODLE}
    work = [*new, *(row.grade.submission for row in term.history)]
    senders = [
        item.person for item in work if item.assignment == assignment and item.person.platform == MOODLE
    ]
    groups = groups_in(roster)
    alone = [person for person in senders if not members_of(person.name, groups)]
    known = {*term.worksheets[assignment], *(person.key for person in alone)}
    if keys & known:
        return 2
    if any(keys & worksheet.keys() for worksheet in term.worksheets.values()):
        return 0
    return int(not keys or not senders or alone != senders)


def enrol(store: Store, term: Term, assignment: str, roster: list[Member], is_its_own: bool = False) -> None:
    """The roster replaces the last, unless that is another section's, whose students have handed in.

    `term` has its members as visitors.
    """
    sheets = defaultdict(list)
    for member in term.rosters.get(assignment, []):
        sheets[member.sheet].append(member)
    new = {term.register[member.person] for member in roster}
    present = {row.student for row in term.history if assignment in (LATEST, row.assignment)}
    if not is_its_own:
        roster = [member if member.late is None else Member(member.person, member.sheet) for member in roster]
    for members in sheets.values():
        old = {term.register[member.person] for member in members}
        if (old - new) & present and 2 * len(old & new) <= min(len(old), len(new)):
            roster = roster + members
    store.enrol(assignment, roster)
