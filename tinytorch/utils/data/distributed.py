"""The sampler that gives each process of a distributed run its own share of the data."""

import math
from collections.abc import Iterator, Sized

import tinytorch

from .sampler import Sampler, _each

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all processes agree on, starting at `rank`.

    Shares have equal length: a few indices repeat, or with `drop_last` a few are left out.
    Call `set_epoch` before each epoch, or every epoch has the same order.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = tinytorch.distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = tinytorch.distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            last = self.num_replicas - 1
            raise ValueError(f"Invalid rank {self.rank}, rank should be in the interval [0, {last}]")
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0
        self.num_samples = (math.floor if drop_last else math.ceil)(len(dataset) / self.num_replicas)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle for this epoch. Every process must pass the same number."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size = len(self.dataset)
        generator = tinytorch.Generator().manual_seed(self.seed + self.epoch)
        order = tinytorch.randperm(size, generator=generator) if self.shuffle else tinytorch.arange(size)
        places = tinytorch.arange(self.num_samples) * self.num_replicas + self.rank
        return _each(order[places % size])  # past the end, the order starts again

    def __len__(self) -> int:
        return self.num_samples
