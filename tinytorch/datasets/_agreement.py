"""Making sure that a test file's numbers mean what they mean in its training file.

Each file numbers its own classes, so one that lacks a class would shift the later ones. A file can't show
that by itself: it is compared with the datasets that the program holds, and with the files beside it.
"""

from __future__ import annotations

import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ._sheet import MAX_BYTES, MISSING, ROWS_TO_GUESS_FROM, TOTALS, split, text_and_separator


class Meaning(NamedTuple):
    """What the numbers in one file's dataset stand for."""

    path: Path
    label: str
    features: list[str]
    classes: list[str]


def plain(name: str) -> str:
    """The same for every spelling of a name."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold().rstrip(".")


def in_order(*groups: Iterable[str]) -> list[str]:
    """Each name once, alphabetically."""
    spelling = {plain(name): name for group in reversed(groups) for name in group}
    return [spelling[key] for key in sorted(spelling)]


def _twins(ours: Meaning, held: Iterable[Meaning]) -> list[Meaning]:
    """Those that came from another file with the same features."""
    features = set(map(plain, ours.features))
    return [each for each in held if set(map(plain, each.features)) == features and each.path != ours.path]


def check_columns(ours: Meaning, held: Iterable[Meaning]) -> None:
    for theirs in _twins(ours, held):
        if _differ(ours.features, theirs.features):
            raise ValueError(
                f"its columns are in another order than those of {theirs.path.name}, so a model would "
                f"mix them up. Pass features={theirs.features}."
            )


def check_classes(ours: Meaning, held: Iterable[Meaning], encoding: str | None) -> None:
    for theirs in _twins(ours, held):
        _compare(ours, theirs.path, theirs.classes, theirs.classes)
    for path in _files_beside(ours):
        try:
            with warnings.catch_warnings(action="ignore"):
                classes = _classes_in(path, ours, encoding)
        except (ValueError, OSError):  # that file was not asked for, so its faults are no concern here
            continue
        # Only the file that lacks a class is at fault: the whole one has to open as it is.
        _compare(ours, path, classes, in_order(ours.classes, classes))


def _compare(ours: Meaning, path: Path, classes: list[str], numbering: list[str]) -> None:
    is_related = not set(map(plain, classes)).isdisjoint(map(plain, ours.classes))
    if is_related and _differ(ours.classes, numbering):
        raise ValueError(
            f"its classes are {ours.classes}, and those of {path.name} are {classes}, so one number would "
            f"stand for two classes. Give both files classes={in_order(ours.classes, classes)}. "
            "If they don't belong together, list only this file's classes."
        )


def _differ(names: list[str], others: list[str]) -> bool:
    return any(plain(name) != plain(other) for name, other in zip(names, others))


def _files_beside(ours: Meaning) -> Iterator[Path]:
    """Files of the same type that mention the label near their top, within the size limit of one file."""
    room = MAX_BYTES
    for path in sorted(ours.path.parent.glob("[!.]*")):
        if path.suffix.lower() == ours.path.suffix.lower() and path != ours.path and path.is_file():
            with suppress(OSError), path.open("rb") as file:
                top = file.read(2**16).replace(b"\0", b"").lower()  # UTF-16 has a 0 beside each letter
                words = ours.label.encode("ascii", "replace").lower().replace(b"?", b" ").split()
                if all(word in top for word in words) and path.stat().st_size <= room:
                    room -= path.stat().st_size
                    yield path


def _classes_in(path: Path, ours: Meaning, encoding: str | None) -> list[str]:
    """The classes in a file, if it has our columns."""
    rows = split(*text_and_separator(path, None, encoding))
    for row in islice(rows, ROWS_TO_GUESS_FROM):
        names = [plain(cell) for cell in row.cells]
        if set(names).issuperset(map(plain, [ours.label, *ours.features])):
            column = names.index(plain(ours.label))
            cells = {cell for row in rows for cell in row.cells[column : column + 1]}
            return in_order(cell for cell in cells if cell.lower().rstrip(":") not in MISSING | TOTALS)
    return []
