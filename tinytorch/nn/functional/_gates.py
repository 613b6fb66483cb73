"""The rarer activations, each composed from ordinary ops."""

from tinytorch import Tensor, empty_like, where, zeros_like
from tinytorch._base.errors import require
from tinytorch._core.public import public
from tinytorch._core.recording import renamed
from tinytorch.nn.functional._activations import _run, relu6, softmax
from tinytorch.nn.functional._checks import check_floating
from tinytorch.nn.functional._pooling import avg_pool1d
from tinytorch.nn.functional._resizing import pad


@public
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A sigmoid of three straight lines: 0 below -3, and 1 above 3."""
    check_floating("hardsigmoid_cpu", input)
    return renamed(_run(lambda x: relu6(x + 3) / 6, inplace, input), "HardsigmoidBackward0")


@public
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return renamed(_run(lambda x: x * hardsigmoid(x), inplace, input), "HardswishBackward0")


@public
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return input / (input.abs() + 1)


@public
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`input` above `threshold`, and `value` elsewhere."""
    out = _run(lambda x: where(x <= threshold, x.new_full((), value), x), inplace, input)
    return renamed(out, f"ThresholdBackward{int(inplace)}")


@public
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `dim`, times the sigmoid of the second half."""
    require(input.dim(), "glu does not support scalars because halving size must be even")
    require(input.size(dim) % 2 == 0, f"Halving dimension must be even, but it is size {input.size(dim)}")
    values, gates = input.tensor_split(2, dim)
    return renamed(values * gates.sigmoid(), "GluBackward0")


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A random category, blurred by the temperature `tau` so that it has a gradient.

    With `hard`, the value is one-hot but the gradient is still the blurred one's. As in PyTorch,
    `eps` is no longer used.
    """
    soft = softmax((logits - empty_like(logits).exponential_().log()) / tau, dim)
    if not hard:
        return soft
    return zeros_like(logits).scatter(dim, soft.argmax(dim, True), 1.0) - soft.detach() + soft


@public
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Damp each channel by the mean square of the `size` channels around it, as AlexNet does."""
    message = f"Expected 3D or higher dimensionality input (got {input.dim()} dimensions)"
    require(input.dim() >= 3, message, ValueError)
    if not input.numel():
        return input
    squares = pad((input * input).flatten(2).mT, (size // 2, (size - 1) // 2))
    return input / (avg_pool1d(squares, size, 1).mT.reshape(input.shape) * alpha + k) ** beta
