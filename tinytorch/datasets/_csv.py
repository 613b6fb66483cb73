"""A dataset from a learner's own CSV file."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._agreement import Meaning, check_classes, check_columns, in_order, plain
from ._labelled import LabelledDataset
from ._numbers import is_number, parse
from ._sheet import MISSING, ROWS_TO_GUESS_FROM, TOTALS, Row, Sheet, read_sheet, text_and_separator

LARGEST = float(np.finfo(np.float32).max)
LARGEST_EXACT_INTEGER = 2**53

Column = str | int
Columns = Sequence[Column] | None
Classes = Sequence[str] | None

# What the datasets that the program still holds mean by their numbers.
HELD: weakref.WeakKeyDictionary[CSVDataset, Meaning] = weakref.WeakKeyDictionary()


class Table(NamedTuple):
    features: np.ndarray
    labels: np.ndarray | None
    feature_names: list[str]
    class_names: list[str]
    label_name: str


class CSVDataset(LabelledDataset):
    """The rows of a CSV file, as float32 `features` and one column of `labels`.

    The separator, decimal mark, encoding, title lines and blank rows are worked out from the file.
    Anything unreadable or ambiguous raises a ValueError that names the row and column.

    Args:
        path: the file, of at most 100 MB.
        label: the name or position of the label column, or None for no labels. Text becomes int64
            class numbers in alphabetical order (see `class_names`), whole numbers stay as they are
            (int64), and other numbers become float32.
        features: the names or positions of the feature columns. By default, all other named columns.
        classes: the label's classes, in the order of their numbers. Give a test file the training set's
            `class_names`, so that both agree even if it lacks a class.
        missing: "error" to stop at a missing value, or "drop" to leave out its row.
        header: whether a row names the columns. Needed only if that row is absent or holds numbers.
        separator, decimal, encoding: these override what is worked out.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        label: str | int | None,
        features: Sequence[str | int] | None = None,
        *,
        classes: Sequence[str] | None = None,
        missing: str = "error",
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        if missing not in ("error", "drop"):
            raise ValueError(f"missing must be 'error' or 'drop', not {missing!r}.")
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
        if separator is not None and len(separator) != 1:
            raise ValueError(f"separator must be one character, not {separator!r}.")
        if classes is not None:
            classes = listed(classes, label)
        path = Path(path).expanduser()
        try:
            text, separator = text_and_separator(path, separator, encoding)
            table = None
            with suppress(ValueError):  # the careful way mends what was wrong, or says what and where it is
                if decimal != ",":
                    table = read_clean(text, separator, header, label, features, classes)
            table = table or read_carefully(
                read_sheet(text, separator, header), label, features, classes, missing, decimal
            )
            names = table.label_name, table.feature_names, table.class_names
            meaning = Meaning(path.resolve(), path.stat().st_mtime_ns, *names)
            if features is None:
                check_columns(meaning, HELD.values())
            if classes is None and table.class_names:
                check_classes(meaning, HELD.values(), encoding)
        except ValueError as error:
            raise ValueError(f"{path.name}: {error}") from None
        super().__init__(table.features, table.labels, table.feature_names, table.class_names)
        HELD[self] = meaning


def listed(classes: Sequence[str], label: Column | None) -> list[str] | None:
    """The names given as `classes`. A training set with numbers for labels has none to give."""
    if isinstance(classes, str | set | frozenset):
        raise ValueError(f"classes must be a list of names, in the order of their numbers, not {classes!r}.")
    names = [str(name) for name in classes]
    if len(in_order(names)) < len(names):
        raise ValueError(f"classes lists a name twice: {names}.")
    if names and label is None:
        raise ValueError("classes was given, but label is None. Name the column that holds them.")
    return names or None


def read_carefully(
    sheet: Sheet, label: Column | None, features: Columns, classes: Classes, missing: str, decimal: str | None
) -> Table:
    """Read each cell as a spreadsheet may have written it."""
    targets = [] if label is None else [find_column(sheet, label)]
    inputs = feature_columns(sheet, features, targets)
    refuse_totals(sheet)
    sheet = sheet._replace(rows=complete_rows(sheet, inputs + targets, missing))
    decimal = decimal or find_decimal_mark(sheet, inputs + targets)
    values = np.stack([numbers(sheet, column, decimal) for column in inputs], axis=1, dtype=np.float32)
    labels, class_names = read_labels(sheet, targets[0], decimal, classes) if targets else (None, [])
    label_name = sheet.names[targets[0]] if targets else ""
    return Table(values, labels, [sheet.names[column] for column in inputs], class_names, label_name)


def read_clean(
    text: str, separator: str, header: bool | None, label: Column | None, features: Columns, classes: Classes
) -> Table | None:
    """Read a long file of plain numbers in one call of NumPy. Any other gives None, or a ValueError."""
    lines = text.splitlines(keepends=True)
    start = "".join(lines[: 2 * ROWS_TO_GUESS_FROM])
    if len(start) == len(text):
        return None
    sheet = read_sheet(start, separator, header)
    targets = [] if label is None else [find_column(sheet, label)]
    inputs, skipped = feature_columns(sheet, features, targets), sheet.rows[0].number - 1
    has_points = separator == "," or "." not in text or tells_point(sheet, inputs)
    if not has_points or not all(sheet.names[1:]) or has_stray_quote(text, separator):
        return None

    # The other columns may hold text, so their cells are set aside, and NumPy gets a 0 for each.
    others: dict[int, list[str]] = {column: [] for column in range(len(sheet.names)) if column not in inputs}
    converters: Any = {
        at: lambda cell, cells=cells: cells.append(cell.strip()) or 0 for at, cells in others.items()
    }
    table = np.loadtxt(lines[skipped:], float, None, separator, converters, ndmin=2, quotechar='"')
    rows = [Row(0, list(row)) for row in zip(*others.values())]
    rest = Sheet([sheet.names[at] for at in others], rows, separator)
    if table.shape[1] != len(sheet.names) or not -LARGEST <= table.min() <= table.max() <= LARGEST:
        return None
    if not sheet.names[0] and features is None and 0 not in targets and not is_index(others[0]):
        return None
    labels, class_names, label_name = None, list[str](), ""
    if others:
        refuse_totals(rest)
    for column in map(list(others).index, targets):
        complete_rows(rest, [column], "error")
        if find_decimal_mark(rest, [column]) != ".":
            return None
        (labels, class_names), label_name = read_labels(rest, column, ".", classes), rest.names[column]
    values = table.astype(np.float32).take(inputs, 1)
    return Table(values, labels, [sheet.names[at] for at in inputs], class_names, label_name)


def has_stray_quote(text: str, separator: str) -> bool:
    """Whether some quote does anything but enclose a whole cell, on one line."""
    inside = f"[^{re.escape(separator)}\\r\\n]"
    return '"' in re.sub(f'"(?<!{inside}")[^"\\r\\n]*"(?!{inside})', "", text)


def tells_point(sheet: Sheet, columns: list[int]) -> bool:
    """Whether some cell is a number only if the point is the decimal mark."""
    return any(parse(row.cells[column], ",") is None for row in sheet.rows for column in columns)


def place(sheet: Sheet, row: Row, column: int) -> str:
    """Where a cell is and what it holds, to start an error message."""
    cell = row.cells[column]
    shown = cell if len(cell) <= 40 else cell[:40] + "..."
    return f"row {row.number}, column {sheet.names[column] or column!r} holds {shown!r}"


def find_column(sheet: Sheet, wanted: str | int) -> int:
    names = sheet.names
    if not isinstance(wanted, str):
        found = [wanted % len(names)] if -len(names) <= wanted < len(names) else []
    elif wanted in names:
        found = [names.index(wanted)]
    else:
        found = [at for at, name in enumerate(names) if name.casefold() == wanted.strip().casefold()]
    if len(found) != 1:
        raise ValueError(f"there is no column {wanted!r}. The columns are {names}.")
    return found[0]


def feature_columns(sheet: Sheet, wanted: Sequence[str | int] | None, targets: list[int]) -> list[int]:
    if wanted is None:
        columns = [column for column in range(len(sheet.names)) if column not in targets]
        named = [column for column in columns if sheet.names[column]]
        for column in (column for column in columns if not sheet.names[column]):
            row = next((row for row in sheet.rows if row.cells[column]), None)
            if row and not (column == 0 and is_index([row.cells[0] for row in sheet.rows])):
                raise ValueError(
                    f"{place(sheet, row, column)}, but has no name. Name it to use it. "
                    f"To leave it out, pass features={[sheet.names[at] for at in named]}."
                )
        columns = named
    else:
        columns = [find_column(sheet, name) for name in ([wanted] if isinstance(wanted, str) else wanted)]
    if targets and targets[0] in columns:
        raise ValueError(f"column {sheet.names[targets[0]]!r} is both a feature and the label. Set label=.")
    if not columns:
        raise ValueError(f"there is no column of features among {sheet.names}. Check label= and separator=.")
    return columns


def is_index(cells: list[str]) -> bool:
    """Whether the cells surely just count or name the rows, as pandas and R do in a first column."""
    if not all(cell.isdecimal() for cell in cells):
        return len(set(cells)) == len(cells) and all(cell[:1].isalpha() for cell in cells)
    found = [int(cell) for cell in cells]
    first = min(found)
    counted = list(range(first, first + len(found)))
    return sorted(found) == counted if first <= 1 else found == counted and len(found) >= 10


def refuse_totals(sheet: Sheet) -> None:
    """A last row of totals would pass for one more sample."""
    *others, last = sheet.rows
    for column, cell in enumerate(last.cells):
        if cell.lower().rstrip(":") in TOTALS and others and all(row.cells[column] != cell for row in others):
            raise ValueError(f"{place(sheet, last, column)}, so the row looks like a summary. Delete it.")


def complete_rows(sheet: Sheet, columns: list[int], missing: str) -> list[Row]:
    kept = []
    for row in sheet.rows:
        gap = next((column for column in columns if row.cells[column].lower() in MISSING), None)
        if gap is None:
            kept.append(row)
        elif missing == "error":
            raise ValueError(
                f"{place(sheet, row, gap)}: the value is missing. "
                "Fill it in, or pass missing='drop' to leave out such rows."
            )
    if not kept:
        raise ValueError("every row has a missing value. Pass features= to leave out the empty columns.")
    return kept


def find_decimal_mark(sheet: Sheet, columns: list[int]) -> str:
    """The mark that the first telling cell uses. '1,234' tells nothing: it reads both ways."""
    doubt = None
    for row in sheet.rows:
        for column in columns:
            with_point, with_comma = parse(row.cells[column], "."), parse(row.cells[column], ",")
            if (with_point is None) != (with_comma is None):
                return "," if with_point is None else "."
            # Where commas separate the cells, a point is the decimal mark unless a cell says otherwise.
            if with_point != with_comma and (sheet.separator != "," or "," in row.cells[column]):
                doubt = doubt or f"{place(sheet, row, column)}, which is {with_point:g} or {with_comma:g}"
    if doubt:
        raise ValueError(f"{doubt}. Pass decimal='.' or decimal=',' to say which mark starts the fraction.")
    return "."


def numbers(sheet: Sheet, column: int, decimal: str) -> np.ndarray:
    values = np.empty(len(sheet.rows))
    for at, row in enumerate(sheet.rows):
        value = parse(row.cells[column], decimal)
        if value is not None and abs(value) <= LARGEST:
            values[at] = value
        elif value is not None:
            raise ValueError(f"{place(sheet, row, column)}, which is too large for float32.")
        elif is_number(row.cells[column]):
            raise ValueError(f"{place(sheet, row, column)}, but the file's decimal mark is {decimal!r}.")
        else:
            raise ValueError(
                f"{place(sheet, row, column)}, which is not a number. Correct it, pass "
                "features=[...] without this column, or name it as label= if it holds the classes."
            )
    return values


def read_labels(sheet: Sheet, column: int, decimal: str, classes: Classes) -> tuple[np.ndarray, list[str]]:
    """The labels, and the class names if the column is text."""
    cells = [" ".join(row.cells[column].split()) for row in sheet.rows]
    if classes or 2 * sum(map(is_number, cells)) <= len(cells):
        classes = classes or classes_among(sheet, column, cells)
        return class_numbers(sheet, column, cells, classes), list(classes)
    values = numbers(sheet, column, decimal)
    whole = (values % 1 == 0).all() and abs(values).max() < LARGEST_EXACT_INTEGER
    is_integer = whole and not any(decimal in cell for cell in cells)
    return values.astype(np.int64 if is_integer else np.float32), []


def classes_among(sheet: Sheet, column: int, cells: list[str]) -> list[str]:
    if len(set(cells)) == len(cells) > 2 and all(re.search(r"\d", cell) for cell in cells):
        raise ValueError(
            f"{place(sheet, sheet.rows[0], column)}, and no two rows share a label, so these are not "
            "classes. If they are measurements, remove the units. Otherwise check label=."
        )
    spellings: dict[str, str] = {}
    for row, cell in zip(sheet.rows, cells):
        if (first := spellings.setdefault(plain(cell), cell)) != cell:
            raise ValueError(
                f"{place(sheet, row, column)}, but earlier rows say {first!r}. Use one spelling."
            )
    return in_order(spellings.values())


def class_numbers(sheet: Sheet, column: int, cells: list[str], classes: Sequence[str]) -> np.ndarray:
    known = {plain(name): number for number, name in enumerate(classes)}
    number_of = {cell: known.get(plain(cell)) for cell in set(cells)}
    for row, cell in zip(sheet.rows, cells):
        if number_of[cell] is None:
            raise ValueError(f"{place(sheet, row, column)}, which is not among classes={classes}. Add it.")
    return np.array([number_of[cell] for cell in cells], dtype=np.int64)
