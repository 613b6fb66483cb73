"""Whose each file is, in the light of the roster, of earlier work and of --student."""

import functools
import re
from collections import Counter, defaultdict
from dataclasses import replace

from ..intake.files import Submission
from ..intake.folders import UNCLEAR, Folders, Steps, steps
from ..intake.roster import Member
from ..intake.students import Origin, Person
from ..limits import GradingError
from ..marks.register import Student, called
from ..marks.store import Store
from ..marks.term import Term

# In the name of a folder.
_SECOND_ROUND = re.compile(r"(?<![a-z])late|resub|redo|e?mail|download|\bnew|\bv\d", re.IGNORECASE)


def name_plain_files(
    items: list[Submission], store: Store, term: Term, lessons: list[str], are_sections: bool
) -> list[Submission]:
    """A name alone does not make a file in a new place the work of someone who is known."""
    enrolled = {term.register[m.person] for name in {i.assignment for i in items} for m in term.roster(name)}
    listed = functools.cache(lambda name: called(name, enrolled))
    homes: dict[Steps, Person] = {}
    known, earlier = defaultdict(set), defaultdict(list)
    for row in (row for row in term.history if not row.doubt and not row.is_removed):
        old = row.grade.submission
        home = _home(old, store)
        if home and (old.doubt or row.person == old.person):
            known[old.person.name].add(row.person)
        if home and row.person == old.person:
            homes[home] = row.person
            earlier[row.person, old.assignment].append(old)
    folders = Folders(listed, homes, lessons, are_sections)
    items = folders.name(items)
    places = Counter(person.name for person in {item.person for item in items})
    is_same_class = len(places) > 1 and 2 * len(places.keys() & known.keys()) > len(places)

    def checked(item: Submission) -> Submission:
        home, name = _home(item, store), item.person.name
        if not home or item.doubt:
            return item
        if len(items) == 1 and folders.names_nobody(name) and not listed(name):
            has_class = enrolled or any(row.person.name != name for row in term.history)
            return replace(item, doubt="nothing in its path names a student" if has_class else "")
        if home in homes:
            files = [item, *earlier[homes[home], item.assignment]]
            new, *old = (folders.names_below(home, store.folder / each.location) for each in files)
            if new and old and not listed(name) and all(names and names.isdisjoint(new) for names in old):
                return replace(item, doubt=UNCLEAR.format(name))
            return replace(item, origin=Origin(homes[home]))
        if item.person.section and not len(listed(name)) == len(known[name]) == places[name] == 1:
            return item  # unless the roster has just one of that name, who may have changed sections
        if len(known[name]) > 1:
            return replace(item, doubt=f"{len(known[name])} students are called {name!r}")
        person = next(iter(known[name]), item.person)
        has_moved = item.person.section not in ("", person.section)
        item = replace(item, origin=Origin(person))
        rivals = [old for old in earlier[person, item.assignment] if _home(old, store) != home]
        is_theirs = is_same_class or listed(name) or _SECOND_ROUND.search(home[-2])
        if rivals and (has_moved or not is_theirs) and item.digest not in {old.digest for old in rivals}:
            return replace(item, doubt=f"only its name says that it is by the {name} of {rivals[0].file}")
        earlier[person, item.assignment].append(item)
        return item

    return [checked(item) for item in items]


def _home(item: Submission, store: Store) -> Steps:
    """The folder or file that a student is named after."""
    path = steps(store.folder / item.location)
    if item.person.platform or item.person.name not in path:
        return ()
    depth = len(path) - path[::-1].index(item.person.name)
    return path[: depth - (path[depth - 2] == item.person.name)]  # ada/ada.ipynb is at home in ada


def select(
    found: list[Submission], wanted: list[str], store: Store, term: Term
) -> tuple[list[Submission], list[Student]]:
    """The work of the students who are `wanted`; and those students, if it is a notebook given by hand."""
    first = found[0]
    if len(found) == 1 and not first.person.platform and term.register.students:
        return _given(first, term.find(wanted, first.assignment), term)
    term = Term(store, [Member(item.person) for item in found])
    theirs = {item: {term.register[person] for person in term.owners(item)} for item in found}
    owners = term.find(wanted, first.assignment)
    for student in set(owners).difference(*theirs.values()):
        raise GradingError(f"{student.label} has no work among these files.")
    is_lone = len(found) == 1 and not first.parts
    return [item for item in found if theirs[item].intersection(owners)], owners if is_lone else []


def _given(item: Submission, owners: list[Student], term: Term) -> tuple[list[Submission], list[Student]]:
    """--student settles whose a lone notebook is, unless it is plainly somebody else's."""
    sizes = Counter(row.grade.submission.hand_in for row in term.history)
    others = {row.student for row in term.rows}
    for row in term.history:
        old = row.grade.submission
        if old.location != item.location or old.digest not in ("", item.digest) or row.doubt or row.standing:
            continue
        if sizes[old.hand_in] == 1 and not row.student.id:  # it was graded alone, and --student forgotten
            others.discard(row.student)
        elif row.student not in owners:
            raise GradingError(
                f"That is {row.student.label}'s submission {row.number}. `assign` can move it."
            )
    named = (
        called(item.person.name, others) if len(item.person.name) > 2 or item.person.name.isalpha() else []
    )
    if named and set(named).isdisjoint(owners):
        return [replace(item, doubt=f"it is named after {named[0].label}, not {owners[0].label}")], []
    return [item], owners
