"""Eigenvalues of a matrix that need not be symmetric. `linalg` loads this on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base.errors import require
from .._base.types import results
from .._core.dispatch import op
from .._core.public import public
from ..backends._base import Array
from .matrices import _attempt, _check, _over_gaps, solve

if TYPE_CHECKING:
    from .._tensor.tensor import Tensor


def _eig_rule(grad: tuple[Any, Any], a: Tensor, out: tuple[Tensor, Tensor]) -> Tensor:
    values, vectors = out
    inner = (values * 0 if grad[0] is None else grad[0]).diag_embed()
    if grad[1] is not None:
        along = vectors.mH @ grad[1]
        stretch = along.diagonal(0, -2, -1).real.unsqueeze(-2)  # it can't count, since lengths stay 1
        inner = inner + _over_gaps(along - vectors.mH @ (vectors * stretch), values.conj())
    found = solve(vectors.mH, inner @ vectors.mH)
    return found if a.is_complex() else found.real


@op(a=_eig_rule, holomorphic=False, node="LinalgEigBackward0", syncs=True)
def _eig(xp: Any, a: Array) -> tuple[Array, ...]:
    return tuple(each.astype(xp.result_type(a.dtype, "complex64")) for each in _attempt(xp, "eig", a))


@public
def eig(A: Tensor) -> Any:
    """Complex eigenvalues, in no set order, and eigenvectors of length 1 as columns, with no set sign."""
    _check("eig", A)
    require(A.isfinite().all(), "torch.linalg.eig: input tensor should not contain infs or NaNs.")
    return results("linalg_eig", "eigenvalues eigenvectors", *_eig(A))


@public
def eigvals(A: Tensor) -> Tensor:
    """The eigenvalues alone."""
    return eig(A).eigenvalues
