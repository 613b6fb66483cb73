"""`Function` under its long name, and a decorator for its `backward`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._base.errors import explained
from .._core.data import TensorBase, mode
from ._function import Context as FunctionCtx
from ._function import Function
from ._modes import no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class Error(Function):
    """Passes a gradient on, and refuses to be differentiated."""

    @staticmethod
    def forward(ctx: Any, grad: Any) -> Any:
        return grad.clone()

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        first_line = "trying to differentiate twice a function that was marked with @once_differentiable"
        raise explained(
            RuntimeError, first_line, fix="Write backward with tensor ops, and drop the decorator."
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that autograd can't follow, so that a second derivative is an error and not wrong."""

    def marked(grad: Any) -> Any:
        return grad if grad is None else Error.apply(grad.detach().requires_grad_())

    @wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            found = fn(ctx, *grads)
        if not (mode.grad and any(isinstance(grad, TensorBase) and grad.requires_grad for grad in grads)):
            return found
        return tuple(map(marked, found)) if isinstance(found, tuple) else marked(found)

    return backward
