"""How a loss turns one number per element into its result: "mean", "sum" or "none"."""

from typing import Any

from tinytorch import Tensor
from tinytorch.nn.functional._checks import warn


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The `reduction` that is meant, once the two arguments that it replaced have had their say."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        reduction = "none"
    else:
        reduction = "mean" if size_average is None or size_average else "sum"
    warn(f"size_average and reduce args will be deprecated, please use reduction='{reduction}' instead.")
    return reduction


def reduced(losses: Any, reduction: str) -> Any:
    """Apply the reduction to an array or a tensor."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction} is not a valid value for reduction")
    if reduction == "mean" and not isinstance(losses, Tensor):
        return losses.sum() / losses.size  # NumPy's mean would warn about an empty batch
    return losses if reduction == "none" else getattr(losses, reduction)()


def per_element(grad: Tensor, x: Tensor, reduction: str) -> Tensor:
    """From the gradient of a reduced loss, the gradient of each element's loss."""
    return grad / x.numel() if reduction == "mean" else grad
