"""Writing files without ever losing one."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside the file, then rename, so that a crash leaves either the old file or the new one."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK))
    if is_special or not os.path.basename(path):
        with open(path, "wb") as file:  # a device or a pipe; for a folder or a read-only file, this raises
            yield file
        return
    target = Path(os.path.realpath(path))  # keep a symbolic link, and replace what it points to
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.partial")
    try:
        with open(temporary, "xb") as file:
            if target.is_file():
                shutil.copymode(target, temporary)  # first, so that private content is never readable
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):  # name the file that was asked for
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """`replacing`, for content that is all in memory."""
    with replacing(path) as file:
        file.write(content)


def create(path: Path, content: bytes) -> bool:
    """Write `path` unless something of that name exists. Returns whether it was written."""
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return True


def free_name(path: Path) -> Path:
    """`path`, or the first of `name-2.ext`, `name-3.ext`, ... that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))
