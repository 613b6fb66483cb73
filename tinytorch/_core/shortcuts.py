"""Short cuts for the commonest calls, where the general way costs more than the work on small tensors.

Each gives exactly what the function that it wraps would, and leaves every other case to that function.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from numpy import asarray

from ..backends._base import CPU, QUIET
from .data import TensorBase, mode, wrap
from .dispatch import FLOATS, Op
from .recording import record


def quick_arithmetic(op: Op, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`x * y` and its kind, for floats on the CPU that need no conversion and aren't views."""
    forward, xp = op.forward, CPU.xp

    def method(x: Any, y: Any) -> Any:
        if x.dtype not in FLOATS or x._backend is not CPU or x._base is not None:
            return general(x, y)
        if type(y) is float or type(y) is int:
            other, tracked, loose = y, x._requires_grad, x._loose
        elif isinstance(y, TensorBase) and y.dtype is x.dtype and y._backend is CPU and y._base is None:
            other, tracked, loose = y._array, x._requires_grad or y._requires_grad, x._loose or y._loose
        else:
            return general(x, y)
        if mode.observers or mode.inference:
            return general(x, y)
        try:
            result = QUIET.copy().run(forward, xp, x._array, other)
        except (ValueError, OverflowError):
            result = None
        if result is None:
            return general(x, y)  # which explains the failure
        out = wrap(asarray(result), CPU, loose)
        if tracked and mode.grad:
            record(op, (x, y), out)
        elif tracked:
            out._cut = "no_grad"
        return out

    return method


def quick_function(op: Op, general: Callable[..., Any]) -> Callable[..., Any]:
    """`x.tanh()` and its kind, on the same terms."""
    forward, xp = op.forward, CPU.xp

    @wraps(general)
    def function(*args: Any, **kwargs: Any) -> Any:
        x = args[0] if len(args) == 1 and not kwargs else None
        if not isinstance(x, TensorBase) or x.dtype not in FLOATS or x._backend is not CPU:
            return general(*args, **kwargs)
        if x._base is not None or mode.observers or mode.inference:
            return general(x)
        out = wrap(asarray(QUIET.copy().run(forward, xp, x._array)), CPU, x._loose)
        if x._requires_grad and mode.grad:
            record(op, args, out)
        elif x._requires_grad:
            out._cut = "no_grad"
        return out

    return function


def quick_row(op: Op, general: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`x[5]` with no history to record, which is how a dataset fetches each sample."""

    @wraps(general)
    def method(x: Any, key: Any) -> Any:
        if type(key) is not int or x._base is not None or x._requires_grad or x._loose or mode.observers:
            return general(x, key)
        where = (key, ...)
        try:
            row = wrap(x._array[where], x._backend)
        except IndexError:
            pass
        else:
            row._base, row._counter, row._path = x, x._counter, (None, op, (where,))
            return row
        return general(x, key)  # which explains the failure

    return method
