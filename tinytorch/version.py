"""What this build was made with. CUDA's version belongs to the installed CuPy: see `tinytorch doctor`."""

__all__ = ["cuda", "hip"]

cuda = None
hip = None
