"""Pictures of what is inside tensors, graphs, data loaders and training runs.

Each view is one call. Leave its result as the last line of a notebook cell to see it, or call
``.save(path)`` on it. Views fetch nothing from the network, and most accept real PyTorch objects too.
"""

from importlib import import_module
from typing import Any

# Public name -> the module that defines it. Loaded on first use, as plotting libraries are slow to import.
_EXPORTS = {
    "Interactive": "_interactive",
    "Picture": "_picture",
    "profile": "_profile",
    "kernel_playground": "_speedups.views",
    "roofline": "_speedups.roofline",
    "speedups": "_speedups.views",
    "transfers": "_profile",
    "batches": "_loaders.batches",
    "loader_explorer": "_loaders.explorer",
    "worker_timeline": "_loaders.timeline",
    "backward": "_graphs.stepper",
    "graph": "_graphs.graph",
    "source": "_source",
    "static_graph": "_static_graph",
    "shards": "_shards",
    "grid": "_tensors.grid",
    "indexing": "_tensors.indexing",
    "indexing_explorer": "_tensors.indexing",
    "storage": "_tensors.storage",
    "broadcast": "_tensors.broadcast",
    "broadcast_explorer": "_tensors.broadcast",
    "bits": "_tensors.bits",
    "bits_explorer": "_tensors.bits",
    "promotion": "_tensors.promotion",
    "promotion_explorer": "_tensors.promotion",
    "LossCurve": "_training.curves",
    "curves": "_training.curves",
    "decision_boundary": "_training.boundary",
    "gradient_sizes": "_training.gradients",
    "summary": "_training.summary",
    "progress_bar": "_training.progress",
    "images": "_training.images",
    "heatmap": "_training.images",
    "confusion_matrix": "_training.images",
    "mistakes": "_training.mistakes",
    "loss_explorer": "_training.losses",
    "threshold_explorer": "_training.losses",
    "capacity_explorer": "_training.capacity",
    "curve_quiz": "_training.quiz",
    "augmentation_explorer": "_training.augmentation",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"tinytorch.viz has no view called {name!r}. It has: {', '.join(__all__)}.")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
