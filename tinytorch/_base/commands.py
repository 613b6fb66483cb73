"""Commands for messages, spelled so that they work as typed, however this copy was installed.

After `python start.py`, the user's terminal has no `tinytorch`, and its `python` is not the one in .venv.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

LAUNCHER = Path(__file__).resolve().parents[2] / "start.py"
# start.py sets this to the Python that it was started with, as the user typed it.
LAUNCHED_WITH = "TINYTORCH_LAUNCHED_WITH"


def tinytorch_command(*words: object) -> str:
    """`tinytorch_command("reset", 3)` is `python start.py reset 3`, `tinytorch reset 3`, or the like."""
    if python := os.environ.get(LAUNCHED_WITH):
        return _join(python, LAUNCHER.name if Path(LAUNCHER.name).resolve() == LAUNCHER else LAUNCHER, *words)
    found = shutil.which("tinytorch")
    if found and Path(found).parent == Path(sys.executable).parent:
        return _join("tinytorch", *words)
    return python_command("-m", "tinytorch", *words)


def python_command(*words: object) -> str:
    """A command for this very Python. It has the whole path: a kernel cannot know a terminal's PATH."""
    return _join(sys.executable, *words)


def pip_command(*words: object) -> str:
    """`pip_command("install", "onnx")` installs where this copy of tinytorch will find it."""
    return python_command("-m", "pip", *words)


def _join(*words: object) -> str:
    line = " ".join(_quote(str(word)) for word in words)
    # PowerShell takes a command that starts with a quote for a string, so its drive stays outside.
    return re.sub(r'^"([A-Za-z]:\\)', r'\1"', line)


def _quote(word: str) -> str:
    if sys.platform == "win32":
        return word if re.fullmatch(r"[\w.:=/\\-]+", word) else f'"{word}"'
    # Double quotes are what the docs show for `package[extra]`, since every shell takes them.
    return f'"{word}"' if re.fullmatch(r"[\w-]+\[[\w,]+\]", word) else shlex.quote(word)
