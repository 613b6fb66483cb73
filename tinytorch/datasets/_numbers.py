"""Numbers as spreadsheets write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5, 12%, $5, (5), TRUE."""

import re

# Typographic minus signs, the spaces and quotes that group digits, and full-width characters.
PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019\uff0e\uff0c\uff0d", "--   '.,-")
CURRENCY = "(?:[$€£¥₹₩₽] ?)?"
MARK = re.compile("[.,\uff0e\uff0c]")
TRUTH = {"true": 1.0, "false": 0.0}


def pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+-]?){CURRENCY}([+-]?)((?:{digits})(?:[eE][+-]?\d+)?) ?(?:(%)|{CURRENCY})")


PATTERNS = {".": pattern(".", ","), ",": pattern(",", ".")}
TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def parse(cell: str, decimal: str) -> float | None:
    """The cell's value if `decimal` is the decimal mark, or None if it is then no number."""
    cell = cell.strip()
    if cell.startswith("(") and cell.endswith(")"):  # the accountants' minus sign
        cell = f"-{cell[1:-1]}"
    match = PATTERNS[decimal].fullmatch(cell if cell.isascii() else cell.translate(PLAIN))
    if match is None or (match[1] and match[2]):
        return TRUTH.get(cell.lower())
    value = float(match[1] + match[2] + match[3].translate(TO_PYTHON[decimal]))
    return value / 100 if match[4] else value


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None
