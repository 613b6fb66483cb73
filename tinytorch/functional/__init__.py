"""The rarer top-level functions, which `torch.NAME` loads on first use, and an old home of a few others."""

# ruff: noqa: F401

from .._base.errors import missing_names
from .._ops.joining import meshgrid
from .._ops.norms import cdist, norm
from .._ops.ordering import unique
from .._ops.products import einsum, tensordot
from .._ops.shapes import broadcast_shapes, broadcast_tensors
from .._ops.splitting import split
from ._counts import binomial, poisson
from ._matrices import atleast_1d, atleast_2d, atleast_3d, cartesian_prod, kron, qr, rot90
from ._special import digamma, lgamma, logaddexp, logit, xlogy
from ._statistics import bucketize, corrcoef, cov, histc, histogram, trapz

__all__ = [
    "broadcast_shapes",
    "broadcast_tensors",
    "cdist",
    "einsum",
    "meshgrid",
    "norm",
    "split",
    "tensordot",
    "unique",
]
__getattr__ = missing_names(__name__)
