"""Switches views off while a notebook is being graded, when nobody is looking."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .._base.browser import NotLoaded
from ._undrawn import Undrawn

View = TypeVar("View", bound=Callable[..., Any])


def is_grading() -> bool:
    """Whether the grader is running this notebook."""
    return os.environ.get("TINYTORCH_GRADING") == "1"


class Nothing:
    """Stands in for a view: it shows nothing, and accepts any method call and ``with``."""

    def __getattr__(self, name: str) -> Nothing:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **kwargs: object) -> Nothing:
        return self

    def __getitem__(self, key: object) -> Nothing:
        return self

    def __iter__(self) -> Any:
        return iter(())

    def __enter__(self) -> Nothing:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def _ipython_display_(self) -> None:
        pass


def view(function: View) -> View:
    """Mark a public view. While grading, it returns `Nothing` without running."""

    @functools.wraps(function)
    def unless_grading(*args: Any, **kwargs: Any) -> Any:
        try:
            return Nothing() if is_grading() else function(*args, **kwargs)
        except NotLoaded as error:
            return Undrawn(error)

    return cast(View, unless_grading)
