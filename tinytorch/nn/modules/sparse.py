"""Look-up tables. PyTorch files them under "sparse", as each step uses only a few of their rows."""

from dataclasses import InitVar
from typing import Any, Self

from tinytorch import Tensor, empty, no_grad
from tinytorch.nn import functional as F
from tinytorch.nn.modules._settings import Layer, changed, settings
from tinytorch.nn.parameter import Parameter

__all__ = ["Embedding"]


@settings
class Embedding(Layer):
    """A trainable table with one row per token: from indices `(...)` to `(..., embedding_dim)`.

    The row `padding_idx` starts as zeros and gets no gradient.
    """

    num_embeddings: int
    embedding_dim: int
    padding_idx: int | None = None
    max_norm: float | None = None
    norm_type: float = 2.0
    scale_grad_by_freq: bool = False
    sparse: bool = False
    _weight: InitVar[Tensor | None] = None
    _freeze: InitVar[bool] = False
    device: InitVar[Any] = None
    dtype: InitVar[Any] = None

    def __post_init__(self, _weight: Tensor | None, _freeze: bool, device: Any, dtype: Any) -> None:
        super().__post_init__()
        if self.padding_idx is not None:
            if not -self.num_embeddings <= self.padding_idx < self.num_embeddings:
                raise AssertionError("Padding_idx must be within num_embeddings")
            self.padding_idx %= self.num_embeddings
        shape = self.num_embeddings, self.embedding_dim
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *args: Any, **options: Any) -> Self:
        """An Embedding that uses the rows of `embeddings`, and with `freeze` does not train them."""
        rows, width = embeddings.shape
        options.update(_weight=embeddings, _freeze=freeze)
        return cls(rows, width, *args, **options)

    @no_grad()
    def reset_parameters(self) -> None:
        """Draw new initial rows."""
        self.weight.normal_()
        if self.padding_idx is not None:
            self.weight[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        options = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return F.embedding(input, self.weight, *options)

    def extra_repr(self) -> str:
        options = changed(self, padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False)
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *options])
