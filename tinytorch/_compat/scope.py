"""Names that `import tinytorch` doesn't define. The rare ones load on first use. The others are out of scope,
and using one says so instead of looking like a typo.

A `__getattr__` on `Tensor` would need no list, but it would slow every attribute of every tensor.
"""

from importlib import import_module
from typing import Any, NoReturn

from .._base.errors import SCOPE
from .._tensor.tensor import Tensor
from .._tensor.tracking import Tracked


class MissingMethod:
    """Stands where PyTorch has a method."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, owner: Any = None) -> NoReturn:
        raise AttributeError(
            f"'Tensor' object has no attribute '{self.name}'\nPyTorch has it, but it is outside tinytorch's "
            f"scope. {SCOPE}"
        )


class RareMethod:
    """Stands for a method of `functional`, until it is first used."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        return getattr(import_module("tinytorch.functional"), self.name).__get__(tensor, owner)


_RARE_METHODS = "corrcoef cov digamma histc histogram kron lgamma logaddexp logit qr rot90 xlogy"
_RARE_OTHERS = "atleast_1d atleast_2d atleast_3d binomial bucketize cartesian_prod poisson trapz"
RARE_FUNCTIONS = f"{_RARE_METHODS} {_RARE_OTHERS}".split()

_NAMES = """
absolute_ addbmm addmv addr adjoint aminmax apply_ arccos_ arccosh arcsin_ arcsinh arctan2_ arctan_ arctanh
as_strided_ as_strided_scatter as_subclass baddbmm_ cauchy_ ccol_indices chalf cholesky cholesky_inverse
cholesky_solve coalesce col_indices conj_physical const_data_ptr copysign crow_indices cummax cummin dense_dim
dequantize diagflat diagonal_scatter dim_order dsplit eig erfc erfinv fill_diagonal_ fix_ float_power fmax
fmin frexp gcd geometric_ geqrf grad_dtype greater_ greater_equal_ hardshrink hash_tensor heaviside hsplit
hypot i0 igamma igammac index index_reduce indices int_repr ipu is_coalesced is_conj is_distributed is_ipu
is_maia is_mkldnn is_mtia is_neg is_nested is_nonzero is_quantized is_same_size is_set_to
is_shared is_signed is_sparse_csr is_vulkan is_xla isneginf isposinf isreal istft lcm ldexp less_
less_equal_ log_normal_ logaddexp2 logcumsumexp logdet lstsq lu lu_solve map2_ map_ masked_scatter matrix_exp
matrix_power module_load msort mtia mvlgamma name nanmedian nanquantile narrow_copy negative_
new_empty_strided nextafter nonzero_static not_equal_ orgqr ormqr output_nr pinverse polygamma positive prelu
put q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point qscheme
record_stream reinforce renorm resize resize_as resize_as_sparse_ resolve_conj resolve_neg row_indices
scatter_reduce select_scatter set_ share_memory_ signbit sinc slice_inverse slice_scatter slogdet smm solve
sparse_dim sparse_mask sparse_resize_ sparse_resize_and_clear_ split_with_sizes sspaddmm stft storage_type
swapaxes_ swapdims_ symeig to_dense to_mkldnn to_padded_tensor to_sparse to_sparse_bsc to_sparse_bsr
to_sparse_coo to_sparse_csc to_sparse_csr triangular_solve unique_consecutive unsafe_chunk unsafe_split
unsafe_split_with_sizes values vdot volatile vsplit xpu
"""
PYTORCH_METHODS = [spelling for name in _NAMES.split() for spelling in (name, name.rstrip("_") + "_")]


def mark_missing() -> None:
    """Put a stand-in behind each of those names that `Tensor` doesn't have."""
    for name in _RARE_METHODS.split():
        setattr(Tensor, name, RareMethod(name))
    for name in [*PYTORCH_METHODS, *(f"{name}_" for name in _RARE_METHODS.split())]:
        if not hasattr(Tensor, name):
            setattr(Tracked, name, MissingMethod(name))
