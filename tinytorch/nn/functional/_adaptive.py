"""Adaptive pooling: you give the size of the result, and the windows follow from it."""

import math
from typing import Any

from tinytorch import Tensor, arange
from tinytorch._base.errors import require
from tinytorch._core.recording import renamed
from tinytorch.nn.functional._checks import check_floating
from tinytorch.nn.functional._windows import numbered


def _sizes(function: str, axes: int, input: Tensor, output_size: Any) -> list[int]:
    wanted = output_size if isinstance(output_size, tuple | list) else [output_size] * axes
    kind = RuntimeError if axes == 1 else ValueError
    require(input.dim() > len(wanted), f"Input dimension should be at least {len(wanted) + 1}", kind)
    require(len(wanted) == axes, f"{function}: output_size must be {axes}")
    sizes = [have if size is None else size for size, have in zip(wanted, input.shape[-axes:])]
    require(min(sizes) >= 0, f"{function}: elements of output_size must be greater than or equal to 0")
    require(all(input.shape[-axes:]), f"{function}: Expected input to have non-zero height and width")
    check_floating(function, input)
    return sizes


def _parts(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Cut the last dimension into `count` parts. Short ones repeat their end; the mask marks the repeats."""
    length = x.shape[-1]
    edges = arange(count + 1, device=x.device).unsqueeze(1) * length
    starts, lasts = edges[:-1] // max(count, 1), (edges[1:] - 1) // max(count, 1)
    places = starts + arange(length // max(count, 1) + 2, device=x.device)
    return x[..., places.minimum(lasts)], places > lasts


def _for_axes(axes: int) -> tuple[Any, Any]:
    """Both kinds of pooling. They shrink the last axis and move it to the front, once for each axis."""

    def finished(out: Tensor, kind: str) -> Tensor:
        name = "SqueezeBackward1" if axes == 1 else f"Adaptive{kind}Pool{axes}DBackward0"
        return renamed(out.contiguous(), name)

    def adaptive_avg_pool(input: Tensor, output_size: Any) -> Tensor:
        """Average `(N, C, *size)`, of any size, down to `output_size`."""
        sizes = _sizes(f"adaptive_avg_pool{axes}d", axes, input, output_size)
        if set(sizes) == {1}:
            out = input.mean(tuple(range(-axes, 0)), keepdim=True)
            return finished(out, "Avg") if axes == 1 else out
        for count in reversed(sizes):
            parts, repeats = _parts(input, count)
            input = (parts.masked_fill(repeats, 0).sum(-1) / (~repeats).sum(-1)).movedim(-1, -axes)
        return finished(input, "Avg")

    def adaptive_max_pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        """Shrink `(N, C, *size)`, of any size, to `output_size`, keeping the largest number of each part."""
        sizes, size = _sizes(f"adaptive_max_pool{axes}d", axes, input, output_size), input.shape[-axes:]
        if return_indices:
            indices = arange(math.prod(size), device=input.device).view(size).expand(input.shape)
        for count in reversed(sizes):
            input, winners = _parts(input, count)[0].max(-1)
            input = input.movedim(-1, -axes)
            if return_indices:
                indices = _parts(indices, count)[0].gather(-1, winners[..., None])[..., 0].movedim(-1, -axes)
        return (finished(input, "Max"), indices.contiguous()) if return_indices else finished(input, "Max")

    return numbered(adaptive_avg_pool, axes), numbered(adaptive_max_pool, axes)


adaptive_avg_pool1d, adaptive_max_pool1d = _for_axes(1)
adaptive_avg_pool2d, adaptive_max_pool2d = _for_axes(2)
adaptive_avg_pool3d, adaptive_max_pool3d = _for_axes(3)
