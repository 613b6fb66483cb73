"""What differs when Python itself runs in a web page, under Pyodide. docs/site.md has the whole story."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from .files import write_atomically

IN_BROWSER = sys.platform == "emscripten"
# The course's site sets this to the address of the files that it serves on first use.
ON_DEMAND = "TINYTORCH_ON_DEMAND"


class NotInBrowser(Exception):
    """Something can't be done in this page. The course's site shows the message alone, with no traceback."""


class NotLoaded(NotInBrowser):
    """A package or a file that should work in a page did not arrive. Unlike a limit, this fails its cell."""


def desktop_only(what: str) -> NotInBrowser:
    """The error for `what`, such as "MPI", which no browser has."""
    return NotInBrowser(f"{what} can't run in a browser, so this needs the course installed on a computer.")


def download(url: str, what: str) -> bytes:
    """Wait for a file, as an import must. A page allows that in a worker, which is where kernels run."""
    from js import XMLHttpRequest
    from pyodide.ffi import JsException

    request = XMLHttpRequest.new()
    request.open("GET", url, False)
    request.responseType = "arraybuffer"
    with suppress(JsException):  # the status is then 0
        request.send()
    if request.status != 200:
        raise NotLoaded(f"{what} could not be downloaded. Check your connection, then run the cell again.")
    return request.response.to_bytes()


def fetched(path: Path) -> Path:
    """`path`, a large file of this package. The site leaves those out until they are needed."""
    if ON_DEMAND in os.environ and not path.exists():
        write_atomically(path, download(os.environ[ON_DEMAND] + path.name, path.name))
    return path
