"""Data parallelism: every rank holds the whole model and trains on its own part of each batch."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tinytorch as torch
from tinytorch import nn
from tinytorch.distributed._collectives import ReduceOp, all_reduce, broadcast, resolve


class DistributedDataParallel(nn.Module):
    """Keep the ranks' copies of `module` equal.

    They start from rank 0's parameters, and `backward` averages each gradient over the ranks, so every
    optimiser takes the same step. Buffers, such as batch-norm statistics, follow rank 0's while training.
    """

    def __init__(self, module: nn.Module, *, broadcast_buffers: bool = True) -> None:
        super().__init__()
        self.module = module
        self.broadcast_buffers = broadcast_buffers
        self.require_backward_grad_sync = True
        self._averaging = False  # whether the coming backward pass communicates
        self._buffers_may_differ = True
        for name, parameter in module.named_parameters():
            broadcast(parameter, src=0)
            if parameter.requires_grad:
                parameter.register_post_accumulate_grad_hook(functools.partial(self._average, name))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self._buffers_may_differ:
            for buffer in self.module.buffers():
                broadcast(buffer.data, src=0)  # .data: an earlier forward pass may have saved the buffer
        self._buffers_may_differ = torch.is_grad_enabled() and self.require_backward_grad_sync
        if torch.is_grad_enabled():
            self._averaging = self.require_backward_grad_sync
        return self.module(*args, **kwargs)

    def _average(self, name: str, parameter: Any) -> None:
        if self._averaging:
            # Ranks that took different branches would otherwise average different parameters' gradients.
            resolve(None).meet(f"averaging the gradient of {name}")
            all_reduce(parameter.grad, ReduceOp.AVG)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Accumulate gradients without communicating. The first pass after this block averages the total."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before
