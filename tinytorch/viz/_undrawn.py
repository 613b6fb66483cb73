"""What a view gives when the site could not load a package that draws it."""

import os

from .._base.browser import NotLoaded
from ._picture import Picture
from ._svg import message


class Undrawn(Picture):
    """Words in a picture's place, so that the code around it, such as a training loop, runs to its end."""

    def __init__(self, error: NotLoaded, figures: str = "") -> None:
        words = message("No picture here.", f"{error} Your code runs on without it. {figures}".strip())
        super().__init__(words.data, words.format, words.alt, words._width)
        self._error = error

    def save(self, path: str | os.PathLike[str]) -> None:
        raise self._error

    def __repr__(self) -> str:
        return self.alt
