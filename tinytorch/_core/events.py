"""What can be listened to. The profiler, the compiler's tracer and the viewers are listeners.

A listener is a function `(subject, args, proceed)` that returns `proceed()`, so it can act before and after.

    event       subject            args
    op          the op             its arguments
    module      the module         its arguments, positional and then named
    backward    the outputs        the tensors whose gradients were asked for: () stands for all the leaves
    step        the optimiser      ()
    zero_grad   its owner          ()

The listeners of an event are in `mode.on_EVENT`. While that is empty, looking there is the only cost.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from ..backends._base import CPU
from .data import TensorBase, mode, switched

Listener = Callable[[Any, Sequence[Any], Callable[[], Any]], Any]


@contextlib.contextmanager
def listening(**listeners: Listener) -> Iterator[None]:
    """Hear of this thread's events for a `with` block: `listening(op=f, step=g)`."""
    joined = {f"on_{event}": listener for event, listener in listeners.items()}
    vars(mode).update({field: (*getattr(mode, field), listener) for field, listener in joined.items()})
    try:
        yield
    finally:  # others may have come or gone meanwhile
        for field, listener in joined.items():
            setattr(mode, field, tuple(each for each in getattr(mode, field) if each is not listener))


def announce(listeners: Sequence[Listener], subject: Any, args: Sequence[Any], proceed: Any) -> Any:
    """Run `proceed` inside all the listeners."""
    for listener in listeners:
        proceed = partial(listener, subject, args, proceed)
    return proceed()


def announced(event: str) -> Callable[[Any], Any]:
    """Decorate the method that is called `event`. An override that calls its parent's is announced once."""
    field = f"on_{event}"

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            listeners = getattr(mode, field)
            if not listeners or mode.announcing == (field, id(self)):
                return method(self, *args, **kwargs)
            with switched(announcing=(field, id(self))):
                return announce(listeners, self, (), partial(method, self, *args, **kwargs))

        return wrapper

    return decorate


def announce_op(op: Any, args: Sequence[Any], run: Callable[..., Any]) -> Any:
    """Announce `run(*args)`. Ops inside an op or a listener go unheard, so `run` may be the caller itself."""
    listeners, mode.on_op = mode.on_op, ()
    try:
        return announce(listeners, op, args, partial(run, *args))
    finally:
        mode.on_op = listeners


def untraceable(reason: str) -> None:
    """Tell whoever is building a graph that the program did something that no op stands for."""
    for listener in mode.on_op:
        if getattr(listener, "builds_a_graph", False):
            listener.refuse(reason)


class Action:
    """Something that is announced as an op, though no forward is launched for it, such as `detach`."""

    view = random = promote = False
    parameters = ()

    def __init__(self, name: str, syncs: bool = False, writes: Sequence[int] = ()) -> None:
        self.name, self.syncs, self.writes = name, syncs, writes


READ = Action("read", syncs=True)


def read(tensor: TensorBase) -> np.ndarray:
    """The tensor's values on the host. Everything that shows Python a value comes through here."""
    if mode.on_op:
        return announce_op(READ, (tensor,), read)
    return tensor._array if tensor._backend is CPU else tensor._backend.to_host(tensor._array)
