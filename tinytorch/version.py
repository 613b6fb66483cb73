"""What this build was made with. CUDA's version belongs to the installed CuPy: see `tinytorch doctor`."""

import sys

from ._base.errors import missing_names

__all__ = ["cuda", "hip"]

cuda = None
hip = None


def __getattr__(name: str) -> str:
    if name == "__version__":
        return str(sys.modules["tinytorch"].__version__)
    return missing_names(__name__)(name)
