"""Which line of the learner's is running."""

import linecache
import os
import site
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_LIBRARY = f"{Path(__file__).parents[1]}{os.sep}"
# A browser has no folder of the user's, and keeps the standard library in a zip file.
_STANDARD = (sysconfig.get_path("stdlib"), os.path.dirname(linecache.__file__), "<frozen")
_PACKAGES = [*site.getsitepackages(), site.getusersitepackages()]  # on Windows, with the environment's root
_INSTALLED = (*(each for each in _PACKAGES if each and each.endswith("-packages")), *_STANDARD)
_is_learners: dict[str, bool] = {}


class Place(NamedTuple):
    file: str
    line: int

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()


def here() -> Place:
    """The innermost running line that belongs to no installed package."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        file = frame.f_code.co_filename
        if file not in _is_learners:
            _is_learners[file] = not file.startswith((_LIBRARY, *_INSTALLED))
        if _is_learners[file]:
            return Place(file, frame.f_lineno)
        frame = frame.f_back
    return Place("", 0)


def inside(*functions: str) -> bool:
    """Whether the learner's line has called one of these functions of the library, and it is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_LIBRARY):
        if frame.f_code.co_name in functions:
            return True
        frame = frame.f_back
    return False
