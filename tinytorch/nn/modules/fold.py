"""Layers that cut images into patches, and put them together again."""

from tinytorch import Tensor
from tinytorch.nn import functional as F
from tinytorch.nn.functional._windows import Sizes
from tinytorch.nn.modules._settings import Layer, settings

__all__ = ["Fold", "Unfold"]


@settings
class Unfold(Layer):
    """Lays each window of `(N, C, H, W)` images out as a column, as convolution does inside."""

    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


@settings
class Fold(Layer):
    """Adds `Unfold`'s columns back onto images of `output_size`."""

    output_size: Sizes
    kernel_size: Sizes
    dilation: Sizes = 1
    padding: Sizes = 0
    stride: Sizes = 1

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)
