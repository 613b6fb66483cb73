"""The order of a tensor's elements in memory.

An op may return its result in whatever order is quickest; convolution keeps the batch last. Such a tensor is
*loose*. Nobody can tell until they take a view or ask for strides, so only then is it copied into row-major
order. Code to which the order matters gets the array from `array_of`, and needs to know none of this.
"""

from typing import Any

from ...backends._base import Array
from ..data import TensorBase


def array_of(tensor: TensorBase) -> Array:
    """The tensor's array, laid out as PyTorch would have it."""
    if tensor._loose:
        tensor._loose = False
        array = tensor._array
        is_a_part = getattr(array.base, "nbytes", 0) > array.nbytes  # the op's scratch work must not be saved
        if is_a_part or not array.flags.c_contiguous:
            tensor._array = tensor._backend.run(_RowMajor, [array])
    return tensor._array


class _RowMajor:
    """The copy that `array_of` launches. It changes no value, so listeners don't hear of it."""

    name, syncs = "contiguous", False

    @staticmethod
    def forward(xp: Any, x: Array) -> Array:
        return x.copy(order="C")


def strides_of(tensor: TensorBase) -> tuple[int, ...] | None:
    """The strides that `array_of` would give, or None for row-major order. It copies nothing."""
    return None if tensor._loose or tensor._array.flags.c_contiguous else tensor._array.strides


def as_it_lies(tensor: TensorBase) -> None:
    """Declare that the order which the tensor's array has now is the one that users see."""
    tensor._loose = False


def laid_out_like(copy: Any, source: TensorBase) -> Any:
    """A copy keeps its source's order in memory, so `x.T.clone()` is as transposed as `x.T`."""
    copy._loose = source._loose or 0 in source._array.strides
    return copy


def memory_order(tensor: TensorBase) -> list[int]:
    """The dimensions, from the one with the longest stride to the one with the shortest."""
    strides = tensor._array.strides
    return sorted(range(len(strides)), key=lambda dim: -strides[dim])


class Traced:
    """A tensor's layout during a trace. A replay must repeat it, because the traced views rely on it."""

    def __init__(self, tensor: TensorBase) -> None:
        self.began_loose = self.stayed_loose = tensor._loose

    def update(self, tensor: TensorBase) -> None:
        """Look at the traced tensor again, as it is about to be used."""
        self.stayed_loose &= tensor._loose

    def repeat(self, tensor: TensorBase, is_input: bool = False) -> None:
        """Lay out the tensor that stands in for the traced one."""
        if not is_input:
            tensor._loose = self.began_loose
        if not self.stayed_loose:
            array_of(tensor)
