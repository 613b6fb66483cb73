"""Watching a model's layers being called, in either library."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._core.events import listening


@contextmanager
def watching(
    modules: Iterable[Any], torch: Any, enter: Callable[..., None], leave: Callable[..., None]
) -> Iterator[None]:
    """Call `enter(module, inputs)` before each module runs, and `leave(module, inputs, output)` after."""
    watched = {id(module): module for module in modules}

    def listener(module: Any, inputs: Any, proceed: Callable[[], Any]) -> Any:
        if id(module) not in watched:
            return proceed()
        enter(module, inputs)
        output = proceed()
        leave(module, inputs, output)
        return output

    with ExitStack() as stack:
        if torch.__name__ == "tinytorch":
            stack.enter_context(listening(module=listener))
        else:  # PyTorch has no events, so its modules get hooks for the while
            for module in watched.values():
                stack.enter_context(module.register_forward_pre_hook(enter))
                stack.enter_context(module.register_forward_hook(leave))
        yield
