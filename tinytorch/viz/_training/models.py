"""Runs a model for a picture, and leaves it as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def require_module(model: Any, view: str) -> None:
    """Refuse anything but an ``nn.Module`` of either library."""
    wanted = f"viz.{view} needs an nn.Module"
    if isinstance(model, type):
        raise TypeError(f"{wanted}, but got the class {model.__name__}: create one first.")
    if not hasattr(model, "named_parameters"):
        raise TypeError(f"{wanted}, but got {type(model).__name__}.")


def hidden_layers(model: Any) -> list[tuple[str, Any]]:
    """The layers that a model keeps in a plain list, tuple or dict, where ``parameters()`` doesn't look."""
    known = {id(module) for module in model.modules()}

    def search(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
        if isinstance(value, list | tuple | dict) and depth and len(value) <= 1000:  # a longer one is data
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from search(f"{name}[{key!r}]", each, depth - 1)
        elif hasattr(value, "named_modules") and not isinstance(value, type) and id(value) not in known:
            yield name, value

    return [
        found
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        for found in search(f"{prefix}.{name}".lstrip("."), value, 3)
    ]


@contextmanager
def observing(model: Any, library: Any) -> Iterator[None]:
    """Evaluation mode without a graph, so that batch statistics and the random stream stay untouched."""
    with ExitStack() as undo, library.no_grad():
        for module in model.modules() if hasattr(model, "modules") else ():
            undo.callback(setattr, module, "training", module.training)
            module.training = False
        yield
