"""The twelve dtypes by name, so that a view accepts either library's."""

from typing import Any

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
NAMES = ("bool", *INTEGERS, *FLOATS, *COMPLEX)


def name_of(dtype: Any) -> str:
    """The name of a dtype, which may itself be given as a name."""
    name = str(dtype).removeprefix("tinytorch.").removeprefix("torch.")
    if name not in NAMES:
        raise TypeError(f"Expected a dtype such as torch.float32, but got {dtype!r}.")
    return name
