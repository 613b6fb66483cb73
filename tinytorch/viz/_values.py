"""Reads tensors, ours or PyTorch's, without changing them, and writes their numbers briefly."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_pytorch(value: object) -> bool:
    """Whether `value` is a tensor of real PyTorch. This never imports PyTorch."""
    tensor_class = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor_class is not None and isinstance(value, tensor_class) and not is_tinytorch(value)


def is_tinytorch(value: object) -> bool:
    """Whether `value` is one of our tensors."""
    is_ours = any(cls.__module__.startswith("tinytorch.") for cls in type(value).__mro__)
    return is_ours and hasattr(value, "_array")


def is_tensor(value: object) -> bool:
    """Whether `value` is a tensor of either library."""
    return is_tinytorch(value) or is_pytorch(value)


def tensors_in(value: Any) -> list[Any]:
    """The tensors in a model's inputs or result, which may be nested in tuples, lists and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if is_tensor(value) else []


def library_of(tensor: Any) -> Any:
    """The module that `tensor` belongs to: PyTorch, or else tinytorch."""
    return sys.modules["torch" if is_pytorch(tensor) else "tinytorch"]


def to_numpy(value: Any, *, copy: bool = True) -> np.ndarray:
    """A host copy of a tensor (or array, list or number). bfloat16 comes back as float32.

    It records nothing in the graph and leaves the tensor as it was. Without `copy`, the result may be the
    tensor's own memory: only read it.
    """
    if is_pytorch(value):
        value = value.detach().cpu().resolve_conj().resolve_neg()
        value = (value.float() if dtype_name(value) == "bfloat16" else value).numpy()
    elif is_tinytorch(value):
        value = value._array if isinstance(value._array, np.ndarray) else value.detach().cpu()._array
    array = np.array(value) if copy else np.asarray(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def dtype_name(tensor: Any) -> str:
    """A dtype's name without its library, such as ``float32``."""
    return str(tensor.dtype).rpartition(".")[2]


def format_shape(shape: Sequence[int]) -> str:
    """A shape as Python writes a tuple: ``(2, 3)``."""
    return str(tuple(int(size) for size in shape))


def format_number(number: Any, digits: int = 4) -> str:
    """A number in at most `digits` significant digits."""
    if isinstance(number, bool | int | np.bool_ | np.integer):
        return str(number)
    if isinstance(number, complex | np.complexfloating):
        return f"{number.real + 0.0:.{digits}g}{number.imag + 0.0:+.{digits}g}j"
    return f"{float(number) + 0.0:.{digits}g}"  # adding zero turns -0 into 0
