"""Turns a file, as a spreadsheet or a person saved it, into column names and rows of text."""

from __future__ import annotations

import codecs
import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ._numbers import is_number

MAX_BYTES = 100 * 2**20
ROWS_TO_GUESS_FROM = 200
CHARACTERS_TO_GUESS_FROM = 4 * 2**20
# The comma comes last and loses ties, because it may be the decimal mark.
SEPARATORS = "\t;|,"
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}
INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\x1a]")


class Row(NamedTuple):
    """The cells of one row, and the row's number as a spreadsheet shows it."""

    number: int
    cells: list[str]


class Sheet(NamedTuple):
    """A rectangular table of text. A column without a heading has the name ''."""

    names: list[str]
    rows: list[Row]
    separator: str


def text_and_separator(path: Path, separator: str | None, encoding: str | None) -> tuple[str, str]:
    """The file's text, tidied, and what separates its cells."""
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", read_text(path, encoding)))
    text = re.sub(r'"(?<=\S") +(?=[,;|\t\r\n]|$)', '"', text)  # padding after a closing quote
    if declared := re.match(r'"?sep=(.)"?[\r\n]', text):  # Excel's hint; it shows no row for it
        text, separator = text[declared.end() :].removeprefix("\n"), separator or declared[1]
    start = text[:CHARACTERS_TO_GUESS_FROM]
    return text, separator or max(SEPARATORS, key=lambda candidate: regularity(start, candidate))


def read_sheet(text: str, separator: str, header: bool | None) -> Sheet:
    """Find the table in the text. Raises ValueError with the place and the fix."""
    rows = list(split(text, separator))
    if not rows:
        raise ValueError("the file is empty.")
    rows = rows[count_title_rows(rows, header) :]
    if header is False:
        names = [str(position) for position in range(usual(width(row) for row in rows))]
    else:
        names = column_names(rows.pop(0), certain=bool(header))
    if not rows:
        raise ValueError("there is a header row, but no data under it.")
    for row in rows:
        fit(row, len(names), separator)
    return Sheet(names, rows, separator)


def read_text(path: Path, encoding: str | None) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"the file is over the limit of {MAX_BYTES // 2**20} MB. "
            "Write an IterableDataset that reads it a row at a time."
        )
    if content.startswith(WORKBOOK_SIGNATURES):
        raise ValueError("this is a workbook or a zip archive. Open it, and use Save As to make a CSV file.")
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if content.startswith(mark))
    try:
        text = content.decode(encoding or next(marked, "utf-8"))
    except UnicodeDecodeError as error:
        if encoding:
            raise ValueError(f"byte {error.start} is not {encoding} text. Check encoding=.") from None
        text = content.decode("cp1252", errors="replace")
        if "\0" not in text:
            warnings.warn(
                f"{path.name} is not UTF-8, so it was read as Western European Windows text. "
                "If names look wrong, pass encoding=, or save the file as 'CSV UTF-8'.",
                stacklevel=5,
            )
    if "\0" in text:
        raise ValueError("this is not a text file. If it is UTF-16, pass encoding='utf-16-le'.")
    return text


def split(text: str, separator: str) -> Iterator[Row]:
    """Yield the rows that are not blank."""
    number = 0
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for number, cells in enumerate(reader, 1):
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield Row(number, cells)
    except csv.Error as error:
        raise ValueError(f"row {number + 1} can't be read ({error}). Is a quote left open?") from None


def regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into the same number (over one) of cells."""
    lengths = []
    with suppress(ValueError):  # the rows before a faulty one still count
        for row in islice(split(text, separator), ROWS_TO_GUESS_FROM):
            lengths.append(len(row.cells))
    return max(Counter(length for length in lengths if length > 1).values(), default=0)


def usual(counts: Iterable[int]) -> int:
    """The commonest count, or the largest of several equally common ones."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def width(row: Row) -> int:
    """The number of cells up to the last one that holds something."""
    return max(position for position, cell in enumerate(row.cells, 1) if cell)


def count_title_rows(rows: list[Row], header: bool | None) -> int:
    """Titles and notes above a table fill fewer cells than its rows do."""
    needed = usual(filled(row) for row in rows[:ROWS_TO_GUESS_FROM])
    for position, row in enumerate(rows):
        unnamed_index = not row.cells[0] and filled(row) > 1  # as pandas and R write one
        holds_data = header is False and any(map(is_number, row.cells))
        if holds_data or filled(row) + unnamed_index >= needed:
            return position
    return 0


def column_names(row: Row, certain: bool) -> list[str]:
    names = [" ".join(cell.split()) for cell in row.cells[: width(row)]]
    if not certain and (number := next(filter(is_number, names), None)):
        raise ValueError(
            f"row {row.number} should name the columns, but it holds the number {number}. "
            "Pass header=False if the row is data, or header=True if it is the header."
        )
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(f"row {row.number} has {count} columns called {name!r}. Rename one.")
    return names


def fit(row: Row, columns: int, separator: str) -> None:
    """Give the row one cell per column. Spreadsheets add and drop empty cells at the end."""
    if any(row.cells[columns:]):
        raise ValueError(
            f"row {row.number} has {width(row)} cells, but the table has {columns} columns. "
            f"Name every column, and put quotes around a value that contains {separator!r}."
        )
    row.cells[:] = (row.cells + [""] * columns)[:columns]
