"""Neural networks: `Module`, layers, losses, and the functions behind them."""

from typing import Any

from tinytorch._base.errors import missing_names

from . import functional, init, modules, utils
from .modules import *  # noqa: F403
from .parameter import Buffer, Parameter, UninitializedParameter

__all__ = ["Buffer", "Parameter", "UninitializedParameter", "functional", "init", "utils"]
__all__ += modules.__all__


def __getattr__(name: str) -> Any:
    if name == "DataParallel":
        return __getattr__("parallel").DataParallel
    # `parallel` brings in the distributed package, which most programs never need.
    return missing_names(__name__, lazy=["parallel"])(name)
