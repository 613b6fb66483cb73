"""Watching ops go by. The profiler, the compiler's tracer and anomaly detection are observers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from ..backends._base import CPU
from .data import TensorBase, mode, switched


class Event:
    """Something that observers hear of as if it were an op, though no forward is launched for it."""

    view = random = promote = False
    parameters = ()

    def __init__(self, name: str, syncs: bool = False, writes: Sequence[int] = ()) -> None:
        self.name, self.syncs, self.writes = name, syncs, writes


def observe(observer: Callable[[Any, Sequence[Any], Callable[[], Any]], Any]) -> AbstractContextManager[None]:
    """Route this thread's ops through `observer(op, args, proceed)`, which must return `proceed()`.

    It also hears of in-place writes (`op.writes`), of `detach`, and of each `read` of values by the host.
    Ops that the observer itself runs are not reported.
    """
    return switched(observers=(*mode.observers, observer))


def notify(op: Any, args: Sequence[Any], proceed: Callable[[], Any]) -> Any:
    """Run `proceed` inside all the observers. It finds none, so a function can pass a call of itself."""
    observers, mode.observers = mode.observers, ()
    try:
        for observer in observers:
            proceed = partial(observer, op, args, proceed)
        return proceed()
    finally:
        mode.observers = observers


READ = Event("read", syncs=True)


def read(tensor: TensorBase) -> np.ndarray:
    """The tensor's values on the host. Everything that shows Python a value comes through here."""
    if mode.observers:
        return notify(READ, (tensor,), partial(read, tensor))
    return tensor._array if tensor._backend is CPU else tensor._backend.to_host(tensor._array)
