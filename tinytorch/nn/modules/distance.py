"""Distances between vectors, and the losses built on them."""

from tinytorch import Tensor
from tinytorch.nn import functional as F
from tinytorch.nn.modules._settings import Layer, settings
from tinytorch.nn.modules.loss import _Loss

__all__ = ["CosineEmbeddingLoss", "MarginRankingLoss", "PairwiseDistance", "TripletMarginLoss"]


@settings
class PairwiseDistance(Layer):
    """The distance between matching vectors of two batches."""

    p: float = 2.0
    eps: float = 1e-6
    keepdim: bool = False
    _shown = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.norm = self.p

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)


@settings
class _PairLoss(_Loss):
    margin: float = 0.0
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"


class CosineEmbeddingLoss(_PairLoss):
    """Turns pairs of vectors the same way where the target is 1, and apart where it is -1."""

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, target, self.margin, reduction=self.reduction)


class MarginRankingLoss(_PairLoss):
    """Wants the first score higher where the target is 1, and the second where it is -1."""

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.margin_ranking_loss(input1, input2, target, self.margin, reduction=self.reduction)


@settings
class TripletMarginLoss(_Loss):
    """Wants each anchor nearer to its positive than to its negative, by `margin`."""

    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False
    size_average: bool | None = None
    reduce: bool | None = None
    reduction: str = "mean"

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        options = self.margin, self.p, self.eps, self.swap
        return F.triplet_margin_loss(anchor, positive, negative, *options, reduction=self.reduction)
