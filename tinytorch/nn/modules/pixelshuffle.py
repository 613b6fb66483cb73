"""Layers that trade channels for image size."""

from tinytorch import Tensor
from tinytorch.nn import functional as F
from tinytorch.nn.modules._settings import Layer, settings

__all__ = ["PixelShuffle", "PixelUnshuffle"]


@settings
class PixelShuffle(Layer):
    """From `(N, C * r * r, H, W)` to `(N, C, H * r, W * r)`: the usual last layer for super-resolution."""

    upscale_factor: int

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)


@settings
class PixelUnshuffle(Layer):
    """The reverse of `PixelShuffle`."""

    downscale_factor: int

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)
