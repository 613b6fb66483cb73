"""NumPy's arrays and scalars in a pickle that isn't trusted, as long as they hold numbers or text.

NumPy's own functions believe what they are told, and an array of objects is a table of addresses.
"""

import math
import re
from typing import Any

import numpy as np

from ._names import Forbidden, Name


def _dtype(code: str, *_: bool) -> np.dtype:
    if not re.fullmatch(r"[biufcSU]\d{1,7}", code):
        raise Forbidden(Name("numpy", "dtype"))
    return np.dtype(code, False, True)  # a copy, since its byte order is set afterwards


def _check(content: Any, dtype: Any, shape: tuple[int, ...]) -> None:
    if not (isinstance(dtype, np.dtype) and dtype.kind in "biufcSU"):
        raise Forbidden(Name("numpy", "ndarray"))
    if type(content) not in (bytes, bytearray) or len(content) != math.prod(map(int, shape)) * dtype.itemsize:
        raise ValueError("a NumPy value has the wrong size")


def _scalar(dtype: np.dtype, content: bytes) -> Any:
    _check(content, dtype, ())
    return np.ndarray((), dtype, content)[()]


def set_state(target: np.ndarray | np.dtype, state: Any) -> None:
    """A pickle makes a blank one first, and then fills it in."""
    if isinstance(target, np.dtype):
        target.__setstate__(target.newbyteorder(state[1]).__reduce__()[2])  # type: ignore[attr-defined]
    else:
        version, shape, dtype, is_fortran, content = state
        _check(content, dtype, shape)
        target.__setstate__((version, shape, dtype, is_fortran, content))


PARTS: dict[Name, Any] = {Name("numpy", "dtype"): _dtype, Name("numpy", "ndarray"): Name("numpy", "ndarray")}
for _module in ("numpy._core.multiarray", "numpy.core.multiarray"):  # since NumPy 2, and before it
    PARTS |= {Name(_module, "scalar"): _scalar, Name(_module, "_reconstruct"): lambda *_: np.empty(0)}
